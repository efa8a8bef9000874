// All that the user has chosen. It lives in the address, so a link, a reload and Back all keep it.

export const DEFAULT_VIEW = {
  tab: "flame",
  event: "",
  /** `all`, `tid-N` or `pid-N`. Empty stands for all but those that only wait for work. */
  thread: "",
  state: "",
  /** The selected time, as `FROM,TO` in seconds from the start. */
  range: "",
  /** The time that the timeline shows, in the same form. */
  window: "",
  /** The name of the timed calls that are looked at. */
  call: "",
  /** Select only what happened inside calls that took at least this many nanoseconds. */
  slower: "",
  /** Select only the times of this cause, as `EXPLANATION.CAUSE`. */
  cause: "",
  /** Select only the serving of this binder client's calls, or of this method's. */
  client: "",
  method: "",
  search: "",
  /** The number of the function whose details are shown. */
  fn: "",
  /** The functions from the flame graph's root to the box that fills its width, joined by dots. */
  zoom: "",
  sort: "self",
  order: "descending",
  /** `light` or `dark`. Empty follows the system. */
  theme: "",
  /** `closed` hides the panel at the side. */
  panel: "",
};

/** @typedef {typeof DEFAULT_VIEW} View */

/** These are no steps in the browser's history. */
const MINOR_CHANGES = ["search", "theme", "sort", "order", "panel"];

export function currentView() {
  const stored = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULT_VIEW).map(([name, usual]) => [name, stored.get(name) ?? usual]);
  return /** @type {View} */ (Object.fromEntries(entries));
}

/** @param {Partial<View>} changes */
export function changeView(changes) {
  const before = currentView();
  const stored = new URLSearchParams();
  for (const [name, value] of Object.entries({ ...before, ...changes })) {
    if (value !== DEFAULT_VIEW[/** @type {keyof View} */ (name)]) stored.set(name, value);
  }
  const address = `#${stored.toString().replaceAll("%2C", ",")}`;
  const changed = Object.entries(changes).filter(([name, value]) => value !== before[/** @type {keyof View} */ (name)]);
  if (changed.every(([name]) => MINOR_CHANGES.includes(name))) {
    history.replaceState(null, "", address);
  } else {
    history.pushState(null, "", address);
  }
  dispatchEvent(new PopStateEvent("popstate"));
}

/**
 * Goes to a flame graph of something else, and drops the choices that could hide it.
 * @param {Partial<View>} changes
 */
export function jump(changes) {
  changeView({ tab: "flame", state: "", client: "", method: "", zoom: "", fn: "", ...changes });
}

/** @param {() => void} listener */
export function onViewChange(listener) {
  addEventListener("popstate", listener);
}
