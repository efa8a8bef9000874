// Draws the timeline's lanes: how much of the event each thread had in each short stretch of time.

/** @import { Calls, Cause, PerfEvent } from "./data.js" */
/** @import { Scene } from "./selection.js" */
/** @import { Span } from "./span.js" */
import { STATES } from "./data.js";
import { element } from "./dom.js";
import { threadsWithMatches } from "./search.js";
import { overlap } from "./span.js";
import { pathsThrough, ranked } from "./sums.js";

const MAX_LANES = 40;
const MOST_BINS = 400;
const FEWEST_BINS = 50;
const CANVAS_HEIGHT = 40;
/** A bar is stacked from these: the states, then what the search finds. */
const LAYER_COLOURS = [...STATES, "match"].map((name) => `--${name}-strong`);

/**
 * @typedef {object} Lane
 * @property {number} thread -1 for all threads together.
 * @property {Float64Array[]} layers By colour, then bin.
 */

/**
 * The threads that get a lane, busiest first. Sleep does not make a thread busy. A chosen cause's chain comes first,
 * in its order, and then the threads in which the search finds something.
 * @param {Scene} scene
 */
function busiestThreads(scene) {
  const { recording, selection } = scene;
  const { thread, period, state } = selection.event;
  const sleeping = STATES.indexOf("sleeping");
  const sums = new Float64Array(recording.threads.length);
  for (let sample = 0; sample < thread.length; sample++) {
    sums[thread[sample]] += state[sample] === sleeping ? Number.MIN_VALUE : period[sample];
  }
  const all = ranked(sums).map(({ key }) => key);
  const found = threadsWithMatches(scene);
  const first = [...(selection.cause?.routes.flat() ?? []), ...all.filter((key) => found.has(key))];
  const chosen = all.filter((key) => selection.hasThread[key]);
  // A chosen thread always has a lane, and lanes stay in their places while others are chosen.
  const shown = new Set(
    [...new Set([...(chosen.length === 1 ? chosen : []), ...first, ...chosen, ...all])].slice(0, MAX_LANES),
  );
  return [...new Set([...first, ...all])].filter((key) => shown.has(key));
}

/**
 * @param {PerfEvent} event
 * @param {number} sample
 * @param {Span} shown
 * @param {Float64Array} bins
 */
function addToBins(event, sample, shown, bins) {
  const width = (shown.to - shown.from) / bins.length;
  const from = event.time[sample];
  const first = Math.min(Math.floor((from - shown.from) / width), bins.length - 1);
  if (!event.isWallClock) {
    if (from >= shown.from && from <= shown.to) bins[first] += event.period[sample];
    return;
  }
  const wait = { from, to: from + event.period[sample] };
  for (let bin = Math.max(first, 0); bin < bins.length && shown.from + bin * width < wait.to; bin++) {
    bins[bin] += overlap(wait, shown.from + bin * width, shown.from + (bin + 1) * width);
  }
}

/**
 * The first lane is that of all threads.
 * @param {Scene} scene
 * @param {Span} shown
 * @returns {Lane[]}
 */
export function sumLanes(scene, shown) {
  const { event } = scene.selection;
  const { matches } = scene;
  const samplesShown = (event.time.length * (shown.to - shown.from)) / scene.recording.duration;
  const sparseBins = Math.max(FEWEST_BINS, Math.min(MOST_BINS, Math.round(samplesShown / 4)));
  const binCount = event.isWallClock ? MOST_BINS : sparseBins;
  const lanes = [-1, ...busiestThreads(scene)].map((thread) => {
    return { thread, layers: LAYER_COLOURS.map(() => new Float64Array(binCount)) };
  });
  const laneOf = new Map(lanes.map((lane) => [lane.thread, lane]));
  const found = matches && pathsThrough(scene, (fn) => matches[fn]);
  for (let sample = 0; sample < event.time.length; sample++) {
    const layer = found?.[event.node[sample]] ? STATES.length : (event.state[sample] ?? 0);
    const lane = laneOf.get(event.thread[sample]);
    if (lane) addToBins(event, sample, shown, lane.layers[layer]);
    addToBins(event, sample, shown, lanes[0].layers[layer]);
  }
  return lanes;
}

