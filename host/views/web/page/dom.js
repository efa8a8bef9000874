// Builds elements. Text enters the page only as text nodes and attribute values, so no name can become markup.

/** @typedef {Node | string | false | null} Child `false` and `null` are left out. */

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, children) {
  const fragment = document.createDocumentFragment();
  for (const child of children) {
    if (child) fragment.append(child);
  }
  parent.replaceChildren(fragment);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean>} [attributes]
 * @param {Child[]} [children]
 */
export function element(tag, attributes = {}, children = []) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  fill(made, children);
  return made;
}

/**
 * @param {string} key Names the button across redraws, so that it keeps the keyboard's focus.
 * @param {Child[]} label
 * @param {() => void} action
 * @param {Record<string, string | number | boolean>} [attributes]
 */
export function button(key, label, action, attributes = {}) {
  const made = element("button", { type: "button", "data-key": key, ...attributes }, label);
  made.addEventListener("click", action);
  return made;
}

/**
 * @param {string} key As for a button.
 * @param {string} label
 * @param {{value: string, text: string}[]} options
 * @param {string} chosen
 * @param {(value: string) => void} action
 */
export function choice(key, label, options, chosen, action) {
  const items = options.map(({ value, text }) => element("option", { value }, [text]));
  const select = element("select", { "data-key": key, "aria-label": label }, items);
  select.value = chosen;
  select.addEventListener("change", () => action(select.value));
  return element("label", {}, [label, select]);
}

/** @param {string} text */
export function hint(text) {
  return element("p", { class: "hint" }, [text]);
}

/** @param {string} id An element of frame.html. */
export function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} id
 * @param {Child[]} headings
 * @param {HTMLElement[]} rows
 */
export function table(id, headings, rows) {
  const cells = headings.map((it) => (it instanceof HTMLTableCellElement ? it : it && element("th", {}, [it])));
  return element("table", { id }, [element("thead", {}, [element("tr", {}, cells)]), element("tbody", {}, rows)]);
}

/** @param {string} text */
export function numberCell(text) {
  return element("td", { class: "number" }, [text]);
}

/** @param {string} text */
export function numberHeading(text) {
  return element("th", { class: "number" }, [text]);
}

/**
 * Replaces part of the page, and gives the focus back to the control that had it.
 * @param {() => void} redraw
 */
export function keepingFocus(redraw) {
  const key = document.activeElement?.getAttribute("data-key");
  redraw();
  if (!key || document.activeElement !== document.body) return;
  const successor = document.querySelector(`[data-key="${CSS.escape(key)}"]`) ?? part("view");
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}
