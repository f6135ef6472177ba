// The small pieces that the views share.

/** @import { Counts, InstanceRow, Outcome, Page, Query, Step, View } from "./api.js" */
/** @import { Child } from "./dom.js" */
import { field, html, svg } from "./dom.js";
import { linkTo, memory, remember } from "./place.js";

/** From what most needs a look to what least does. @type {Step[]} */
export const STEPS = ["asking", "running", "validating", "stopped", "waiting", "failed", "done", "cancelled"];
/** @type {Step[]} */
const ALONG_A_BAR = ["done", "failed", "cancelled", "asking", "validating", "running", "stopped", "waiting"];
const LONGEST_TEXT = 20_000;

const ICONS = new Map([
  ["agent", "M8 1.5c.5 3.7 2.8 6 6.5 6.5-3.7.5-6 2.8-6.5 6.5-.5-3.7-2.8-6-6.5-6.5 3.7-.5 6-2.8 6.5-6.5z"],
  ["script", "M2.5 4l4 4-4 4M8.5 12.5h5"],
  ["user", "M8 2a2.8 2.8 0 100 5.6A2.8 2.8 0 008 2zM2.5 14c.6-2.8 2.6-4 5.5-4s4.9 1.2 5.5 4"],
  ["compound", "M2 2.5h12v11H2zM5.5 6h5v4h-5z"],
  ["region", "M2 2.5h12v11H2z"],
  ["parallel", "M2 2.5h4.5v11H2zM9.5 2.5H14v11H9.5z"],
  ["map", "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3"],
  ["final", "M8 2a6 6 0 100 12A6 6 0 008 2zM8 6a2 2 0 100 4 2 2 0 000-4z"],
  ["done", "M3.5 8.5l3 3 6-7"],
  ["failed", "M4 4l8 8M12 4l-8 8"],
  ["cancelled", "M4 8h8"],
  ["stopped", "M6 4v8M10 4v8"],
  ["waiting", "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM8 5v3l2 1.5"],
  ["running", "M8 2.5A5.5 5.5 0 112.5 8"],
  ["validating", "M8 2l5 2v4c0 3-2 5-5 6-3-1-5-3-5-6V4z"],
  ["asking", "M5.2 5.6a2.8 2.8 0 114.3 2.4C8.5 8.6 8 9 8 10.2M8 13v.1"],
  ["theme", "M8 2a6 6 0 100 12A6 6 0 008 2zM8 2v12M8 5h5M8 8h6M8 11h5"],
  ["menu", "M2.5 4h11M2.5 8h11M2.5 12h11"],
]);
const LOOKS = new Map([["complete", "done"], ["starting", "running"], ["stopping", "stopped"], ["rejected", "failed"], ["timed out", "stopped"], ["chart", "compound"]]);

/** The step whose colour and icon a status has. @param {string} status */
const look = (status) => LOOKS.get(status) ?? status;

/** @param {string} name */
export const outline = (name) => ICONS.get(name) ?? "";

/** @param {string} name */
export const icon = (name) => svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: outline(name) }));

/** @param {string} status @param {string} text */
export const badge = (status, text = status) => html("span.badge", { "data-step": look(status) }, icon(look(status)), html("span", {}, text));

/** @param {string} status */
export const mark = (status) => html("span.mark", { "data-step": look(status), role: "img", "aria-label": status, title: status }, icon(look(status)));

/** How a try ended, or else what it is at. @param {Outcome} made @param {Step | null} status Only the latest try has one. */
export function outcome(made, status) {
  if (made.isTimedOut) return badge("timed out");
  if (made.isAccepted === false) return badge("rejected");
  if (made.event && status !== "validating") return badge(made.event === "FAILED" ? "failed" : "done", made.event);
  return badge(status ?? "cancelled");
}

