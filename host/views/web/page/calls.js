// Timed calls: their histogram, and the slowest, each of which leads to the samples taken inside it.

/** @import { Calls } from "./data.js" */
/** @import { Scene } from "./selection.js" */
/** @import { Span } from "./span.js" */
import { button, choice, element, hint, numberCell, numberHeading, table } from "./dom.js";
import { formatCount, formatDuration, formatThread, percent, SECOND } from "./format.js";
import { spanText, withMargin } from "./span.js";
import { changeView } from "./view.js";

const SLOWEST_SHOWN = 20;
const PERCENTILES = { min: 0, p50: 50, p90: 90, p99: 99, max: 100 };

/**
 * The calls that were under way in the selected time and threads, by number, fastest first.
 * @param {Scene} scene
 * @param {Calls} calls
 */
export function selectedCalls({ view, selection }, calls) {
  const { span, hasThread } = selection;
  const found = [];
  for (let call = 0; call < calls.start.length; call++) {
    const isInSpan = calls.start[call] <= span.to && calls.start[call] + calls.duration[call] >= span.from;
    if (isInSpan && (view.thread === "" || hasThread[calls.thread[call]])) found.push(call);
  }
  return found.sort((a, b) => calls.duration[a] - calls.duration[b]);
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
 * Selects one call's thread and time, and shows its flame graph.
 * @param {Scene} scene
 * @param {Calls} calls
 * @param {number} call
 */
export function lookInside({ recording }, calls, call) {
  const span = { from: calls.start[call], to: calls.start[call] + calls.duration[call] };
  lookAt(recording.threads[calls.thread[call]].tid, span, recording.duration);
}

/**
 * Selects one thread for a time, and shows its flame graph.
 * @param {number} tid
 * @param {Span} span
 * @param {number} duration The recording's.
 */
export function lookAt(tid, span, duration) {
  changeView({
    tab: "flame",
    thread: `tid-${tid}`,
    range: spanText(span),
    window: spanText(withMargin(span, duration)),
    slower: "",
    zoom: "",
    fn: "",
  });
}

/**
 * One bar for each doubling of the duration.
 * @param {Calls} calls
 * @param {number[]} sorted
 */
function histogram(calls, sorted) {
  const bucketOf = (/** @type {number} */ call) => Math.floor(Math.log2(Math.max(calls.duration[call], 1)));
  const first = bucketOf(sorted[0]);
  const counts = new Array(bucketOf(sorted[sorted.length - 1]) - first + 1).fill(0);
  for (const call of sorted) counts[bucketOf(call) - first]++;
  const most = Math.max(...counts);

  const bars = counts.map((count, index) => {
    const least = 2 ** (first + index);
    const bar = element("span", { class: "bar" });
    bar.style.height = count === 0 ? "0" : `max(3px, ${percent(count, most)}px)`;
    const label = [element("b", {}, [count === 0 ? "" : formatCount(count)]), bar, formatDuration(least)];
    const title = `${formatCount(count)} calls took from ${formatDuration(least)} to ${formatDuration(2 * least)}`;
    const choose = () => changeView({ slower: String(least), tab: "flame", zoom: "", fn: "" });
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
      numberCell(formatDuration(calls.duration[call])),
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
  if (!calls) return [hint("No calls were timed. Record with --latency LIB:FUNCTION, or with --binder.")];
  const options = scene.recording.calls.map(({ name }) => ({ value: name, text: name }));
  const chooser = choice("call", "Calls of", options, calls.name, (call) => changeView({ call, slower: "" }));
  const notes = calls.notes.map(hint);
  const sorted = selectedCalls(scene, calls);
  if (sorted.length === 0) return [chooser, hint("The selection holds no call."), ...notes];

  const figures = Object.entries(PERCENTILES).map(([name, rank]) => {
    return `${name} ${formatDuration(percentile(calls, sorted, rank))}`;
  });
  return [
    chooser,
    element("p", { id: "percentiles" }, [[`${formatCount(sorted.length)} calls`, ...figures].join(" · ")]),
    ...notes,
    histogram(calls, sorted),
    hint("Press a bar to see where the time went in all calls that took that long or longer."),
    element("h3", {}, ["Slowest calls"]),
    slowestTable(scene, calls, sorted),
  ];
}
