// A click zooms to a box. searchFlames marks the boxes whose names hold some text, and returns their share.
const flames = [...document.querySelectorAll("#flames > svg")].map((box) => ({
  box,
  x: parseFloat(box.getAttribute("x")),
  y: parseFloat(box.getAttribute("y")),
  width: parseFloat(box.getAttribute("width")),
}));
const ROUNDING = 1e-4;

function zoomFlames(chosen) {
  for (const flame of flames) {
    const start = Math.max(flame.x, chosen.x);
    const width = Math.min(flame.x + flame.width, chosen.x + chosen.width) - start;
    flame.box.style.display = width > ROUNDING ? "" : "none";
    flame.box.style.opacity = flame.y < chosen.y ? 0.5 : 1;
    flame.box.setAttribute("x", (100 * (start - chosen.x)) / chosen.width + "%");
    flame.box.setAttribute("width", (100 * Math.max(width, 0)) / chosen.width + "%");
  }
}

function searchFlames(text) {
  let share = 0;
  let covered = 0;
  for (const flame of flames) {
    const matches = text !== "" && flame.box.querySelector("text").textContent.toLowerCase().includes(text.toLowerCase());
    flame.box.querySelector("rect").style.fill = matches ? "violet" : "";
    // Parents come before their children, so a match inside a match is not counted again.
    if (matches && flame.x >= covered - ROUNDING) {
      share += flame.width;
      covered = flame.x + flame.width;
    }
  }
  return share;
}

for (const flame of flames) flame.box.addEventListener("click", () => zoomFlames(flame));
