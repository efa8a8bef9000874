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
    selection.event.isWallClock && view.slower === "" ? threads.filter(({ isIdle }) => isIdle).length : 0;
  const options = [{ value: "", text: "All" }];
  if (idleCount > 0 && idleCount < threads.length) {
    options[0].text = `All but ${idleCount} that only wait for work`;
  }
  if (options[0].text !== "All" || view.thread === "all") options.push({ value: "all", text: "All" });
  /** @type {Map<number, string>} */
  const processes = new Map();
  for (const { pid, tid, name } of threads) {
    if (pid === tid || !processes.has(pid)) processes.set(pid, name);
  }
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
export function filters(scene) {
  const { recording, view, selection } = scene;
  const events = recording.events.map(({ name }) => ({ value: name, text: name }));
  const states = [{ value: "", text: "All" }, ...STATES.map((state) => ({ value: state, text: state }))];
  const slowCalls = `In ${selection.calls?.name} calls of ${formatDuration(Number(view.slower))} or more`;
  return [
    choice("event", "Event", events, selection.event.name, (event) => changeView({ event })),
    choice("thread", "Thread", threadOptions(scene), view.thread, (thread) => changeView({ thread })),
    selection.event.isWallClock && choice("state", "State", states, view.state, (state) => changeView({ state })),
    ...timeControls(scene),
    view.slower !== "" && chip("clear-slower", slowCalls, () => changeView({ slower: "" })),
  ];
}
