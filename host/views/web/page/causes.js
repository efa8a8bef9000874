// What `droidperf why` says. A cause selects the times at which it was at work, and each link of its chain a thread.

/** @import { Cause } from "./data.js" */
/** @import { Scene } from "./selection.js" */
import { button, element, hint } from "./dom.js";
import { jump } from "./view.js";

/** In percent. A smaller cause shows its chain only when it is chosen. */
const LARGE_SHARE = 15;

/**
 * @param {Scene} scene
 * @param {Cause} cause
 * @param {string} key
 * @param {string} call The name of its operations.
 */
function causeItem({ selection }, cause, key, call) {
  const isChosen = selection.cause === cause;
  const choose = (/** @type {string} */ thread) => {
    jump({ event: "", cause: key, call, thread, slower: "", range: "", window: "" });
  };
  const links = cause.chain.map(({ text, tid }, depth) => {
    const link = button(`link-${key}-${depth}`, [text], () => choose(`tid-${tid}`), { class: "link" });
    link.style.marginLeft = `${depth}em`;
    return element("li", {}, [link]);
  });
  const attributes = { class: "link", "aria-pressed": isChosen };
  return element("li", {}, [
    element("b", {}, [`${cause.share.toFixed(0)}%`]),
    button(`cause-${key}`, [cause.text], () => choose(""), attributes),
    (isChosen || (!selection.cause && cause.share >= LARGE_SHARE)) && element("ul", {}, links),
  ]);
}

/** @param {Scene} scene */
export function causeList(scene) {
  const { explanations, alerts } = scene.recording;
  const parts = explanations.flatMap(({ name, heading, causes }, number) => {
    const items = causes.map((cause, place) => causeItem(scene, cause, `${number}.${place}`, name));
    return [element("h2", {}, [heading]), element("ol", {}, items)];
  });
  const marks = scene.selection.cause ? " In the timeline, a line is a wait of the chain, and a bar the cause." : "";
  return [
    ...alerts.map((line) => element(line.startsWith(" ") ? "p" : "h2", {}, [line])),
    ...parts,
    parts.length > 0 &&
      hint(`Press a cause for its stacks, or a line of its chain for that thread's. f < g is f, called by g.${marks}`),
  ];
}
