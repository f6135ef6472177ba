// What surrounds the chart and the panel: the list of runs, the heading and the tabs.

/** @import { Runs, View } from "./api.js" */
/** @import { Place } from "./place.js" */
import { field, html } from "./dom.js";
import { isDrawerOpen, setDrawer } from "./drawer.js";
import { tabsOf } from "./panels.js";
import { Listing, badge, bar, clock, hint, icon, mark, plural } from "./parts.js";
import { drafts, go, link } from "./place.js";

/** @param {Runs} list @param {Place} place */
export function runList({ project, runs, charts }, place) {
  const listing = new Listing("runs");
  const { find = "", limit } = listing.query;
  const found = runs.filter(({ runId, caption }) => `${runId} ${caption}`.toLowerCase().includes(find.toLowerCase()));
  const offset = Math.min(Number(listing.query.offset ?? 0), listing.lastOffset(found.length));
  const shown = found.slice(offset, offset + limit);
  const onclick = () => setDrawer(false);
  const rows = shown.map(({ runId, chartId, caption, standing, createdAt, gates }) => html("a.row.entry", {
    "data-key": runId, href: link({ run: runId }, {}), title: `${runId}\n${caption}`, "aria-current": runId === place.run && "page", onclick,
  }, mark(standing), html("span.lines", {},
    html("b", {}, chartId),
    caption && html("span.gist.name", {}, caption),
    html("span.gist", {}, [standing, gates && standing !== "asking" && plural(gates, "question"), clock(createdAt)].filter(Boolean).join(" · ")))));
  const unrun = charts.map((chart) => html("a.row.entry", {
    "data-key": chart, href: link({ chart }, {}), "aria-current": chart === place.chart && "page", onclick,
  }, mark("chart"), html("span.lines", {}, html("b", {}, chart))));
  return [
    html("div.brand", {},
      icon("agent"), html("span.lines", {}, html("b", {}, "wishcraft"), html("span.gist", { title: project }, project.split("/").at(-1))),
      html("button.quiet.close", { "aria-label": "Close the list", onclick }, icon("failed"))),
    ...(unrun.length ? [html("h3", {}, "Charts"), html("div.rows", { "data-key": "charts" }, unrun)] : []),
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

/** @param {View | null} view @param {Runs} list */
export function heading(view, { runs }) {
  const asking = runs.filter(({ runId, standing }) => standing === "asking" && runId !== view?.summary.runId).length;
  const label = asking ? `Runs: ${plural(asking, "other run")} asking` : "Runs";
  const menu = html("button.quiet.menu", { "aria-label": label, title: label, "aria-expanded": String(isDrawerOpen()), onclick: () => setDrawer(true) },
    icon("menu"), asking > 0 && html("span.dot"));
  const theme = html("button.quiet", { "aria-label": "Switch between dark and light", title: "Dark or light", onclick: switchTheme }, icon("theme"));
  if (!view) return [menu, html("h1", {}, "Charts"), html("span.gap"), theme];
  const { meta, standing, caption, progress, branches, branchId } = view.summary;
  /** @param {Event} event */
  const onchange = (event) => go({ branch: field(event).value, item: "" });
  const options = branches.map((branch) => html("option", { selected: branch.branchId === branchId }, branch.branchId));
  return [
    menu, html("hgroup", {}, html("h1", {}, meta.chartId), caption && html("p.gist", { title: caption }, caption)), badge(standing),
    branches.length > 1 && html("select", { "aria-label": "Branch", onchange }, options),
    html("span.gap"),
    view.isRun && !view.canAnswer && html("span.badge.access", {}, "view only"),
    view.isRun && html("span.progress", { role: "progressbar", "aria-label": "Progress", "aria-valuenow": progress.percent },
      bar({ [standing === "failed" ? "failed" : "done"]: progress.percent, waiting: 100 - progress.percent }), `${progress.percent}%`),
    theme,
  ];
}

/** What floats over the chart. @param {View | null} view @param {Place} place */
export function overlay(view, { run, chart, item, tab }) {
  if (!view) return [!run && !chart && html("div.empty", {}, html("h2", {}, "No runs yet"), hint("Start one with /hyperchart run, and it appears here."))];
  const elsewhere = Object.keys(view.summary.asking).filter((branch) => branch !== view.summary.branchId).slice(0, 3);
  return [
    ...elsewhere.map((branch) => html("a.flag", { href: link({ run, branch }, {}), "data-step": "asking" }, icon("asking"), `Branch ${branch} asks`)),
    view.summary.gates > 0 && tab && html("a.flag", { href: link({ tab: "" }), "data-step": "asking" }, icon("asking"), plural(view.summary.gates, "question")),
    item && html("a.flag", { href: link({ item: "" }), "data-step": "running", title: "Show all items" }, html("span.path", {}, item), icon("failed")),
  ];
}

/** @param {View} view @param {Place} place */
export function tabs(view, place) {
  const all = tabsOf(view);
  return all.map(({ name, title }, at) => {
    /** @param {Event} event */
    const onkeydown = (event) => {
      const step = event instanceof KeyboardEvent ? ["ArrowLeft", "", "ArrowRight"].indexOf(event.key) : -1;
      const next = step >= 0 && field(event).parentElement?.children[(at + step - 1 + all.length) % all.length];
      if (!(next instanceof HTMLElement)) return;
      next.focus();
      next.click();
    };
    const isShown = name === place.tab;
    const attributes = { role: "tab", "aria-selected": String(isShown), tabindex: isShown ? 0 : -1, onclick: () => go({ tab: name }), onkeydown };
    return html("button", attributes, title, !name && view.summary.gates > 0 && html("span.dot", { title: "A question is open" }));
  });
}
