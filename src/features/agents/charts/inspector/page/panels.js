// The tabs beside the chart.

/** @import { ArtifactRow, Branch, Gate, HistoryRow, InstanceRow, KeptAnswer, Page, View } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Place } from "./place.js" */
import { html } from "./dom.js";
import { artifact } from "./files.js";
import { gateCards, keptCard } from "./gates.js";
import { Listing, badge, clock, data, facts, fault, fold, hint, instanceRow, more, number, outcome, plural, section, timing } from "./parts.js";
import { link, linkTo, memory } from "./place.js";
import { statePanel } from "./state.js";
import { unreadMessages } from "./steering.js";

const FIRST_LINES = 2_000;

/** @param {View} view */
async function gates(view) {
  const listing = new Listing(`${view.key} gates`, 5);
  /** @type {Page<Gate>} */
  const page = view.summary.gates ? await listing.fetch(view, "gates") : { total: 0, offset: 0, rows: [] };
  const cards = await gateCards(view, page.rows);
  const title = html("h3", {}, page.total ? plural(page.total, "question") : "No question is open");
  return cards.length > 0 && html("section", { "data-key": "questions" }, title, listing.pager(page), cards);
}

/** @param {View} view */
async function keptAnswers(view) {
  if (!view.summary.keptAnswers || view.summary.state === "running") return null;
  const listing = new Listing(`${view.key} answers`, 5);
  /** @type {Page<KeptAnswer>} */
  const page = await listing.fetch(view, "answers");
  return section("Kept for the resume", listing.pager(page), page.rows.map((kept) => keptCard(view, kept)));
}

/** @param {View} view */
async function failedItems(view) {
  if (!view.summary.failedItems) return null;
  const listing = new Listing(`${view.key} failed`, 5);
  listing.query.status = "failed";
  /** @type {Page<InstanceRow>} */
  const page = await listing.fetch(view, "items");
  return section(`${plural(page.total, "item")} failed`, listing.pager(page), html("div.rows", {}, page.rows.map((row) => instanceRow(row, row.path))));
}

/** @param {View} view */
function chartPanel({ drawing: { chart } }) {
  const args = Object.entries(chart.args).map(([name, { description, default: value }]) => [name, [
    description && `${description} · `, value === undefined || value === null ? html("small", {}, "no default") : html("code", {}, JSON.stringify(value)),
  ]]);
  return [
    chart.faults && section("It cannot run", fault(chart.faults)),
    ...(chart.notes ?? []).map(hint),
    section("Chart",
      chart.description && html("p.about", {}, chart.description),
      facts({ States: number(chart.states.length), File: html("code", {}, chart.path), "To run it": html("code", {}, `/hyperchart run ${chart.id}`) })),
    args.length > 0 && section("Arguments", facts(Object.fromEntries(args))),
  ];
}

/** @param {View} view */
async function runPanel(view) {
  if (!view.isRun) return chartPanel(view);
  const { runId, branchId, error, failedAt, asking, meta, status, workspace, findings, progress } = view.summary;
  /** @type {Branch[]} */
  const branches = view.summary.branches.length > 1 ? await view.get(["branches"]) : view.summary.branches;
  /** @param {Branch} branch */
  const row = (branch) => html("a.row", { href: link({ branch: branch.branchId, item: "" }), "aria-current": branch.branchId === branchId && "true" },
    html("span.path", {}, branch.branchId),
    html("span.gist", {}, [branch.sourceBranchId && `from ${branch.sourceBranchId}`, `record ${branch.headSeqId ?? 0}`, branch.reason].filter(Boolean).join(" · ")),
    badge(branch.state === "running" && Object.hasOwn(asking, branch.branchId) ? "asking" : (branch.state ?? view.summary.standing)));
  const warnings = findings.map(({ seqId, state, cause }) => `Record ${seqId}, state ${state}: ${cause}`);
  /** @param {string} path */
  const code = (path) => html("code", {}, path);
  return [
    error && fault(error),
    failedAt && html("a.back", { href: linkTo(failedAt) }, `Open ${failedAt} →`),
    ...(await Promise.all([gates(view), keptAnswers(view), failedItems(view)])),
    await unreadMessages(view),
    warnings.length > 0 && section("What no longer fits the chart", warnings.map(fault)),
    section("Run",
      view.drawing.chart.description && html("p.about", {}, view.drawing.chart.description),
      facts({
        Id: code(runId),
        Started: clock(meta.createdAt),
        Progress: `${plural(progress.done, "step")} done${progress.remaining && view.summary.state !== "failed" ? `, at least ${number(progress.remaining)} to go` : ""}`,
        Project: code(meta.workDir),
        Workspace: code(workspace),
        Records: code(status.runDir),
      })),
    Object.keys(meta.args).length > 0 && section("Arguments", data(`${view.key} args`, meta.args)),
    section("Branches", html("div.rows", {}, branches.map(row))),
  ];
}

