// Where the user is. What a link should keep is in the address, and the rest is in `memory`.

/** @typedef {{ run: string, chart: string, branch: string, tab: string, state: string, item: string, try: string }} Place */

/** @returns {Place} */
export function here() {
  const given = new URLSearchParams(location.hash.slice(1));
  /** @param {string} name */
  const part = (name) => given.get(name) ?? "";
  return { run: part("run"), chart: part("chart"), branch: part("branch"), tab: part("tab"), state: part("state"), item: part("item"), try: part("try") };
}

/** Any change leaves the try that was open. @param {Partial<Place>} change @param {Partial<Place>} from */
export function link(change, from = here()) {
  return `#${new URLSearchParams(Object.entries({ ...from, try: "", ...change }).filter(([, value]) => value))}`;
}

/** @param {Partial<Place>} change */
export function go(change) {
  location.hash = link(change);
}

/** The state of an instance such as `pages#2.draft`. @param {string} path */
export const stateOf = (path) => path.replace(/#[^.]*/g, "");

/** Leads to an instance, and to the try that a record began. @param {string} path @param {number} [seqId] */
export function linkTo(path, seqId) {
  return link({ tab: "state", state: stateOf(path), item: /^.*#[^.]*/s.exec(path)?.[0] ?? "", try: String(seqId ?? "") });
}

/** Asks for the page to be brought up to date. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}

/** Filters, pages, what is unfolded, and refusals. @type {Map<string, string>} */
export const memory = new Map();

/** @param {string} key @param {string} value */
export function remember(key, value) {
  memory.set(key, value);
  redraw();
}

/** What was typed and not yet sent. It outlasts a reload, where the browser has storage to give. */
export const drafts = {
  /** @param {string} key */
  get(key) {
    try {
      return memory.get(key) ?? sessionStorage.getItem(key);
    } catch {
      return null;
    }
  },
  /** @param {string} key @param {string} text */
  set(key, text) {
    memory.set(key, text);
    try {
      sessionStorage.setItem(key, text);
    } catch {
      // `memory` has it.
    }
  },
  /** @param {string} key */
  delete(key) {
    memory.delete(key);
    try {
      sessionStorage.removeItem(key);
    } catch {
      // It was never there.
    }
  },
  /** @param {string} start */
  keys(start) {
    const all = new Set(memory.keys());
    try {
      for (const key of Object.keys(sessionStorage)) all.add(key);
    } catch {
      // `memory` has them.
    }
    return [...all].filter((key) => key.startsWith(start));
  },
};
