// A hot function's source and instructions, with the selected samples on them.

/** @import { Listing } from "./data.js" */
/** @import { Scene } from "./selection.js" */
import { choice, element, hint, numberHeading, table } from "./dom.js";
import { formatAmount } from "./format.js";
import { shareCell } from "./functions.js";
import { functionSums, mainHost, ranked, sumBy } from "./sums.js";
import { changeView } from "./view.js";

/**
 * The same, where each source line has the sum of the instructions under it.
 * @param {Listing} listing
 * @param {number[]} figures By row.
 */
function withSourceLines({ instructions }, figures) {
  const all = [...figures];
  let sum = 0;
  for (let row = all.length - 1; row >= 0; row--) {
    if (instructions[row] === 0) all[row] = sum;
    sum = instructions[row] === 0 ? 0 : sum + figures[row];
  }
  return all;
}

/**
 * @param {Scene} scene
 * @param {Listing} listing
 * @param {number[]} weights By row.
 */
function listingTable(scene, listing, weights) {
  const { recording, selection } = scene;
  const whole = weights.reduce((sum, weight) => sum + weight, 0);
  const heaviest = weights.reduce((most, weight) => Math.max(most, weight), 0);

  // Blame is worked out from all of a function's samples, so it does not hold for a part of them.
  const blameOfAll = listing.blame[recording.events.indexOf(selection.event)];
  const blame = selection.isWhole ? blameOfAll : null;
  const texts = listing.text.split("\n");
  const sampled = withSourceLines(listing, weights);
  const blamed = blame && withSourceLines(listing, blame.shares);
  const rows = listing.instructions.map((instruction, index) => {
    const row = element("tr", { class: instruction === 0 ? "source" : "" }, [
      shareCell(sampled[index], whole),
      blamed && shareCell(blamed[index], 100),
      element("td", { class: "text" }, [texts[index]]),
    ]);
    if (heaviest > 0 && weights[index] === heaviest) row.classList.add("hottest");
    return row;
  });
  const headings = [numberHeading("Sampled"), blame && numberHeading("Blamed"), "Code"];
  const calls = selection.event.isWallClock ? ", and its calls of the C library and the kernel" : "";
  return [
    hint(`${formatAmount(selection.event, whole)} of the selection is in this function's own instructions${calls}.`),
    ...listing.warnings.map((warning) => element("p", { class: "warning" }, [warning])),
    blame?.note ? hint(blame.note) : null,
    blameOfAll && !blame && hint("The Blamed column is shown only when nothing is filtered out."),
    // It scrolls by itself, so that the warnings stay in sight.
    element("div", { class: "scroller", tabindex: 0 }, [table("listing", headings, rows)]),
  ];
}

/**
 * The selected weight by listing, then by row.
 * @param {Scene} scene
 */
function weightsOfRows(scene) {
  const { listings } = scene.recording;
  const rowCount = listings.reduce((sum, { instructions }) => sum + instructions.length, 0);
  const byInstruction = sumBy(scene, scene.selection.event.instruction, rowCount + 1, null);
  return listings.map(({ instructions }) => instructions.map((number) => (number === 0 ? 0 : byInstruction[number])));
}

/** @param {Scene} scene */
export function codeView(scene) {
  const { listings, functions, whyNoListing } = scene.recording;
  const weights = weightsOfRows(scene);
  const totals = weights.map((rows) => rows.reduce((sum, weight) => sum + weight, 0));
  const most = Math.max(0, ...totals);
  const leading = most > 0 ? listings[totals.indexOf(most)].fn : ranked(functionSums(scene).self)[0]?.key;
  const subject = scene.view.fn === "" ? leading : mainHost(scene, Number(scene.view.fn));
  const shown = listings.findIndex(({ fn }) => fn === subject);
  const options = listings.map(({ fn }) => ({ value: String(fn), text: functions[fn].shortName }));
  const chooser = choice("listing", "Function", options, String(subject), (fn) => changeView({ fn }));
  if (shown >= 0) return [chooser, ...listingTable(scene, listings[shown], weights[shown])];

  const remedy = "The page holds the code of the hottest functions only. `droidperf annotate NAME` shows any other.";
  const reasons = subject === undefined ? Object.values(whyNoListing) : [whyNoListing[subject] ?? remedy];
  return [listings.length > 0 && chooser, ...(reasons.length > 0 ? reasons : [remedy]).map(hint)];
}
