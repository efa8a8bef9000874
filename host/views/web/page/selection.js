// Applies the view's filters to the samples, once, for every part of the page.

/** @import { Calls, Cause, PerfEvent, Recording } from "./data.js" */
/** @import { Span } from "./span.js" */
/** @import { View } from "./view.js" */
import { STATES } from "./data.js";
import { firstEndingAfter, merged, overlap, parseSpan } from "./span.js";

/**
 * @typedef {object} Selection
 * @property {PerfEvent} event
 * @property {Calls | undefined} calls
 * @property {Cause | undefined} cause
 * @property {Span} span
 * @property {boolean[]} hasThread
 * @property {boolean} isWhole No filter leaves a sample out.
 * @property {number} count How many samples it holds.
 * @property {Float64Array} weight By sample: the part of its period that is selected.
 * @property {Float64Array} self By node.
 * @property {Float64Array} total By node, with all below it.
 * @property {Float64Array[]} selfByState By state, then node. Empty but for wall-clock.
 * @property {Float64Array[]} totalByState
 *
 * @typedef {object} Scene What each part of the page is drawn from.
 * @property {Recording} recording
 * @property {View} view
 * @property {Selection} selection
 * @property {boolean[] | null} matches By function: whether the search finds it. `null` without a search.
 */

/**
 * @param {Recording} recording
 * @param {View} view
 * @param {PerfEvent} event
 */
function chosenThreads(recording, view, event) {
  // Inside a slow call, every wait is part of the answer.
  const isInCalls = view.slower !== "" || view.cause !== "";
  const hidesIdle = event.isWallClock && !isInCalls && recording.threads.some((thread) => !thread.isIdle);
  return recording.threads.map((thread) => {
    if (view.thread === "") return !(hidesIdle && thread.isIdle);
    return ["all", `tid-${thread.tid}`, `pid-${thread.pid}`].includes(view.thread);
  });
}

/** @typedef {Span & {thread: number}} Turn A time of one thread. */

/**
 * The calls that took at least `least`, each on its own thread and on the one that served it.
 * @param {Recording} recording
 * @param {Calls} calls
 * @param {number} least
 */
function turnsInSlowCalls({ threads }, calls, least) {
  /** @type {Turn[]} */
  const turns = [];
  calls.start.forEach((from, call) => {
    if (calls.duration[call] < least) return;
    const to = from + calls.length[call];
    const { pid } = threads[calls.thread[call]];
    const own = calls.isAsync
      ? threads.flatMap((it, thread) => (it.pid === pid ? [thread] : []))
      : [calls.thread[call]];
    for (const thread of own) turns.push({ thread, from, to });
    const received = from + calls.queued[call];
    if (calls.server[call] > 0) {
      turns.push({ thread: calls.server[call] - 1, from: received, to: received + calls.served[call] });
    }
  });
  return turns;
}

/**
 * @param {Cause} cause
 * @returns {Turn[]}
 */
function turnsOfCause({ routes, route, start, length }) {
  return Array.from(start, (from, index) => {
    return { thread: routes[route[index]].at(-1) ?? 0, from, to: from + length[index] };
  });
}

/**
 * By thread: the selected times. Chosen threads that have no turn, such as a lock's holder, get those of the others.
 * @param {Turn[]} turns
 * @param {boolean[]} hasThread
 * @param {Span} bounds
 */
function timesByThread(turns, hasThread, bounds) {
  if (!turns.some(({ thread }) => hasThread[thread])) {
    const all = merged(turns, bounds);
    return hasThread.map(() => all);
  }
  const byThread = hasThread.map(() => /** @type {Span[]} */ ([]));
  for (const turn of turns) byThread[turn.thread].push(turn);
  return byThread.map((spans) => merged(spans, bounds));
}

/**
 * The part of a sample's period that lies in `spans`. A wait is cut at their edges.
 * @param {PerfEvent} event
 * @param {number} sample
 * @param {Span[]} spans
 */
function weightInside(event, sample, spans) {
  const from = event.time[sample];
  const to = event.isWallClock ? from + event.period[sample] : from;
  let weight = 0;
  for (let index = firstEndingAfter(spans, from); index < spans.length && spans[index].from <= to; index++) {
    weight += event.isWallClock ? overlap(spans[index], from, to) : event.period[sample];
  }
  return weight;
}

/**
 * @param {Recording} recording
 * @param {Float64Array} self
 */
function withDescendants(recording, self) {
  const total = self.slice();
  for (let node = total.length - 1; node > 0; node--) total[recording.tree.parent[node]] += total[node];
  return total;
}

/**
 * @param {Recording} recording
 * @param {View} view
 * @returns {Selection}
 */
export function select(recording, view) {
  const event = recording.events.find(({ name }) => name === view.event) ?? recording.events[0];
  const calls = recording.calls.find(({ name }) => name === view.call) ?? recording.calls[0];
  const range = parseSpan(view.range);
  const spans = [range ?? { from: -Infinity, to: Infinity }];
  const [explanation, place] = view.cause.split(".").map((number) => Number.parseInt(number, 10));
  const cause = recording.explanations[explanation]?.causes[place];
  const inCalls = calls && view.slower !== "" ? turnsInSlowCalls(recording, calls, Number(view.slower)) : null;
  const turns = cause ? turnsOfCause(cause) : inCalls;
  const hasThread = chosenThreads(recording, view, event);
  const slowTimes = turns && timesByThread(turns, hasThread, spans[0]);
  const hasJob = recording.jobs.map(({ client, method }) => {
    return ["", client].includes(view.client) && ["", method].includes(view.method);
  });
  const state = event.isWallClock ? STATES.indexOf(view.state) : -1;

  const weight = new Float64Array(event.time.length);
  const self = new Float64Array(recording.tree.fn.length);
  const selfByState = event.isWallClock ? STATES.map(() => self.slice()) : [];
  let count = 0;
  for (let sample = 0; sample < weight.length; sample++) {
    const thread = event.thread[sample];
    if (!hasThread[thread] || (state >= 0 && event.state[sample] !== state)) continue;
    if (!hasJob[event.job[sample] ?? 0]) continue;
    weight[sample] = weightInside(event, sample, slowTimes ? slowTimes[thread] : spans);
    if (weight[sample] > 0) count++;
    self[event.node[sample]] += weight[sample];
    if (event.isWallClock) selfByState[event.state[sample]][event.node[sample]] += weight[sample];
  }
  return {
    event,
    calls,
    cause,
    span: range ?? { from: 0, to: recording.duration },
    hasThread,
    isWhole: !range && !slowTimes && state < 0 && !hasThread.includes(false) && !hasJob.includes(false),
    count,
    weight,
    self,
    total: withDescendants(recording, self),
    selfByState,
    totalByState: selfByState.map((weights) => withDescendants(recording, weights)),
  };
}

/**
 * Two views with the same key have the same selection.
 * @param {View} view
 */
export function selectionKey({ event, thread, state, range, call, slower, cause, client, method }) {
  return JSON.stringify([event, thread, state, range, call, slower, cause, client, method]);
}
