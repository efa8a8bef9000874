// The few sentences that say what the selection holds.

/** @import { Scene } from "./selection.js" */
import { formatLength, lookAt, lookInside, percentile, returned, selectedCalls } from "./calls.js";
import { STATES } from "./data.js";
import { button, element } from "./dom.js";
import { formatAmount, formatCount, formatDuration, formatThread, percent, SECOND } from "./format.js";
import { functionLink } from "./functions.js";
import { select } from "./selection.js";
import { heaviestPath, ranked } from "./sums.js";
import { changeView } from "./view.js";

/** How many of a path's innermost functions are named. */
const PATH_STEPS = 5;
/** The filters that can leave a selection empty, and what to call them. */
const FILTER_NAMES = {
  state: "the state",
  client: "the client",
  method: "the method",
  slower: "the slow calls",
  cause: "the cause",
  range: "the time",
};

/** @param {Scene} scene */
function isNarrowedInTime({ view }) {
  return view.range !== "" || view.slower !== "" || view.cause !== "";
}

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
  if (isNarrowedInTime(scene)) return null;
  const kinds = scene.recording.calls.map((calls) => ({ calls, sorted: selectedCalls(scene, calls) }));
  const longest = (/** @type {(typeof kinds)[number]} */ { calls, sorted }) =>
    calls.duration[sorted[sorted.length - 1]];
  const [worst] = kinds.filter(({ sorted }) => sorted.length > 0).sort((a, b) => longest(b) - longest(a));
  if (!worst) return null;
  const { calls, sorted } = worst;
  const slowest = sorted[sorted.length - 1];
  const timed = returned(calls, sorted);
  const median = timed.length > 0 ? `; the median took ${formatDuration(percentile(calls, timed, 50))}` : "";
  const thread = formatThread(scene.recording.threads[calls.thread[slowest]]);
  return element("p", {}, [
    `The slowest of ${formatCount(sorted.length)} calls of ${calls.name} took `,
    element("b", {}, [formatLength(calls, slowest)]),
    ` on ${thread}${median}. `,
    button("why-slow", ["See where its time went"], () => lookInside(scene, calls, slowest), { class: "primary" }),
  ]);
}

/** @param {Scene} scene */
function spikeList(scene) {
  const { recording, selection, view } = scene;
  const spikes = selection.event.spikes.filter(({ tid }) => ["", "all", `tid-${tid}`].includes(view.thread));
  if (spikes.length === 0 || isNarrowedInTime(scene)) return null;
  const items = spikes.map((spike, index) => {
    const when = `${formatDuration(spike.to - spike.from)} at ${(spike.from / SECOND).toFixed(2)} s`;
    const look = () => lookAt(spike.tid, spike, recording.duration);
    return element("li", {}, [button(`spike${index}`, [when], look, { class: "link" }), ` ${spike.story}`]);
  });
  return element("div", { id: "spikes" }, [element("b", {}, ["Spikes"]), element("ol", {}, items)]);
}

/**
 * Why a selection holds nothing, and the way out.
 * @param {Scene} scene
 */
function emptinessSentence({ recording, view, selection }) {
  const { event, hasThread } = selection;
  const opening = `The selection holds no samples of ${event.name}`;
  const hasWallClock = recording.events.some(({ isWallClock }) => isWallClock);
  const remedy = hasWallClock ? "The event wall-clock shows waits." : "To see waits, record with --wall.";
  const waits = event.isWallClock ? "" : ` A thread that waits is not sampled. ${remedy}`;
  if (!event.thread.some((thread) => hasThread[thread])) {
    const absence = event.isWallClock
      ? " It was not recorded, or not exported: name it with -p, or record with -a."
      : waits;
    return [`${opening}, since this thread has none.${absence}`];
  }
  const culprit = Object.entries(FILTER_NAMES).find(([key]) => select(recording, { ...view, [key]: "" }).count > 0);
  if (!culprit) return [`${opening} that pass all its filters.${waits}`];
  const [key, name] = culprit;
  const remove = button("widen", ["Remove that filter"], () => changeView({ [key]: "" }), { class: "primary" });
  return [`${opening}, because of ${name} that you chose.${waits} `, remove];
}

/** @param {Scene} scene */
export function answer(scene) {
  const hasSamples = scene.selection.total[0] > 0;
  const sentence = hasSamples ? [totalSentence(scene), ...pathSentence(scene)] : emptinessSentence(scene);
  return [element("p", {}, sentence), slowestCallSentence(scene), spikeList(scene)];
}
