// The two trees that a flame graph can show. A box's children are worked out only if it is wide enough to draw.

/** @import { Scene } from "./selection.js" */
import { formatCount } from "./format.js";
import { hostOf } from "./sums.js";

/**
 * @typedef {object} Box
 * @property {number} fn -1 if it is no one function.
 * @property {string} [label] Only a box that stands for several has one.
 * @property {number} weight
 * @property {() => number[]} byState
 * @property {() => Box[]} children
 * @property {(matches: boolean[]) => boolean} holds Whether it, or any box below it, is of one of these functions.
 */

/**
 * One box for several that are each too narrow to draw.
 * @param {Box[]} boxes
 * @returns {Box}
 */
export function gathered(boxes) {
  const add = (/** @type {number[]} */ sums, /** @type {number[]} */ more) => sums.map((sum, at) => sum + more[at]);
  return {
    fn: -1,
    label: `${formatCount(boxes.length)} smaller functions`,
    weight: boxes.reduce((sum, { weight }) => sum + weight, 0),
    byState: () => boxes.map((box) => box.byState()).reduce(add),
    children: () => [],
    holds: (matches) => boxes.some((box) => box.holds(matches)),
  };
}

/**
 * From the outermost callers down to what they call.
 * @param {Scene} scene
 * @param {number} [node]
 * @returns {Box}
 */
export function topDown(scene, node = 0) {
  const { fn, end } = scene.recording.tree;
  const { total, totalByState } = scene.selection;
  const children = () => {
    const boxes = [];
    for (let child = node + 1; child < end[node]; child = end[child]) {
      if (total[child] > 0) boxes.push(topDown(scene, child));
    }
    return boxes;
  };
  const holds = (/** @type {boolean[]} */ matches) => {
    return fn.subarray(node, end[node]).some((below, distance) => matches[below] && total[node + distance] > 0);
  };
  const byState = () => totalByState.map((sums) => sums[node]);
  return { fn: fn[node], weight: total[node], byState, children, holds };
}

/**
 * @typedef {object} Climb Stacks that are being followed outwards.
 * @property {number[]} leaves Where each was sampled.
 * @property {number[]} nodes Its next node.
 * @property {number} weight
 */

/**
 * @param {Scene} scene
 * @param {number} subject
 * @param {Climb} climb
 * @returns {Box}
 */
function callersBox(scene, subject, { leaves, nodes, weight }) {
  const { fn, parent } = scene.recording.tree;
  const { self, selfByState } = scene.selection;
  const children = () => {
    /** @type {Map<number, Climb>} */
    const climbs = new Map();
    for (let index = 0; index < nodes.length; index++) {
      const node = nodes[index];
      if (node === 0) continue;
      let climb = climbs.get(fn[node]);
      if (!climb) {
        climb = { leaves: [], nodes: [], weight: 0 };
        climbs.set(fn[node], climb);
      }
      climb.leaves.push(leaves[index]);
      climb.nodes.push(parent[node]);
      climb.weight += self[leaves[index]];
    }
    return Array.from(climbs, ([caller, climb]) => callersBox(scene, caller, climb));
  };
  const byState = () => selfByState.map((sums) => leaves.reduce((sum, leaf) => sum + sums[leaf], 0));
  const holds = (/** @type {boolean[]} */ matches) => {
    const isOnPath = (/** @type {number} */ innermost) => {
      let node = innermost;
      while (node !== 0 && !matches[fn[node]]) node = parent[node];
      return node !== 0;
    };
    return matches[subject] || nodes.some(isOnPath);
  };
  return { fn: subject, weight, byState, children, holds };
}

/**
 * From the functions that were sampled out to their callers.
 * @param {Scene} scene
 */
export function bottomUp(scene) {
  const { self, total } = scene.selection;
  const leaves = [];
  for (let node = 1; node < self.length; node++) {
    if (self[node] > 0) leaves.push(node);
  }
  return callersBox(scene, -1, { leaves, nodes: leaves.map((leaf) => hostOf(scene, leaf)), weight: total[0] });
}
