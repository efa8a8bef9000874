// Timed calls: their histogram, and the slowest, each of which leads to the samples taken inside it.

/** @import { Calls } from "./data.js" */
/** @import { Scene } from "./selection.js" */
/** @import { Span } from "./span.js" */
import { FATES } from "./data.js";
import { button, choice, element, hint, numberCell, numberHeading, table } from "./dom.js";
import { formatCount, formatDuration, formatThread, percent, SECOND } from "./format.js";
import { spanText, withMargin } from "./span.js";
import { changeView, jump } from "./view.js";

const SLOWEST_SHOWN = 20;
const PERCENTILES = { min: 0, p50: 50, p90: 90, p99: 99, max: 100 };

/**
 * The calls that began in the selected time and threads, by number, fastest first.
 * @param {Scene} scene
 * @param {Calls} calls
 */
export function selectedCalls({ view, selection }, calls) {
  const { span, hasThread } = selection;
  const found = [];
  for (let call = 0; call < calls.start.length; call++) {
    const isInSpan = calls.start[call] >= span.from && calls.start[call] <= span.to;
    if (isInSpan && (view.thread === "" || hasThread[calls.thread[call]])) found.push(call);
  }
  return found.sort((a, b) => calls.duration[a] - calls.duration[b]);
}

/**
 * The length of any other is only a lower bound, and is in no percentile.
 * @param {Calls} calls
 * @param {number[]} sorted
 */
export function returned(calls, sorted) {
  return sorted.filter((call) => FATES[calls.fate[call]] === "returned");
}

/**
 * @param {Calls} calls
 * @param {number} call
 */
export function formatLength(calls, call) {
  const fate = FATES[calls.fate[call]];
  return `${formatDuration(calls.duration[call])}${fate === "returned" ? "" : ` (${fate})`}`;
}

/**
 * By nearest rank.
 * @param {Calls} calls
 * @param {number[]} sorted
 * @param {number} rank In percent.
 */
export function percentile(calls, sorted, rank) {
  return calls.duration[sorted[Math.max(0, Math.ceil((sorted.length * rank) / 100) - 1)]];
}

/**
 * Selects one call's thread and time or, if its client is not recorded, its server's.
 * @param {Scene} scene
 * @param {Calls} calls
 * @param {number} call
 */
export function lookInside({ recording, selection }, calls, call) {
  const from = calls.start[call];
  const isOfServer = calls.server[call] > 0 && !selection.event.thread.includes(calls.thread[call]);
  const thread = isOfServer ? calls.server[call] - 1 : calls.thread[call];
  lookAt(recording.threads[thread].tid, { from, to: from + Math.max(1, calls.length[call]) }, recording.duration);
}

/**
 * Selects one thread for a time, and shows its flame graph.
 * @param {number} tid
 * @param {Span} span
 * @param {number} duration The recording's.
 */
export function lookAt(tid, span, duration) {
  const window = spanText(withMargin(span, duration));
  jump({ thread: `tid-${tid}`, range: spanText(span), window, slower: "", cause: "" });
}

/**
 * 0, then 1, 2, 5, 10, 20, 50 and so on, as in `droidperf latency`.
 * @param {number} bucket
 */
function bucketStart(bucket) {
  return bucket === 0 ? 0 : 10 ** Math.floor((bucket - 1) / 3) * [1, 2, 5][(bucket - 1) % 3];
}

/**
 * From the bucket of the fastest call to that of the slowest.
 * @param {Calls} calls
 * @param {number[]} sorted
 */
export function buckets(calls, sorted) {
  const found = [];
  for (let bucket = 0, counted = 0; counted < sorted.length; bucket++) {
    const before = counted;
    const to = bucketStart(bucket + 1);
    while (counted < sorted.length && calls.duration[sorted[counted]] < to) counted++;
    if (counted > 0) found.push({ from: bucketStart(bucket), to, count: counted - before });
  }
  return found;
}

/**
 * @param {Calls} calls
 * @param {number[]} sorted
 */
function histogram(calls, sorted) {
  const all = buckets(calls, sorted);
  const most = Math.max(...all.map(({ count }) => count));
  const bars = all.map(({ from: least, to, count }) => {
    const bar = element("span", { class: "bar" });
    bar.style.height = count === 0 ? "0" : `max(3px, ${percent(count, most)}px)`;
    const label = [element("b", {}, [count === 0 ? "" : formatCount(count)]), bar, formatDuration(least)];
    const title = `${formatCount(count)} calls took from ${formatDuration(least)} to ${formatDuration(to)}`;
    const choose = () => jump({ slower: String(least), call: calls.name, cause: "" });
    return button(`bucket-${least}`, label, choose, { title, "aria-label": title });
  });
  return element("div", { id: "histogram" }, bars);
}

/**
 * @param {Scene} scene
 * @param {Calls} calls
 * @param {number[]} sorted
 */
function slowestTable(scene, calls, sorted) {
  const slowest = sorted.slice(-SLOWEST_SHOWN).reverse();
  const rows = slowest.map((call) => {
    const look = button(`call-${call}`, ["Look inside"], () => lookInside(scene, calls, call), { class: "link" });
    return element("tr", {}, [
      numberCell(formatLength(calls, call)),
      numberCell((scene.recording.start + calls.start[call] / SECOND).toFixed(6)),
      element("td", {}, [formatThread(scene.recording.threads[calls.thread[call]])]),
      element("td", {}, [look]),
    ]);
  });
  return table("slowest", [numberHeading("Took"), numberHeading("Began at"), "Thread", " "], rows);
}

/** @param {Scene} scene */
export function latencyView(scene) {
  const { calls } = scene.selection;
  if (!calls) return [hint("No calls were timed. Record with --why, or with --latency LIB:FUNCTION.")];
  const options = scene.recording.calls.map(({ name }) => ({ value: name, text: name }));
  const chooser = choice("call", "Calls of", options, calls.name, (call) => changeView({ call, slower: "" }));
  const notes = calls.notes.map(hint);
  const sorted = selectedCalls(scene, calls);
  if (sorted.length === 0) return [chooser, hint("The selection holds no call."), ...notes];

  const timed = returned(calls, sorted);
  const figures = Object.entries(timed.length > 0 ? PERCENTILES : {}).map(([name, rank]) => {
    return `${name} ${formatDuration(percentile(calls, timed, rank))}`;
  });
  if (timed.length < sorted.length)
    figures.push(`${formatCount(sorted.length - timed.length)} more are open or failed`);
  return [
    chooser,
    element("p", { id: "percentiles" }, [[`${formatCount(timed.length)} calls`, ...figures].join(" · ")]),
    ...notes,
    histogram(calls, timed),
    hint("Press a bar to see where the time went in all calls that took that long or longer."),
    element("h3", {}, ["Slowest calls"]),
    slowestTable(scene, calls, sorted),
  ];
}
