// The table of functions.

/** @import { Scene } from "./selection.js" */
import { button, element, hint, numberCell, table } from "./dom.js";
import { fileName, formatAmount, formatCount, formatShare, percent } from "./format.js";
import { functionSums, ranked } from "./sums.js";
import { changeView } from "./view.js";

const MAX_TABLE_ROWS = 300;

/** @typedef {{fn: number, self: number, children: number, name: string, library: string}} Row */

/** @type {{key: Exclude<keyof Row, "fn">, title: string, isNumber: boolean, meaning: string}[]} */
const TABLE_COLUMNS = [
  { key: "self", title: "Self", isNumber: true, meaning: "In the function's own code" },
  { key: "children", title: "Children", isNumber: true, meaning: "In the function and all that it calls" },
  { key: "name", title: "Function", isNumber: false, meaning: "" },
  { key: "library", title: "Library", isNumber: false, meaning: "" },
];

/**
 * A share, over a bar of that length.
 * @param {number} weight
 * @param {number} whole
 */
export function shareCell(weight, whole) {
  const cell = numberCell(weight > 0 ? formatShare(weight, whole) : "");
  cell.classList.add("share");
  cell.style.setProperty("--share", `${percent(weight, whole)}%`);
  return cell;
}

/**
 * A function's name, which shows its details when pressed.
 * @param {Scene} scene
 * @param {string} place Tells apart the links to one function.
 * @param {number} fn
 */
export function functionLink({ recording }, place, fn) {
  const { name, shortName } = recording.functions[fn];
  const show = () => changeView({ fn: String(fn) });
  return button(`${place}-${fn}`, [place === "table" ? name : shortName], show, { class: "link", title: name });
}

/**
 * @param {Scene} scene
 * @returns {Row[]}
 */
function sortedRows(scene) {
  const sums = functionSums(scene);
  const found = ranked(sums.total).filter(({ key }) => !scene.matches || scene.matches[key]);
  const rows = found.map(({ key, weight }) => {
    const { name, dso } = scene.recording.functions[key];
    return { fn: key, self: sums.self[key], children: weight, name, library: fileName(dso) };
  });
  const { key } = TABLE_COLUMNS.find((column) => column.key === scene.view.sort) ?? TABLE_COLUMNS[0];
  const direction = scene.view.order === "ascending" ? 1 : -1;
  return rows.sort((a, b) => direction * (Number(a[key] > b[key]) - Number(a[key] < b[key])));
}

/**
 * @param {Scene} scene
 * @param {(typeof TABLE_COLUMNS)[number]} column
 */
function sortingHeading({ view }, column) {
  const isSorted = view.sort === column.key;
  const ascends = isSorted ? view.order !== "ascending" : !column.isNumber;
  const sort = () => changeView({ sort: column.key, order: ascends ? "ascending" : "descending" });
  const attributes = {
    class: column.isNumber ? "number" : column.key,
    colspan: column.isNumber ? 2 : 1,
    "aria-sort": isSorted ? view.order : "none",
  };
  return element("th", attributes, [button(`sort-${column.key}`, [column.title], sort, { title: column.meaning })]);
}

/** @param {Scene} scene */
export function functionTable(scene) {
  const { event, total } = scene.selection;
  const rows = sortedRows(scene);
  const figures = (/** @type {number} */ weight) => [
    shareCell(weight, total[0]),
    numberCell(weight > 0 ? formatAmount(event, weight) : ""),
  ];
  const lines = rows.slice(0, MAX_TABLE_ROWS).map((row) => {
    return element("tr", { class: String(row.fn) === scene.view.fn ? "chosen" : "" }, [
      ...figures(row.self),
      ...figures(row.children),
      element("td", { class: "name" }, [functionLink(scene, "table", row.fn)]),
      element("td", { class: "library", title: scene.recording.functions[row.fn].dso }, [row.library]),
    ]);
  });
  const headings = TABLE_COLUMNS.map((column) => sortingHeading(scene, column));
  const leftOut = rows.length - lines.length;
  return [
    table("functions", headings, lines),
    rows.length === 0 && hint("No function in the selection has that in its name."),
    leftOut > 0 && hint(`${formatCount(leftOut)} more functions. Search to find them.`),
  ];
}
