// The timeline: its axis, a lane for each thread, and selecting a time by pointer or keyboard.

/** @import { Child } from "./dom.js" */
/** @import { Scene } from "./selection.js" */
/** @import { Span } from "./span.js" */
import { lookInside } from "./calls.js";
import { button, element, hint, part } from "./dom.js";
import { formatThread, percent, SECOND } from "./format.js";
import { drawCalls, drawChain, drawLane, peakOf, sumLanes } from "./lanes.js";
import { parseSpan, spanText } from "./span.js";
import { changeView } from "./view.js";

const MOST_TICKS = 10;
/** An arrow key moves the selection by this part of the time shown. */
const KEY_STEP = 1 / 20;
const SHORTEST_DRAG_PIXELS = 3;

/** @param {Scene} scene */
function shownSpan({ recording, view }) {
  return parseSpan(view.window) ?? { from: 0, to: recording.duration };
}

/** @param {Span} shown */
function axis(shown) {
  const roughStep = (shown.to - shown.from) / MOST_TICKS;
  const power = 10 ** Math.floor(Math.log10(roughStep));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= roughStep) ?? 10);
  const decimals = Math.max(0, Math.ceil(-Math.log10(step / SECOND) - 1e-9));
  const ticks = [];
  for (let time = Math.ceil(shown.from / step) * step; time < shown.to - step / 2; time += step) {
    const tick = element("span", { class: "tick" }, [`${(time / SECOND).toFixed(decimals)} s`]);
    tick.style.left = `${percent(time - shown.from, shown.to - shown.from)}%`;
    ticks.push(tick);
  }
  return ticks;
}

/**
 * @param {string} kind
 * @param {Child} label
 * @param {Child[]} content
 */
function laneRow(kind, label, content) {
  const track = element("div", { class: "track" }, content);
  return element("div", { class: `lane ${kind}` }, [element("div", { class: "label" }, [label]), track]);
}

/** @param {string} name The end of a binder method's name tells most. */
function callsLabel(name) {
  return element("span", { title: name }, [
    `Calls of ${name.startsWith("binder:") ? name.split(/[:.]/).slice(-2).join(".") : name}`,
  ]);
}

/**
 * @param {Scene} scene
 * @param {Span} shown
 */
function laneRows(scene, shown) {
  const { recording, view, selection } = scene;
  const [all, ...lanes] = sumLanes(scene, shown);
  const binWidth = (shown.to - shown.from) / all.layers[0].length;
  const peak = selection.event.isWallClock ? binWidth : Math.max(...lanes.map(peakOf));
  const threadRows = lanes.map((lane) => {
    const thread = recording.threads[lane.thread];
    const isChosen = view.thread === `tid-${thread.tid}`;
    const toggle = () => changeView({ thread: isChosen ? "" : `tid-${thread.tid}`, fn: "" });
    const attributes = { class: "link", title: formatThread(thread), "aria-pressed": isChosen, tabindex: -1 };
    const label = button(`lane-${lane.thread}`, [formatThread(thread)], toggle, attributes);
    const { cause } = selection;
    const chain = cause?.routes.some((route) => route.includes(lane.thread)) && drawChain(cause, lane.thread, shown);
    const kind = selection.hasThread[lane.thread] ? "thread" : "thread left-out";
    return laneRow(kind, label, [drawLane(lane, peak), chain ?? null]);
  });
  const withoutLane = new Set(selection.event.thread).size - lanes.length;
  return [
    laneRow("axis", "Drag to select a time", axis(shown)),
    selection.calls ? laneRow("calls", callsLabel(selection.calls.name), [drawCalls(selection.calls, shown)]) : null,
    lanes.length > 1 && !selection.cause && laneRow("all", "All threads", [drawLane(all, peakOf(all))]),
    ...threadRows,
    withoutLane > 0 && hint(`${withoutLane} more threads. Choose one in the menu, or search for its function.`),
  ];
}

/**
 * @param {HTMLElement} lanes
 * @param {Span} shown
 * @param {Span | null} span
 */
function markSelection(lanes, shown, span) {
  const place = (/** @type {number} */ time) => percent(time - shown.from, shown.to - shown.from);
  lanes.classList.toggle("has-range", span !== null);
  lanes.style.setProperty("--from", `${place(span?.from ?? 0)}%`);
  lanes.style.setProperty("--to", `${place(span?.to ?? 0)}%`);
}

