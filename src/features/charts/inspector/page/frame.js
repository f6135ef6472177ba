// What surrounds the chart and the panel: the list of runs, the heading and the tabs.

/** @import { Runs, View } from "./api.js" */
/** @import { Place } from "./place.js" */
import { field, html } from "./dom.js";
import { TABS } from "./panels.js";
import { Listing, badge, bar, clock, hint, icon, mark, plural } from "./parts.js";
import { drafts, go, link, memory, remember } from "./place.js";

/** @param {Runs} list @param {Place} place */
export function runList({ project, runs }, place) {
  const listing = new Listing("runs");
  const { find = "", limit } = listing.query;
  const [found, offset] = [runs.filter(({ runId }) => runId.toLowerCase().includes(find.toLowerCase())), Number(listing.query.offset ?? 0)];
  const shown = found.slice(offset, offset + limit);
  const rows = shown.map(({ runId, chartId, state, createdAt, gates }) => html("a.row.entry", {
    "data-key": runId, href: link({ run: runId }, {}), title: runId, "aria-current": runId === place.run && "page", onclick: () => remember("drawer", ""),
  }, mark(gates ? "asking" : state), html("span.lines", {}, html("b", {}, chartId), html("span.gist", {}, `${gates ? "asking" : state} · ${clock(createdAt)}`))));
  return [
    html("div.brand", {}, icon("agent"), html("span.lines", {}, html("b", {}, "wishcraft"), html("span.gist", { title: project }, project.split("/").at(-1)))),
    html("h3", {}, "Runs"),
    runs.length > 10 && listing.search("Find a run"),
    rows.length ? html("div.rows", {}, rows) : hint("There are none."),
    listing.pager({ offset, rows: shown, total: found.length }),
  ];
}

/** The system's scheme applies until the user picks one. */
export function applyTheme() {
  document.documentElement.dataset.theme = drafts.get("theme") ?? "";
}

function switchTheme() {
  const isDark = drafts.get("theme") ? drafts.get("theme") === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  drafts.set("theme", isDark ? "light" : "dark");
  applyTheme();
}

/** @param {View | null} view */
export function heading(view) {
  const isOpen = Boolean(memory.get("drawer"));
  const menu = html("button.quiet.menu", { "aria-label": "Runs", "aria-expanded": String(isOpen), onclick: () => remember("drawer", isOpen ? "" : "open") }, icon("menu"));
  const theme = html("button.quiet", { "aria-label": "Switch between dark and light", title: "Dark or light", onclick: switchTheme }, icon("theme"));
  if (!view) return [menu, html("h1", {}, "Charts"), html("span.gap"), theme];
  const { meta, state, progress, branches, branchId } = view.summary;
  /** @param {Event} event */
  const onchange = (event) => go({ branch: field(event).value, item: "" });
  const options = branches.map((branch) => html("option", { selected: branch.branchId === branchId }, branch.branchId));
  return [
    menu, html("h1", {}, meta.chartId), badge(state),
    branches.length > 1 && html("select", { "aria-label": "Branch", onchange }, options),
    html("span.gap"),
    !view.canAnswer && html("span.badge", {}, "view only"),
    html("span.progress", { role: "progressbar", "aria-label": "Progress", "aria-valuenow": progress.percent },
      bar({ done: progress.percent, waiting: 100 - progress.percent }), `${progress.percent}%`),
    theme,
  ];
}

/** What floats over the chart. @param {View | null} view @param {Place} place */
export function overlay(view, { run, item, tab }) {
  if (!view) return [!run && html("div.empty", {}, html("h2", {}, "No runs yet"), hint("Start one with /hyperchart run, and it appears here."))];
  return [
    view.summary.gates > 0 && tab && html("a.flag", { href: link({ tab: "" }), "data-step": "asking" }, icon("asking"), plural(view.summary.gates, "question")),
    item && html("a.flag", { href: link({ item: "" }), "data-step": "running", title: "Show all items" }, html("span.path", {}, item), icon("failed")),
  ];
}

/** @param {View} view @param {Place} place */
export function tabs(view, place) {
  return TABS.map(({ name, title }, at) => {
    /** @param {Event} event */
    const onkeydown = (event) => {
      const step = event instanceof KeyboardEvent ? ["ArrowLeft", "", "ArrowRight"].indexOf(event.key) : -1;
      const next = step >= 0 && field(event).parentElement?.children[(at + step - 1 + TABS.length) % TABS.length];
      if (!(next instanceof HTMLElement)) return;
      next.focus();
      next.click();
    };
    const isShown = name === place.tab;
    const attributes = { role: "tab", "aria-selected": String(isShown), tabindex: isShown ? 0 : -1, onclick: () => go({ tab: name }), onkeydown };
    return html("button", attributes, title, !name && view.summary.gates > 0 && html("span.dot", { title: "A question is open" }));
  });
}
