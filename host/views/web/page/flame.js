// The flame graph: roots at the top, and the heaviest child on the left.

/** @import { Box } from "./boxes.js" */
/** @import { Scene } from "./selection.js" */
import { gathered } from "./boxes.js";
import { STATES } from "./data.js";
import { element, hint, part } from "./dom.js";
import { formatAmount, formatShare, percent } from "./format.js";
import { changeView } from "./view.js";

const ROW_HEIGHT = 20;
const NARROWEST_PIXELS = 3;
/** The width under which a box has no room for a label. */
const LABEL_PIXELS = 20;

/**
 * @typedef {object} Placed A box on the screen.
 * @property {Box} box
 * @property {Placed | null} parent
 * @property {number} level
 * @property {number} left In percent of the graph's width, as is the width.
 * @property {number} width
 */

/**
 * The boxes from the root to the one that is zoomed to, as far as the selection has them.
 * @param {Box} root
 * @param {string} zoom
 */
function placeZoomPath(root, zoom) {
  /** @type {Placed[]} */
  const path = [{ box: root, parent: null, level: 0, left: 0, width: 100 }];
  for (const step of zoom.split(".")) {
    const parent = path[path.length - 1];
    const box = step === "" ? undefined : parent.box.children().find(({ fn }) => fn === Number(step));
    if (!box) break;
    path.push({ box, parent, level: path.length, left: 0, width: 100 });
  }
  return path;
}

/**
 * Level by level, and from left to right in each.
 * @param {Placed[]} zoomPath
 * @param {number} narrowest In percent.
 */
function placeAll(zoomPath, narrowest) {
  const placed = [...zoomPath];
  const whole = zoomPath[zoomPath.length - 1].box.weight;
  for (let index = zoomPath.length - 1; index < placed.length; index++) {
    const parent = placed[index];
    let left = parent.left;
    const children = parent.box.children().sort((a, b) => b.weight - a.weight || a.fn - b.fn);
    const firstNarrow = children.findIndex((box) => percent(box.weight, whole) < narrowest);
    if (firstNarrow >= 0) children.push(gathered(children.splice(firstNarrow)));
    for (const box of children) {
      const width = percent(box.weight, whole);
      if (width < narrowest) break;
      placed.push({ box, parent, level: parent.level + 1, left, width });
      left += width;
    }
  }
  return placed;
}

/**
 * A background that is divided among the states as the time is.
 * @param {number[]} byState
 */
function stateStripes(byState) {
  const whole = byState.reduce((sum, weight) => sum + weight, 0);
  let before = 0;
  const stripes = STATES.map((state, index) => {
    const from = percent(before, whole);
    before += byState[index];
    return `var(--${state}) ${from}% ${percent(before, whole)}%`;
  });
  return `linear-gradient(to right, ${stripes.join(", ")})`;
}

/**
 * @param {Scene} scene
 * @param {Box} box
 */
function describeBox({ recording, selection }, box) {
  const amount = formatAmount(selection.event, box.weight);
  const parts = [`${formatShare(box.weight, selection.total[0])}, ${amount}`];
  box.byState().forEach((weight, state) => {
    if (weight > 0) parts.push(`${percent(weight, box.weight).toFixed(0)}% ${STATES[state]}`);
  });
  const fn = recording.functions[box.fn];
  return [...parts, fn ? `${fn.name}  ${fn.dso}` : (box.label ?? "all")].join(" · ");
}

/**
 * @param {Scene} scene
 * @param {Placed} placed
 * @param {boolean} hasLabel
 * @param {boolean} isLast Nothing is drawn below it, so it stands for what the search finds there.
 */
function boxElement({ recording, selection, matches }, { box, level, left, width }, hasLabel, isLast) {
  const fn = recording.functions[box.fn];
  const made = element("div", { class: `box ${fn?.kind ?? "marker"} shade-${Math.max(box.fn, 0) % 3}` });
  made.textContent = hasLabel ? (fn?.shortName ?? box.label ?? "all") : "";
  made.style.cssText = `top:${level * ROW_HEIGHT}px;left:${left}%;width:${width}%`;
  if (matches && (matches[box.fn] || (isLast && box.holds(matches)))) made.classList.add("match");
  else if (selection.event.isWallClock) made.style.background = stateStripes(box.byState());
  return made;
}

