// Starts the page, and draws it again whenever the view changes: view -> selection -> each part.

/** @import { Recording } from "./data.js" */
/** @import { Child } from "./dom.js" */
/** @import { Scene } from "./selection.js" */
import { aboutView } from "./about.js";
import { answer } from "./answer.js";
import { bottomUp, topDown } from "./boxes.js";
import { latencyView } from "./calls.js";
import { causeList } from "./causes.js";
import { codeView } from "./code.js";
import { unpackRecording } from "./data.js";
import { details } from "./details.js";
import { button, fill, keepingFocus, part } from "./dom.js";
import { chips, menus } from "./filters.js";
import { flameGraph } from "./flame.js";
import { functionTable } from "./functions.js";
import { findFunctions, goToNextMatch, searchResult } from "./search.js";
import { select, selectionKey } from "./selection.js";
import { timeline } from "./timeline.js";
import { changeView, currentView, onViewChange } from "./view.js";

const TOP_DOWN = "Each function lies above those that it calls. Click a box to zoom, and the top one to go back.";
const BOTTOM_UP = "The second row is where the time was spent. Below each function lie its callers.";

/** @type {{key: string, title: string, draw: (scene: Scene) => Child[]}[]} */
const TABS = [
  { key: "flame", title: "Top-down", draw: (scene) => flameGraph(scene, topDown(scene), TOP_DOWN) },
  { key: "bottom-up", title: "Bottom-up", draw: (scene) => flameGraph(scene, bottomUp(scene), BOTTOM_UP) },
  { key: "functions", title: "Functions", draw: functionTable },
  { key: "code", title: "Code", draw: codeView },
  { key: "latency", title: "Latency", draw: latencyView },
  { key: "about", title: "About", draw: aboutView },
];

const searchBox = /** @type {HTMLInputElement} */ (part("search"));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** @param {string} tab */
function showTab(tab) {
  changeView({ tab, zoom: "" });
}

/**
 * @param {Scene} scene
 * @param {Scene | null} before
 */
function drawScene(scene, before) {
  const { view } = scene;
  const tab = TABS.find(({ key }) => key === view.tab) ?? TABS[0];
  const hasNewSelection = scene.selection !== before?.selection;
  const hasChanged = (/** @type {keyof typeof view} */ name) => view[name] !== before?.view[name];
  document.documentElement.dataset.theme = view.theme;
  if (searchBox.value !== view.search) searchBox.value = view.search;

  part("application").dataset.panel = view.panel;
  part("panel").ariaExpanded = String(view.panel === "");
  const scrolled = document.querySelector(".scroller")?.scrollTop ?? 0;

  // A menu that is made anew forgets what is being typed into it.
  const menu = document.activeElement;
  const isInMenu = menu instanceof HTMLSelectElement && menu.dataset.key === "thread" && menu.value === view.thread;
  if (!isInMenu || hasChanged("event") || hasChanged("state")) fill(part("menus"), menus(scene));
  fill(part("chips"), chips(scene));
  if (hasNewSelection) fill(part("causes"), causeList(scene));
  if (hasNewSelection || hasChanged("window") || hasChanged("search") || hasChanged("theme")) timeline(scene);
  if (hasNewSelection) fill(part("answer"), answer(scene));
  fill(part("found"), searchResult(scene));
  const tabButtons = TABS.map(({ key, title }) => {
    return button(`tab-${key}`, [title], () => showTab(key), { "aria-current": key === tab.key });
  });
  fill(part("tabs"), tabButtons);
  fill(part("details"), details(scene));
  fill(part("view"), tab.draw(scene));

  if (hasChanged("tab") || (tab.key === "code" && (hasChanged("fn") || hasChanged("thread") || hasChanged("cause")))) {
    part("view").scrollTop = 0;
    document.querySelector("#listing .hottest")?.scrollIntoView({ block: "center" });
  } else if (hasChanged("zoom")) {
    document.querySelector("#flames .cursor")?.scrollIntoView({ block: "nearest" });
  } else {
    document.querySelector(".scroller")?.scrollTo(0, scrolled);
  }
}

/** @param {KeyboardEvent} press */
function handleShortcut(press) {
  const isTyping = press.target instanceof HTMLInputElement || press.target instanceof HTMLSelectElement;
  if (isTyping || press.ctrlKey || press.metaKey || press.altKey) return;
  const tab = TABS[Number(press.key) - 1];
  if (tab) showTab(tab.key);
  else if (press.key === "/") searchBox.focus();
  else if (press.key === "t") part("lanes").focus();
  else if (press.key === "g") document.getElementById("flames")?.focus();
  else if (press.key === "?") showTab("about");
  else return;
  press.preventDefault();
}

function toggleTheme() {
  const { theme } = currentView();
  const isDark = theme === "" ? prefersDark.matches : theme === "dark";
  changeView({ theme: isDark ? "light" : "dark" });
}

/** @param {Recording} recording */
function start(recording) {
  /** @type {Scene | null} */
  let shown = null;
  const draw = () => {
    const view = currentView();
    const before = shown;
    const canReuse = before && selectionKey(before.view) === selectionKey(view);
    const selection = canReuse ? before.selection : select(recording, view);
    const scene = { recording, view, selection, matches: findFunctions(recording, view.search) };
    shown = scene;
    keepingFocus(() => drawScene(scene, before));
  };
  part("plain").remove();
  part("application").hidden = false;
  draw();

  onViewChange(draw);
  addEventListener("resize", draw);
  addEventListener("keydown", handleShortcut);
  searchBox.addEventListener("input", () => changeView({ search: searchBox.value }));
  searchBox.addEventListener("keydown", (press) => {
    if (press.key === "Enter" && shown) goToNextMatch(shown);
    if (press.key !== "Escape") return;
    press.preventDefault();
    searchBox.blur();
  });
  part("panel").addEventListener("click", () => changeView({ panel: currentView().panel === "" ? "closed" : "" }));
  part("theme").addEventListener("click", toggleTheme);
  prefersDark.addEventListener("change", () => {
    shown = null;
    draw();
  });
}

start(await unpackRecording(part("recording").textContent ?? ""));