/** @param {View} view @param {Place} place */
async function historyPanel(view, { item }) {
  const listing = new Listing(`${view.key} history ${item}`);
  /** @type {Page<HistoryRow>} */
  const page = await listing.fetch(view, "history", { item });
  const rows = page.rows.map((row) => html("a.row.entry", { href: linkTo(row.path, row.seqId), "data-key": row.seqId },
    html("small.record", { title: "Its record" }, row.seqId),
    html("span.lines", {},
      html("span.line", {}, html("span.path", {}, row.path), row.itemName && html("span.gist.name", {}, row.itemName)),
      html("span.gist", {}, [timing(row), row.visit > 1 && `visit ${row.visit}`].filter(Boolean).join(" · ")),
      row.gist && html("span.gist.wrong", {}, row.gist)),
    outcome(row, row.status)));
  return [listing.search("Find a state, item, event or error"), listing.pager(page), rows.length ? html("div.rows", {}, rows) : hint("There are no steps to show.")];
}

/** @param {View} view @param {Place} place */
async function artifactsPanel(view, { item }) {
  const listing = new Listing(`${view.key} artifacts ${item}`);
  /** @type {Page<ArtifactRow>} */
  const page = await listing.fetch(view, "artifacts", { item });
  const files = await Promise.all(page.rows.map((pin) => artifact(view, pin, String(pin.seqId))));
  return [listing.search("Find an artifact"), listing.pager(page), files.length ? html("div.files", {}, files) : hint("There are no artifacts to show.")];
}

/** @param {View} view */
async function sourcePanel(view) {
  const key = `${view.key} source`;
  /** @type {{ path: string, text: string | null }} */
  const { path, text } = await view.get(["source"]);
  const lines = text?.trimEnd().split(/\r?\n/) ?? [];
  const shown = memory.has(key) ? lines : lines.slice(0, FIRST_LINES);
  return [
    html("p.hint.path", {}, path),
    text === null ? hint("The file is gone.") : html("pre.data.source", { tabindex: 0 }, shown.map((line) => html("span", {}, line, "\n"))),
    shown.length < lines.length && more(key, `Show all ${number(lines.length)} lines`),
    hint("This is the file as it is now."),
    view.isRun && await fold(`${key} read`, "As the run read it", () => [
      data(`${key} read text`, Object.fromEntries(view.drawing.chart.states.map((state) => [state.path, state.definition]))),
    ]),
  ];
}

/** @type {{ name: string, title: string, show: (view: View, place: Place) => Promise<Child[]> }[]} */
const TABS = [
  { name: "", title: "Run", show: runPanel },
  { name: "state", title: "State", show: statePanel },
  { name: "history", title: "History", show: historyPanel },
  { name: "artifacts", title: "Artifacts", show: artifactsPanel },
  { name: "source", title: "Source", show: sourcePanel },
];

/** A chart by itself has no history and no artifacts. @param {View | null} view */
export function tabsOf(view) {
  if (view?.isRun !== false) return TABS;
  return TABS.filter(({ name }) => name !== "history" && name !== "artifacts").map((tab) => ({ ...tab, title: tab.name ? tab.title : "Chart" }));
}
