// A hot function's source and instructions, with the selected samples on them.

/** @import { Listing } from "./data.js" */
/** @import { Scene } from "./selection.js" */
import { choice, element, hint, numberHeading, table } from "./dom.js";
import { formatAmount } from "./format.js";
import { shareCell } from "./functions.js";
import { sumBy } from "./sums.js";
import { changeView } from "./view.js";

/**
 * @param {Scene} scene
 * @param {Listing} listing
 */
function listingTable(scene, listing) {
  const { recording, selection } = scene;
  const rowCount = recording.listings.reduce((sum, { instructions }) => sum + instructions.length, 0);
  const byInstruction = sumBy(scene, selection.event.instruction, rowCount + 1, null);
  const weights = listing.instructions.map((instruction) => (instruction === 0 ? 0 : byInstruction[instruction]));
  const whole = weights.reduce((sum, weight) => sum + weight, 0);
  const heaviest = weights.reduce((most, weight) => Math.max(most, weight), 0);

  // Blame is worked out from all of a function's samples, so it does not hold for a part of them.
  const blameOfAll = listing.blame[recording.events.indexOf(selection.event)];
  const blame = selection.isWhole ? blameOfAll : null;
  const texts = listing.text.split("\n");
  const rows = listing.instructions.map((instruction, index) => {
    const row = element("tr", { class: instruction === 0 ? "source" : "" }, [
      shareCell(weights[index], whole),
      blame && shareCell(blame.shares[index], 100),
      element("td", { class: "text" }, [texts[index]]),
    ]);
    if (heaviest > 0 && weights[index] === heaviest) row.classList.add("hottest");
    return row;
  });
  const headings = [numberHeading("Sampled"), blame && numberHeading("Blamed"), "Code"];
  return [
    hint(`${formatAmount(selection.event, whole)} of the selection is in this function's own instructions.`),
    ...listing.warnings.map((warning) => element("p", { class: "warning" }, [warning])),
    blame?.note ? hint(blame.note) : null,
    blameOfAll && !blame && hint("The Blamed column is shown only when nothing is filtered out."),
    // It scrolls by itself, so that the warnings stay in sight.
    element("div", { class: "scroller", tabindex: 0 }, [table("listing", headings, rows)]),
  ];
}

/** @param {Scene} scene */
export function codeView(scene) {
  const { listings, functions, whyNoListing } = scene.recording;
  const subject = scene.view.fn === "" ? listings[0]?.fn : Number(scene.view.fn);
  const listing = listings.find(({ fn }) => fn === subject);
  const options = listings.map(({ fn }) => ({ value: String(fn), text: functions[fn].shortName }));
  const chooser = choice("listing", "Function", options, String(subject), (fn) => changeView({ fn }));
  if (listing) return [chooser, ...listingTable(scene, listing)];

  const remedy = "The page holds the code of the hottest functions only. `droidperf annotate NAME` shows any other.";
  const reasons = subject === undefined ? Object.values(whyNoListing) : [whyNoListing[subject] ?? remedy];
  return [listings.length > 0 && chooser, ...(reasons.length > 0 ? reasons : [remedy]).map(hint)];
}
