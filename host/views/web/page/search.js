// Finds functions by name, in the selection and in the threads that it hides.

/** @import { Recording } from "./data.js" */
/** @import { Scene } from "./selection.js" */
import { button } from "./dom.js";
import { formatShare } from "./format.js";
import { functionSums, pathsThrough, ranked } from "./sums.js";
import { changeView } from "./view.js";

/**
 * @param {Recording} recording
 * @param {string} search
 */
export function findFunctions(recording, search) {
  const text = search.trim().toLowerCase();
  return text === "" ? null : recording.functions.map(({ name }) => name.toLowerCase().includes(text));
}

/**
 * The threads, selected or not, that have a function which the search finds on a stack.
 * @param {Scene} scene
 */
export function threadsWithMatches(scene) {
  const { matches, selection } = scene;
  if (!matches) return new Set();
  const paths = pathsThrough(scene, (fn) => matches[fn]);
  return new Set(selection.event.thread.filter((_, sample) => paths[selection.event.node[sample]]));
}

/**
 * How much of the selection has a function that the search finds on its stack.
 * @param {Scene} scene
 */
export function searchResult(scene) {
  const { matches, selection } = scene;
  if (!matches) return [];
  const paths = pathsThrough(scene, (fn) => matches[fn]);
  const weight = selection.self.reduce((sum, own, node) => (paths[node] ? sum + own : sum), 0);
  const hidden = [...threadsWithMatches(scene)].filter((thread) => !selection.hasThread[thread]).length;
  const label = `, and ${hidden} more ${hidden === 1 ? "thread has" : "threads have"} it`;
  const showAll = () => changeView({ thread: "all" });
  const more = hidden > 0 && button("more-matches", [label], showAll, { class: "link" });
  return [`${formatShare(weight, selection.total[0])} match`, more];
}

/**
 * Zooms to the heaviest call of the next function that the search finds.
 * @param {Scene} scene
 */
export function goToNextMatch(scene) {
  const { fn, parent } = scene.recording.tree;
  const { total } = scene.selection;
  const found = ranked(functionSums(scene).total).filter(({ key }) => scene.matches?.[key]);
  if (found.length === 0) return;
  const next = found[(found.findIndex(({ key }) => String(key) === scene.view.fn) + 1) % found.length].key;
  let heaviest = fn.indexOf(next);
  for (let node = heaviest; node >= 0; node = fn.indexOf(next, node + 1)) {
    if (total[node] > total[heaviest]) heaviest = node;
  }
  const steps = [];
  for (let node = heaviest; node > 0; node = parent[node]) steps.unshift(fn[node]);
  const isInGraph = ["flame", "bottom-up"].includes(scene.view.tab);
  changeView({ fn: String(next), ...(isInGraph && { tab: "flame", zoom: steps.join(".") }) });
}