/**
 * The height of a lane's tallest bar.
 * @param {Lane} lane
 */
export function peakOf({ layers }) {
  return Math.max(...layers[0].map((_, bin) => layers.reduce((sum, bins) => sum + bins[bin], 0)));
}

/** @param {number} width The style sheet stretches it to fit. */
function blankCanvas(width) {
  const canvas = element("canvas", { width, height: CANVAS_HEIGHT });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  return { canvas, context };
}

/** @param {string} variable A canvas cannot use the style sheet's colours by name. */
function colourOf(variable) {
  const probe = document.body.appendChild(element("span"));
  probe.style.color = `var(${variable})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

/**
 * @param {Lane} lane
 * @param {number} peak What fills its height.
 */
export function drawLane({ layers }, peak) {
  const { canvas, context } = blankCanvas(layers[0].length);
  const tops = new Float64Array(canvas.width).fill(CANVAS_HEIGHT);
  layers.forEach((bins, layer) => {
    if (!bins.some((weight) => weight > 0)) return;
    context.fillStyle = colourOf(LAYER_COLOURS[layer]);
    bins.forEach((weight, bin) => {
      const height = (CANVAS_HEIGHT * weight) / peak;
      tops[bin] -= height;
      context.fillRect(bin, tops[bin], 1, height);
    });
  });
  return canvas;
}

/**
 * Each call is a bar that is as wide as it lasted, and as high as it was slow.
 * @param {Calls} calls
 * @param {Span} shown
 */
export function drawCalls(calls, shown) {
  const { canvas, context } = blankCanvas(MOST_BINS);
  const binOf = (/** @type {number} */ time) => Math.floor((MOST_BINS * (time - shown.from)) / (shown.to - shown.from));
  const longest = new Float64Array(MOST_BINS);
  calls.start.forEach((start, call) => {
    const last = Math.min(binOf(start + calls.length[call]), MOST_BINS - 1);
    for (let bin = Math.max(binOf(start), 0); bin <= last; bin++) {
      longest[bin] = Math.max(longest[bin], calls.duration[call]);
    }
  });
  const peak = Math.max(...longest);
  context.fillStyle = colourOf("--accent");
  longest.forEach((duration, bin) => {
    if (duration > 0) context.fillRect(bin, CANVAS_HEIGHT, 1, -Math.max(3, (CANVAS_HEIGHT * duration) / peak));
  });
  return canvas;
}

/**
 * Marks when a thread was in a cause's chain: with a line while it waited, and with a bar while it was the cause. A
 * stroke through the lane joins it to the next.
 * @param {Cause} cause
 * @param {number} thread
 * @param {Span} shown
 */
export function drawChain({ routes, route, start, length }, thread, shown) {
  const { canvas, context } = blankCanvas(4 * MOST_BINS);
  const scale = canvas.width / (shown.to - shown.from);
  canvas.className = "chain";
  context.fillStyle = colourOf("--text");
  start.forEach((from, episode) => {
    const threads = routes[route[episode]];
    if (!threads.includes(thread)) return;
    const left = (from - shown.from) * scale;
    const thickness = CANVAS_HEIGHT * (threads.at(-1) === thread ? 0.4 : 0.1);
    context.fillRect(left, (CANVAS_HEIGHT - thickness) / 2, Math.max(1, length[episode] * scale), thickness);
    const top = threads[0] === thread ? CANVAS_HEIGHT / 2 : 0;
    const bottom = threads.at(-1) === thread ? CANVAS_HEIGHT / 2 : CANVAS_HEIGHT;
    context.fillRect(left, top, 2, bottom - top);
  });
  return canvas;
}
