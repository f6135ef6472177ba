// Making elements, and bringing those on the page up to date. A string only ever becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

const HANDLERS = /** @type {const} */ (["onclick", "oninput", "onchange", "onkeydown", "ontoggle"]);

// oxlint-disable-next-line no-control-regex
const COLOURS = /\x1b(?:\[[\d;:]*[mK]|\(B)/g;

/** Colour codes go. Other controls, and what reorders the text after it, could disguise a prompt or a name. @param {string} text */
export const printable = (text) => text.replace(COLOURS, "").replace(/[^\P{Cc}\n\r\t]|[\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");

/** @template {Element} E @param {E} element @param {string[]} classes @param {Attributes} attributes @param {(Child | Child[])[]} children */
function furnish(element, classes, attributes, children) {
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodes(children.flat())) element.append(node);
  return element;
}

/** @param {Child[]} children @returns {Node[]} */
function nodes(children) {
  const present = children.filter((child) => child || child === 0);
  return present.map((child) => (child instanceof Node ? child : document.createTextNode(printable(String(child)))));
}

/** @param {string} selector Such as `div.card`. @param {Attributes} attributes @param {(Child | Child[])[]} children */
export function html(selector, attributes = {}, ...children) {
  const [tag = "", ...classes] = selector.split(".");
  return furnish(document.createElement(tag), classes, attributes, children);
}

/** @param {string} selector @param {Attributes} attributes @param {(Child | Child[])[]} children */
export function svg(selector, attributes = {}, ...children) {
  const [tag = "", ...classes] = selector.split(".");
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, attributes, children);
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * Changes only what differs, so the focus, a selection, scrolling and half-typed text all outlast an update.
 * An element with a `data-key` is matched by it, and any other by its place among its kind.
 * @param {Element} parent @param {Child[]} children
 */
export function update(parent, children) {
  /** @param {Node} node */
  const identity = (node) => `${node.nodeName} ${keyOf(node) ?? (node instanceof Element ? node.classList[0] : "")}`;
  const spare = Map.groupBy([...parent.childNodes].toReversed(), identity);
  const wanted = nodes(children).map((fresh) => {
    const old = spare.get(identity(fresh))?.pop();
    if (old instanceof Element && fresh instanceof Element) adopt(old, fresh);
    else if (old && old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old ?? fresh;
  });
  for (const unwanted of [...spare.values()].flat()) unwanted.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Element} old @param {Element} fresh */
function adopt(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "style" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
  const chosen = fresh instanceof HTMLSelectElement && fresh.value;
  update(old, [...fresh.childNodes]);
  if (old instanceof HTMLSelectElement && chosen !== false && old.value !== chosen) old.value = chosen;
}

/** The field that an event came from. @param {Event} event */
export const field = (event) => /** @type {HTMLInputElement} */ (event.currentTarget);