/**
 * Looks inside the longest call that was under way in `span`. Returns whether there is one.
 * @param {Scene} scene
 * @param {Span} span
 */
function lookInsideCallAt(scene, span) {
  const { calls } = scene.selection;
  if (!calls) return false;
  const isNear = (/** @type {number} */ call) =>
    calls.start[call] <= span.to && calls.start[call] + calls.length[call] >= span.from;
  const [longest] = [...calls.start.keys()].filter(isNear).sort((a, b) => calls.duration[b] - calls.duration[a]);
  if (longest !== undefined) lookInside(scene, calls, longest);
  return longest !== undefined;
}

/**
 * @param {Scene} scene
 * @param {HTMLElement} lanes
 * @param {PointerEvent} press
 */
function dragSelection(scene, lanes, press) {
  const shown = shownSpan(scene);
  const track = press.target instanceof Element && press.target.closest(".track");
  if (!track || press.button !== 0) return;
  const { left, width } = track.getBoundingClientRect();
  const timeAt = (/** @type {number} */ x) => {
    return shown.from + (shown.to - shown.from) * Math.min(1, Math.max(0, (x - left) / width));
  };
  const spanTo = (/** @type {number} */ x) => {
    if (Math.abs(x - press.clientX) < SHORTEST_DRAG_PIXELS) return null;
    return { from: timeAt(Math.min(x, press.clientX)), to: timeAt(Math.max(x, press.clientX)) };
  };
  lanes.setPointerCapture(press.pointerId);
  lanes.onpointermove = (move) => markSelection(lanes, shown, spanTo(move.clientX));
  lanes.onpointerup = (release) => {
    const span = spanTo(release.clientX);
    lanes.onpointermove = null;
    lanes.onpointerup = null;
    const near = {
      from: timeAt(press.clientX - SHORTEST_DRAG_PIXELS),
      to: timeAt(press.clientX + SHORTEST_DRAG_PIXELS),
    };
    if (!span && track.closest(".calls") && lookInsideCallAt(scene, near)) return;
    changeView({ range: span ? spanText(span) : "" });
  };
}

/**
 * The selection after an arrow key, which moves it or, with Shift, only its end.
 * @param {Span | null} span
 * @param {Span} shown
 * @param {KeyboardEvent} press
 */
function movedSelection(span, shown, press) {
  const step = (shown.to - shown.from) * KEY_STEP;
  if (!span) return { from: shown.from, to: shown.from + step };
  const wanted = press.key === "ArrowLeft" ? -step : step;
  if (press.shiftKey) {
    const to = Math.min(shown.to, span.to + wanted);
    return to - span.from > step / 2 ? { from: span.from, to } : span;
  }
  const distance = Math.min(shown.to - span.to, Math.max(shown.from - span.from, wanted));
  return { from: span.from + distance, to: span.to + distance };
}

/** @param {Scene} scene */
export function timeline(scene) {
  const shown = shownSpan(scene);
  const range = parseSpan(scene.view.range);
  const label = "Timeline. Left and Right move the selection, with Shift they resize it, and Escape clears it";
  const attributes = { id: "lanes", "data-key": "lanes", tabindex: 0, role: "application", "aria-label": label };
  const lanes = element("div", attributes, laneRows(scene, shown));
  markSelection(lanes, shown, range);
  lanes.addEventListener("pointerdown", (press) => dragSelection(scene, lanes, press));
  lanes.addEventListener("keydown", (press) => {
    if (press.key === "Escape") {
      changeView({ range: "", window: "" });
    } else if (["ArrowLeft", "ArrowRight"].includes(press.key) && !press.altKey) {
      press.preventDefault();
      changeView({ range: spanText(movedSelection(range, shown, press)) });
    }
  });
  const frame = part("timeline");
  const place = scene.selection.cause ? 0 : frame.scrollTop;
  frame.replaceChildren(lanes);
  frame.scrollTop = place;
  const chosen = lanes.querySelector('[aria-pressed="true"]')?.closest(".lane");
  if (chosen instanceof HTMLElement) {
    // The axis stays at the top, and covers one lane's height.
    const lowest = chosen.offsetTop + chosen.offsetHeight - frame.clientHeight;
    frame.scrollTop = Math.max(lowest, Math.min(place, chosen.offsetTop - chosen.offsetHeight));
  }
}
