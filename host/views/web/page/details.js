// The panel beside the view: one function's callers and callees or, until one is chosen, the hottest functions.

/** @import { Scene } from "./selection.js" */
/** @import { Share } from "./sums.js" */
import { button, element, fill, hint } from "./dom.js";
import { formatAmount, formatCount, formatShare, formatThread } from "./format.js";
import { functionLink, shareCell } from "./functions.js";
import { functionSums, mainHost, neighbours, pathsThrough, ranked, sumBy } from "./sums.js";
import { changeView, jump } from "./view.js";

const FIRST_ROWS = 12;

/**
 * @param {Scene} scene
 * @param {string} id
 * @param {string} title
 * @param {Share[]} shares
 * @param {(key: number) => Node | string} [label] By default the keys are functions.
 */
function shareList(scene, id, title, shares, label = (fn) => functionLink(scene, id, fn)) {
  if (shares.length === 0) return null;
  const rowOf = (/** @type {Share} */ { key, weight }) => {
    const name = element("td", { class: "name" }, [label(key)]);
    return element("tr", {}, [shareCell(weight, scene.selection.total[0]), name]);
  };
  const list = element("table", {}, shares.slice(0, FIRST_ROWS).map(rowOf));
  const showRest = () => {
    fill(list, shares.map(rowOf));
    list.querySelectorAll("button")[FIRST_ROWS]?.focus();
    more.remove();
  };
  const more = button(`more-${id}`, [`Show ${formatCount(shares.length - FIRST_ROWS)} more`], showRest);
  return element("section", { id }, [element("h3", {}, [title]), list, shares.length > FIRST_ROWS && more]);
}

/**
 * @param {Scene} scene
 * @param {Uint8Array | null} paths Only the waits on these nodes count.
 */
function wakerList(scene, paths) {
  const { wakers } = scene.recording;
  const sums = sumBy(scene, scene.selection.event.waker, wakers.length, paths);
  const shares = ranked(sums).filter(({ key }) => key !== 0);
  const label = (/** @type {number} */ waker) => {
    const { name, tid } = wakers[waker];
    if (tid === null) return name;
    return button(`waker-${waker}`, [formatThread({ name, tid })], () => jump({ thread: `tid-${tid}` }), {
      class: "link",
    });
  };
  return shareList(scene, "wakers", "Waits ended by", shares, label);
}

/**
 * @param {Scene} scene
 * @param {Uint8Array} paths
 */
function threadList(scene, paths) {
  const { threads } = scene.recording;
  const shares = ranked(sumBy(scene, scene.selection.event.thread, threads.length, paths));
  const label = (/** @type {number} */ thread) => {
    const choose = () => changeView({ thread: `tid-${threads[thread].tid}` });
    return button(`thread-${thread}`, [formatThread(threads[thread])], choose, { class: "link" });
  };
  return shareList(scene, "threads", "On the threads", shares, label);
}

/**
 * The time in which binder calls were served.
 * @param {Scene} scene
 * @param {"client" | "method"} key
 * @param {Uint8Array | null} paths
 */
function jobList(scene, key, paths) {
  const { jobs } = scene.recording;
  const names = [...new Set(jobs.map((job) => job[key]))];
  const sums = new Float64Array(names.length);
  sumBy(scene, scene.selection.event.job, jobs.length, paths).forEach((weight, job) => {
    if (job !== 0) sums[names.indexOf(jobs[job][key])] += weight;
  });
  const label = (/** @type {number} */ at) => {
    return button(`${key}-${at}`, [names[at]], () => changeView({ [key]: names[at] }), {
      class: "link",
      title: names[at],
    });
  };
  return shareList(scene, `${key}s`, `Serving binder calls, by ${key}`, ranked(sums), label);
}

/**
 * @param {Scene} scene
 * @param {number} subject
 */
function functionDetails(scene, subject) {
  const { name, dso } = scene.recording.functions[subject];
  const { event, total } = scene.selection;
  const sums = functionSums(scene);
  const { callers, callees } = neighbours(scene, subject);
  const figure = (/** @type {number} */ weight) => `${formatShare(weight, total[0])} (${formatAmount(event, weight)})`;
  const hasCode = scene.recording.listings.some(({ fn }) => fn === mainHost(scene, subject));
  const paths = pathsThrough(scene, (fn) => fn === subject);
  return [
    button("close", ["×"], () => changeView({ fn: "" }), { class: "close", "aria-label": "Close the details" }),
    element("h2", {}, [name]),
    hint(dso),
    element("p", {}, [`Self ${figure(sums.self[subject])}, children ${figure(sums.total[subject])}`]),
    hasCode && button("show-code", ["Show its code"], () => changeView({ tab: "code" })),
    shareList(scene, "callers", "Called by", callers),
    shareList(scene, "callees", "Calls", callees),
    wakerList(scene, paths),
    threadList(scene, paths),
    jobList(scene, "client", paths),
    jobList(scene, "method", paths),
  ];
}

/** @param {Scene} scene */
export function details(scene) {
  const subject = Number.parseInt(scene.view.fn, 10);
  if (scene.recording.functions[subject]) return functionDetails(scene, subject);
  return [
    jobList(scene, "client", null),
    jobList(scene, "method", null),
    wakerList(scene, null),
    shareList(scene, "hottest", "Hottest functions, by Self", ranked(functionSums(scene).self)),
    hint("Choose a function to see its callers and callees."),
  ];
}