/** @param {Placed} placed */
function zoomTo(placed) {
  if (placed.box.label && placed.parent) {
    // The panel lists a function's callees, and the table all functions.
    if (placed.parent.parent) zoomTo(placed.parent);
    else changeView({ tab: "functions", zoom: "" });
    return;
  }
  const steps = [];
  for (let step = placed; step.parent; step = step.parent) steps.unshift(step.box.fn);
  changeView({ zoom: steps.join("."), fn: placed.parent ? String(placed.box.fn) : "" });
}

/**
 * Where an arrow key leads.
 * @param {Placed[]} all
 * @param {Placed} from
 * @param {string} key
 */
function neighbourBox(all, from, key) {
  if (key === "ArrowUp") return from.parent;
  if (key === "ArrowDown") return all.find(({ parent }) => parent === from);
  const beside = all[all.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
  return beside?.level === from.level ? beside : null;
}

/** @param {Scene} scene */
function legend({ recording, selection }) {
  const hasKind = (/** @type {string} */ kind) => recording.functions.some((fn) => fn.kind.startsWith(kind));
  const hasTime = (/** @type {string} */ state) => selection.totalByState[STATES.indexOf(state)][0] > 0;
  const colours = selection.event.isWallClock ? STATES.filter(hasTime) : ["user", "java", "kernel"].filter(hasKind);
  const entries = colours.map((colour) => element("span", { class: `swatch ${colour}` }, [colour]));
  return element("span", { class: "legend" }, entries);
}

/**
 * @param {Scene} scene
 * @param {Box} root
 * @param {string} explanation
 */
export function flameGraph(scene, root, explanation) {
  const pixel = 100 / part("view").clientWidth;
  const zoomPath = placeZoomPath(root, scene.view.zoom);
  const all = placeAll(zoomPath, NARROWEST_PIXELS * pixel);
  const parents = new Set(all.map(({ parent }) => parent));
  const boxes = all.map((it) => boxElement(scene, it, it.width >= LABEL_PIXELS * pixel, !parents.has(it)));
  for (const outer of boxes.slice(0, zoomPath.length - 1)) outer.classList.add("outer");

  const label = "Flame graph. Arrow keys move, Enter zooms, and Escape zooms out";
  const attributes = { id: "flames", "data-key": "flames", tabindex: 0, role: "application", "aria-label": label };
  const graph = element("div", attributes, boxes);
  graph.style.height = `${(all[all.length - 1].level + 1) * ROW_HEIGHT}px`;
  const status = element("span", { id: "pointed", "aria-live": "polite" }, [explanation]);

  let cursor = zoomPath.length - 1;
  boxes[cursor].classList.add("cursor");
  const moveCursor = (/** @type {number} */ index) => {
    boxes[cursor].classList.remove("cursor");
    cursor = index;
    boxes[cursor].classList.add("cursor");
    boxes[cursor].title = describeBox(scene, all[cursor].box);
    status.textContent = boxes[cursor].title;
  };
  boxes.forEach((box, index) => {
    box.addEventListener("pointerenter", () => moveCursor(index));
    box.addEventListener("click", () => zoomTo(all[index]));
  });
  graph.addEventListener("keydown", (press) => {
    if (press.key === "Enter") {
      zoomTo(all[cursor]);
    } else if (press.key === "Escape" && zoomPath.length > 1) {
      zoomTo(all[0]);
    } else if (press.key.startsWith("Arrow") && !press.altKey) {
      moveCursor(all.indexOf(neighbourBox(all, all[cursor], press.key) ?? all[cursor]));
      boxes[cursor].scrollIntoView({ block: "nearest" });
    } else {
      return;
    }
    press.preventDefault();
  });
  const noStacks = !scene.selection.event.hasStacks && hint("This event has no stacks. Record with -g to get them.");
  return [element("div", { class: "caption" }, [status, legend(scene)]), graph, noStacks];
}
