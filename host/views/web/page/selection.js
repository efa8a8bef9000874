// Applies the view's filters to the samples, once, for every part of the page.

/** @import { Calls, PerfEvent, Recording } from "./data.js" */
/** @import { Span } from "./span.js" */
/** @import { View } from "./view.js" */
import { STATES } from "./data.js";
import { firstEndingAfter, overlap, parseSpan } from "./span.js";

/**
 * @typedef {object} Selection
 * @property {PerfEvent} event
 * @property {Calls | undefined} calls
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
  const hidesIdle = event.isWallClock && view.slower === "" && recording.threads.some((thread) => !thread.isIdle);
  return recording.threads.map((thread) => {
    if (view.thread === "") return !(hidesIdle && thread.isIdle);
    return ["all", `tid-${thread.tid}`, `pid-${thread.pid}`].includes(view.thread);
  });
}

/**
 * By thread: the times inside `span` at which it was in a call that took at least `least`.
 * @param {Calls} calls
 * @param {number} least
 * @param {Span} span
 */
function timesInSlowCalls(calls, least, span) {
  /** @type {Span[][]} */
  const byThread = [];
  for (let call = 0; call < calls.start.length; call++) {
    const from = Math.max(span.from, calls.start[call]);
    const to = Math.min(span.to, calls.start[call] + calls.duration[call]);
    if (calls.duration[call] < least || from > to) continue;
    byThread[calls.thread[call]] ??= [];
    const spans = byThread[calls.thread[call]];
    const last = spans.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else spans.push({ from, to });
  }
  return byThread;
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
  const slowTimes = calls && view.slower !== "" ? timesInSlowCalls(calls, Number(view.slower), spans[0]) : null;
  const hasThread = chosenThreads(recording, view, event);
  const state = event.isWallClock ? STATES.indexOf(view.state) : -1;

  const weight = new Float64Array(event.time.length);
  const self = new Float64Array(recording.tree.fn.length);
  const selfByState = event.isWallClock ? STATES.map(() => self.slice()) : [];
  let count = 0;
  for (let sample = 0; sample < weight.length; sample++) {
    const thread = event.thread[sample];
    if (!hasThread[thread] || (state >= 0 && event.state[sample] !== state)) continue;
    weight[sample] = weightInside(event, sample, slowTimes ? (slowTimes[thread] ?? []) : spans);
    if (weight[sample] > 0) count++;
    self[event.node[sample]] += weight[sample];
    if (event.isWallClock) selfByState[event.state[sample]][event.node[sample]] += weight[sample];
  }
  return {
    event,
    calls,
    span: range ?? { from: 0, to: recording.duration },
    hasThread,
    isWhole: !range && !slowTimes && state < 0 && !hasThread.includes(false),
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
export function selectionKey(view) {
  return JSON.stringify([view.event, view.thread, view.state, view.range, view.call, view.slower]);
}

/**
 * @param {Recording} recording
 * @param {string} search
 */
export function findFunctions(recording, search) {
  const text = search.trim().toLowerCase();
  return text === "" ? null : recording.functions.map(({ name }) => name.toLowerCase().includes(text));
}
