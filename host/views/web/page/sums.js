// Sums over the tree of call paths. However often a function recurses, a sample counts for it once.

/** @import { Scene } from "./selection.js" */

/** @typedef {{key: number, weight: number}} Share A function or a waker, and its part of the selection. */

/** The least part of the selection that a path must have to be pointed out. */
const MUCH = 0.2;

/** Adds up nodes that are offered in preorder, leaving out any below a node that already counted for its key. */
class OutermostSums {
  /** @param {Scene} scene */
  constructor({ recording, selection }) {
    this.end = recording.tree.end;
    this.total = selection.total;
    this.sums = new Float64Array(recording.functions.length);
    this.countedUpTo = new Int32Array(recording.functions.length);
  }

  /**
   * @param {number} key
   * @param {number} node
   */
  add(key, node) {
    if (node < this.countedUpTo[key]) return;
    this.sums[key] += this.total[node];
    this.countedUpTo[key] = this.end[node];
  }
}

/**
 * The keys with any weight, heaviest first.
 * @param {Float64Array} sums
 * @returns {Share[]}
 */
export function ranked(sums) {
  const shares = Array.from(sums, (weight, key) => ({ key, weight })).filter(({ weight }) => weight > 0);
  return shares.sort((a, b) => b.weight - a.weight);
}

/**
 * The node whose Self the samples of `node` are: that of the function which they fell in, and not of what was inlined there.
 * @param {Scene} scene
 * @param {number} node
 */
export function hostOf({ recording }, node) {
  let host = node;
  while (recording.functions[recording.tree.fn[host]]?.isInlined) host = recording.tree.parent[host];
  return host;
}

/**
 * Self and total, by function.
 * @param {Scene} scene
 */
export function functionSums(scene) {
  const { fn } = scene.recording.tree;
  const self = new Float64Array(scene.recording.functions.length);
  const total = new OutermostSums(scene);
  for (let node = 1; node < fn.length; node++) {
    if (scene.selection.self[node] > 0) self[fn[hostOf(scene, node)]] += scene.selection.self[node];
    total.add(fn[node], node);
  }
  return { self, total: total.sums };
}

/**
 * The function whose code holds most of an inlined one. Any other holds its own.
 * @param {Scene} scene
 * @param {number} subject
 */
export function mainHost(scene, subject) {
  const { fn } = scene.recording.tree;
  const sums = new Float64Array(scene.recording.functions.length);
  for (let node = 1; node < fn.length; node++) {
    if (fn[node] === subject) sums[fn[hostOf(scene, node)]] += scene.selection.total[node];
  }
  return ranked(sums)[0]?.key ?? subject;
}

/**
 * @param {Scene} scene
 * @param {number} subject
 */
export function neighbours(scene, subject) {
  const { fn, parent } = scene.recording.tree;
  const callers = new OutermostSums(scene);
  const callees = new OutermostSums(scene);
  for (let node = 1; node < fn.length; node++) {
    if (fn[node] === subject && parent[node] !== 0) callers.add(fn[parent[node]], node);
    if (fn[parent[node]] === subject) callees.add(fn[node], node);
  }
  return { callers: ranked(callers.sums), callees: ranked(callees.sums) };
}

/**
 * By node: 1 if its path holds a function that is wanted.
 * @param {Scene} scene
 * @param {(fn: number) => boolean} isWanted
 */
export function pathsThrough(scene, isWanted) {
  const { fn, parent } = scene.recording.tree;
  const marks = new Uint8Array(fn.length);
  for (let node = 1; node < fn.length; node++) marks[node] = marks[parent[node]] || Number(isWanted(fn[node]));
  return marks;
}

/**
 * The selected weight by the values of one of the samples' columns.
 * @param {Scene} scene
 * @param {Float64Array} column
 * @param {number} valueCount
 * @param {Uint8Array | null} paths Only the samples on these nodes count.
 */
export function sumBy({ selection }, column, valueCount, paths) {
  const sums = new Float64Array(valueCount);
  for (let sample = 0; sample < column.length; sample++) {
    if (!paths || paths[selection.event.node[sample]]) sums[column[sample]] += selection.weight[sample];
  }
  return sums;
}

/**
 * Follows the heaviest callee for as long as it has much of the selection. It stops where the C library or
 * the kernel is called for the last time, since every wait ends in the same few functions of theirs.
 * @param {Scene} scene
 */
export function heaviestPath({ recording, selection }) {
  const { fn, end } = recording.tree;
  const { total } = selection;
  const inKernel = (/** @type {number} */ node) => recording.functions[fn[node]].kind === "kernel";
  const inLibc = (/** @type {number} */ node) => recording.functions[fn[node]].kind === "user libc";
  const nodes = [];
  let node = 0;
  while (node + 1 < end[node]) {
    let heaviest = node + 1;
    for (let child = heaviest; child < end[node]; child = end[child]) {
      if (total[child] > total[heaviest]) heaviest = child;
    }
    if (node !== 0 && (total[heaviest] < MUCH * total[0] || (inKernel(heaviest) && !inKernel(node)))) break;
    node = heaviest;
    nodes.push(node);
  }
  while (nodes.length > 1 && nodes.slice(-2).every(inLibc)) nodes.pop();
  return { path: nodes.map((step) => fn[step]), weight: total[nodes.at(-1) ?? 0] };
}
