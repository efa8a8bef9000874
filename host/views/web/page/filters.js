// The controls that choose what is selected.

/** @import { Scene } from "./selection.js" */
import { STATES } from "./data.js";
import { button, choice } from "./dom.js";
import { formatDuration, formatThread, SECOND } from "./format.js";
import { parseSpan, spanText, withMargin } from "./span.js";
import { changeView } from "./view.js";

/** @param {Scene} scene */
function threadOptions({ recording, view, selection }) {
  const { threads } = recording;
  const idleCount =
    selection.event.isWallClock && view.slower === "" && view.cause === ""
      ? threads.filter(({ isIdle }) => isIdle).length
      : 0;
  const options = [{ value: "", text: "All" }];
  if (idleCount > 0 && idleCount < threads.length) {
    options[0].text = `All but ${idleCount} that only wait for work`;
  }
  if (options[0].text !== "All" || view.thread === "all") options.push({ value: "all", text: "All" });
  const processes = new Map(threads.map(({ pid, process }) => [pid, process]));
  if (processes.size > 1 && processes.size < threads.length) {
    for (const [pid, name] of processes) options.push({ value: `pid-${pid}`, text: `Process ${name} (${pid})` });
  }
  const byName = [...threads].sort((a, b) => a.name.localeCompare(b.name) || a.tid - b.tid);
  return options.concat(byName.map((thread) => ({ value: `tid-${thread.tid}`, text: formatThread(thread) })));
}

/**
 * A filter that is on, and goes off when pressed.
 * @param {string} key
 * @param {string} text
 * @param {() => void} remove
 */
function chip(key, text, remove) {
  return button(key, [`${text} ×`], remove, { class: "chip", "aria-label": `Remove the filter ${text}` });
}

/** @param {Scene} scene */
function timeControls({ recording, view }) {
  const range = parseSpan(view.range);
  const controls = [];
  if (range) {
    const text = `${formatDuration(range.to - range.from)} from ${(range.from / SECOND).toFixed(3)} s`;
    const around = spanText(withMargin(range, recording.duration));
    controls.push(chip("clear-range", text, () => changeView({ range: "", window: "" })));
    if (view.window !== around) controls.push(button("zoom-in", ["Zoom in"], () => changeView({ window: around })));
  }
  if (view.window !== "") controls.push(button("zoom-out", ["Zoom out"], () => changeView({ window: "" })));
  return controls;
}

/** @param {Scene} scene */
export function menus(scene) {
  const { recording, view, selection } = scene;
  const events = recording.events.map(({ name }) => ({ value: name, text: name }));
  const states = [{ value: "", text: "All" }, ...STATES.map((state) => ({ value: state, text: state }))];
  return [
    choice("event", "Event", events, selection.event.name, (event) => changeView({ event })),
    choice("thread", "Thread", threadOptions(scene), view.thread, (thread) => changeView({ thread, fn: "" })),
    selection.event.isWallClock && choice("state", "State", states, view.state, (state) => changeView({ state })),
  ];
}

/** @param {Scene} scene */
export function chips(scene) {
  const { view, selection } = scene;
  const slowCalls = `In ${selection.calls?.name} calls of ${formatDuration(Number(view.slower))} or more`;
  return [
    ...timeControls(scene),
    view.slower !== "" && chip("clear-slower", slowCalls, () => changeView({ slower: "" })),
    view.cause !== "" && chip("clear-cause", "During the chosen cause", () => changeView({ cause: "", thread: "" })),
    view.client !== "" && chip("clear-client", `Serving ${view.client}`, () => changeView({ client: "" })),
    view.method !== "" && chip("clear-method", `Serving ${view.method}`, () => changeView({ method: "" })),
  ];
}
