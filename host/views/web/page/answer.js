// The few sentences that say what the selection holds.

/** @import { Scene } from "./selection.js" */
import { lookAt, lookInside, percentile, selectedCalls } from "./calls.js";
import { STATES } from "./data.js";
import { button, element } from "./dom.js";
import { formatAmount, formatCount, formatDuration, formatShare, formatThread, percent, SECOND } from "./format.js";
import { functionLink } from "./functions.js";
import { heaviestPath, pathsThrough, ranked } from "./sums.js";

/** How many of a path's innermost functions are named. */
const PATH_STEPS = 5;

/**
 * @param {Scene} scene
 * @param {number} weight
 */
function roughShare({ selection }, weight) {
  return `${percent(weight, selection.total[0]).toFixed(0)}%`;
}

/** @param {Scene} scene */
function totalSentence(scene) {
  const { event, total, totalByState, count } = scene.selection;
  const amount = formatAmount(event, total[0]);
  if (!event.isWallClock) return `${amount} of ${event.name}, in ${formatCount(count)} samples. `;
  const states = ranked(Float64Array.from(totalByState, (sums) => sums[0]));
  const split = states.map(({ key, weight }) => `${roughShare(scene, weight)} ${STATES[key]}`);
  return `${amount} of thread time: ${split.join(", ")}. `;
}

/** @param {Scene} scene */
function pathSentence(scene) {
  const { path, weight } = heaviestPath(scene);
  const steps = path.slice(-PATH_STEPS).flatMap((fn, index) => [" › ", functionLink(scene, `path${index}`, fn)]);
  const opening = path.length > PATH_STEPS ? ["…", ...steps] : steps.slice(1);
  return [`${roughShare(scene, weight)} is in `, ...opening];
}

/** @param {Scene} scene */
function slowestCallSentence(scene) {
  const { calls } = scene.selection;
  if (!calls || scene.view.range !== "" || scene.view.slower !== "") return null;
  const sorted = selectedCalls(scene, calls);
  const slowest = sorted.at(-1);
  if (slowest === undefined) return null;
  const thread = formatThread(scene.recording.threads[calls.thread[slowest]]);
  return element("p", {}, [
    `The slowest of ${formatCount(sorted.length)} calls of ${calls.name} took `,
    element("b", {}, [formatDuration(calls.duration[slowest])]),
    ` on ${thread}; the median took ${formatDuration(percentile(calls, sorted, 50))}. `,
    button("why-slow", ["See where its time went"], () => lookInside(scene, calls, slowest), { class: "primary" }),
  ]);
}

/** @param {Scene} scene */
function spikeList({ recording, selection, view }) {
  const spikes = selection.event.spikes.filter(({ tid }) => ["", "all", `tid-${tid}`].includes(view.thread));
  if (spikes.length === 0 || view.range !== "" || view.slower !== "") return null;
  const items = spikes.map((spike, index) => {
    const when = `${formatDuration(spike.to - spike.from)} at ${(spike.from / SECOND).toFixed(2)} s`;
    const select = () => lookAt(spike.tid, spike, recording.duration);
    return element("li", {}, [button(`spike${index}`, [when], select, { class: "link" }), ` ${spike.story}`]);
  });
  return element("div", { id: "spikes" }, [element("b", {}, ["Spikes"]), element("ol", {}, items)]);
}

/** @param {Scene} scene */
export function answer(scene) {
  const { event, total } = scene.selection;
  if (total[0] > 0) {
    const whereToLook = slowestCallSentence(scene) ?? spikeList(scene);
    return [element("p", {}, [totalSentence(scene), ...pathSentence(scene)]), whereToLook];
  }
  const hasWallClock = scene.recording.events.some(({ isWallClock }) => isWallClock);
  const remedy = hasWallClock ? "The event wall-clock shows waits." : "To see waits, record with --wall.";
  const cause = event.isWallClock ? "" : ` A thread that waits is not sampled. ${remedy}`;
  return [element("p", {}, [`The selection holds no samples of ${event.name}.${cause}`]), slowestCallSentence(scene)];
}

/**
 * How much of the selection has a function that the search finds on its stack.
 * @param {Scene} scene
 */
export function searchResult(scene) {
  const { matches, selection } = scene;
  if (!matches) return "";
  const paths = pathsThrough(scene, (fn) => matches[fn]);
  const weight = selection.self.reduce((sum, own, node) => (paths[node] ? sum + own : sum), 0);
  return `${formatShare(weight, selection.total[0])} match`;
}
