// What was recorded, how far it can be trusted, and the page's keys.

/** @import { Scene } from "./selection.js" */
import { element, part } from "./dom.js";

/** @type {[string, string][]} */
const KEYS = [
  ["1 to 6", "Choose a tab"],
  ["/", "Search. Enter goes to the next match, and Escape leaves the box"],
  ["t", "Go to the timeline. Left and Right move the selection, Shift resizes it, and Escape clears it"],
  ["g", "Go to the flame graph. Arrows move, Enter zooms in, and Escape zooms out"],
  ["Tab", "Go to the next control"],
  ["Back", "The browser's Back undoes a step. The address holds the whole view, so it can be shared"],
];

/** @param {[string, string][]} entries */
function definitions(entries) {
  const items = entries.flatMap(([term, text]) => [element("dt", {}, [term]), element("dd", {}, [text])]);
  return element("dl", {}, items);
}

/** @param {Scene} scene */
export function aboutView({ recording }) {
  const findings = Array.from(part("findings").children, (line) => element("p", {}, [line.textContent]));
  return [
    element("h3", {}, ["Recording"]),
    definitions(recording.facts),
    findings.length > 0 && element("h3", {}, ["Findings"]),
    ...findings,
    element("h3", {}, ["Keys"]),
    definitions(KEYS),
  ];
}
