// The script inside a flame graph in SVG. A click zooms to a box, and the search marks the boxes that it finds.

/** Positions are in percent, and were rounded when they were written. */
const ROUNDING = 1e-4;

/** @typedef {{box: SVGElement, name: string, x: number, y: number, width: number}} Flame */

/** @type {Flame[]} */
const flames = [.../** @type {NodeListOf<SVGElement>} */ (document.querySelectorAll("#flames > svg"))].map((box) => {
  const measure = (/** @type {string} */ name) => Number.parseFloat(box.getAttribute(name) ?? "");
  const name = box.querySelector("text")?.textContent ?? "";
  return { box, name: name.toLowerCase(), x: measure("x"), y: measure("y"), width: measure("width") };
});
const searchField = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const searchResult = /** @type {HTMLElement} */ (document.getElementById("found"));

/** @param {Flame} chosen */
function zoomFlames(chosen) {
  for (const flame of flames) {
    const start = Math.max(flame.x, chosen.x);
    const width = Math.min(flame.x + flame.width, chosen.x + chosen.width) - start;
    flame.box.style.display = width > ROUNDING ? "" : "none";
    flame.box.style.opacity = flame.y < chosen.y ? "0.5" : "1";
    flame.box.setAttribute("x", `${(100 * (start - chosen.x)) / chosen.width}%`);
    flame.box.setAttribute("width", `${(100 * Math.max(width, 0)) / chosen.width}%`);
  }
}

function searchFlames() {
  const text = searchField.value.trim().toLowerCase();
  let share = 0;
  let covered = 0;
  for (const flame of flames) {
    const matches = text !== "" && flame !== flames[0] && flame.name.includes(text);
    flame.box.classList.toggle("match", matches);
    // Parents come before their children, so a match inside a match is not counted again.
    if (matches && flame.x >= covered - ROUNDING) {
      share += flame.width;
      covered = flame.x + flame.width;
    }
  }
  searchResult.textContent = text === "" ? "" : `${share.toFixed(2)}% match`;
}

for (const flame of flames) flame.box.addEventListener("click", () => zoomFlames(flame));
searchField.addEventListener("input", searchFlames);
addEventListener("keydown", (press) => {
  const asksForSearch = press.key === "/" || (press.key === "f" && (press.ctrlKey || press.metaKey));
  if (asksForSearch && document.activeElement !== searchField) {
    press.preventDefault();
    searchField.focus();
  } else if (press.key === "Escape") {
    zoomFlames(flames[0]);
  }
});