/** @param {Counts} counts */
export const total = (counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The pieces of a bar that is `width` long. @param {Counts} counts @param {number} width @param {number} height */
export function shares(counts, width, height) {
  let end = 0;
  return ALONG_A_BAR.filter((step) => counts[step]).map((step) => {
    const share = ((counts[step] ?? 0) / total(counts)) * width;
    end += share;
    return svg("rect.share", { "data-step": step, x: end - share, width: share, height });
  });
}

/** @param {Counts} counts */
export const bar = (counts) => svg("svg.bar", { viewBox: "0 0 100 4", preserveAspectRatio: "none", "aria-hidden": "true" }, shares(counts, 100, 4));

/** @param {number} time */
export function clock(time) {
  const [date, isToday] = [new Date(time), new Date(time).toDateString() === new Date().toDateString()];
  return isToday ? date.toLocaleTimeString() : date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

/** @param {Outcome} made */
export function timing({ startedAt, endedAt }) {
  if (endedAt === null) return clock(startedAt);
  const seconds = (endedAt - startedAt) / 1000;
  const took = seconds < 1 ? `${endedAt - startedAt} ms` : seconds < 90 ? `${seconds.toFixed(1)} s` : `${number(Math.round(seconds / 60))} min`;
  return `${clock(startedAt)} · ${took}`;
}

/** @param {string} title @param {(Child | Child[])[]} content */
export const section = (title, ...content) => html("section", { "data-key": title }, html("h3", {}, title), ...content);

/** @param {string} text */
export const hint = (text) => html("p.hint", {}, text);

/** @param {string} text */
export const fault = (text) => html("p.fault", { role: "alert" }, text);

/** Those without a value are left out. @param {Record<string, Child | Child[]>} rows */
export function facts(rows) {
  const given = Object.entries(rows).filter(([, value]) => value);
  return html("dl", {}, given.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
}

/** @param {string} key @param {string} text */
export const more = (key, text) => html("button.quiet", { onclick: () => remember(key, "all") }, text);

/** Text as it is, and anything else as coloured JSON. @param {string} key @param {unknown} value */
export function data(key, value) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  if (text.length > LONGEST_TEXT) {
    const rest = !memory.has(key) && more(key, `Show all ${number(text.length)} characters`);
    return html("pre.data", { tabindex: 0 }, rest ? [text.slice(0, LONGEST_TEXT), "\n", rest] : text);
  }
  if (typeof value === "string") return html("pre.data.prose", {}, text);
  const pieces = text.split(/("(?:[^"\\]|\\.)*":?|-?\d[\d.e+-]*|true|false|null)/);
  const coloured = pieces.map((piece, at) => {
    const kind = piece.endsWith(":") ? "name" : piece.startsWith('"') ? "string" : "literal";
    return at % 2 ? html(`span.${kind}`, {}, piece) : piece;
  });
  return html("pre.data", {}, coloured);
}

/**
 * Something that is made, and fetched, only while it is unfolded.
 * @param {string} key @param {Child | Child[]} title @param {() => Promise<Child[]> | Child[]} content
 */
export async function fold(key, title, content, startsOpen = false) {
  if (startsOpen && !memory.has(key)) memory.set(key, "open");
  const open = memory.get(key) === "open";
  /** @param {Event} event */
  const ontoggle = (event) => {
    const now = field(event).hasAttribute("open") ? "open" : "shut";
    if (field(event).isConnected && memory.get(key) !== now) remember(key, now);
  };
  const inside = open ? await content() : [];
  return html("details", { "data-key": key, open, ontoggle }, html("summary", {}, title), inside);
}

/** An item or an instance, with its failure if it has one. @param {InstanceRow} row */
export function instanceRow({ path, key, gist, itemName, error, status, visits }, name = key ?? path) {
  const note = gist ?? [itemName, visits > 1 && plural(visits, "visit")].filter(Boolean).join(" · ");
  const line = html("span.line", {}, html("span.path", {}, name), html("span.gist", {}, note));
  const trouble = error && html(`span.gist.${status === "failed" ? "wrong" : ""}`, {}, status === "failed" ? error : `after a failure: ${error}`);
  return html("a.row", { href: linkTo(path), "data-key": path }, mark(status), html("span.lines", {}, line, trouble));
}

/** The search words and the page of a list. */
export class Listing {
  /** @param {string} key @param {number} limit */
  constructor(key, limit = 50) {
    this.key = key;
    this.query = { find: memory.get(`${key} find`), status: memory.get(`${key} status`), offset: memory.get(`${key} offset`), limit };
  }

  /**
   * A page that has been emptied gives way to the last one that has rows.
   * @template Row @param {View} view @param {string} path @param {Query} [query] @returns {Promise<Page<Row>>}
   */
  async fetch(view, path, query) {
    /** @type {Page<Row>} */
    const page = await view.get([path], { ...query, ...this.query });
    if (page.rows.length || !page.offset) return page;
    this.query.offset = String(this.lastOffset(page.total));
    memory.set(`${this.key} offset`, this.query.offset);
    return this.fetch(view, path, query);
  }

  /** @param {number} all */
  lastOffset(all) {
    return Math.max(0, Math.ceil(all / this.query.limit) - 1) * this.query.limit;
  }

  /** @param {"find" | "status"} name @param {string} value */
  narrow(name, value) {
    memory.delete(`${this.key} offset`);
    remember(`${this.key} ${name}`, value);
  }

  /** @param {string} label */
  search(label) {
    /** @param {Event} event */
    const oninput = (event) => this.narrow("find", field(event).value);
    return html("input", { "data-key": this.key, type: "search", placeholder: label, "aria-label": label, value: this.query.find, oninput });
  }

  /** @param {Page<unknown>} page */
  pager({ offset, rows, total: all }) {
    const { limit } = this.query;
    const last = this.lastOffset(all);
    /** @param {string} text @param {string} label @param {number} to */
    const turn = (text, label, to) =>
      html("button", { "aria-label": label, disabled: to === offset, onclick: () => remember(`${this.key} offset`, String(to)) }, text);
    if (all <= limit && !offset) return null;
    return html("div.pager", {},
      turn("«", "First page", 0), turn("‹", "Previous page", Math.max(0, Math.min(last, offset - limit))),
      html("span", {}, `${rows.length ? `${number(offset + 1)}–${number(offset + rows.length)}` : "None"} of ${number(all)}`),
      turn("›", "Next page", Math.min(last, offset + limit)), turn("»", "Last page", last));
  }
}
