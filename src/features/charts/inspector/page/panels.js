// The tabs beside the chart.

/** @import { Artifact, Branch, Gate, HistoryRow, Page, View } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Place } from "./place.js" */
import { html } from "./dom.js";
import { gateCard } from "./forms.js";
import { Listing, badge, clock, data, facts, fault, fold, hint, more, number, outcome, plural, section, timing } from "./parts.js";
import { link, linkTo, memory } from "./place.js";
import { statePanel } from "./state.js";
import { unreadMessages } from "./steering.js";
import { artifact } from "./visits.js";

const FIRST_LINES = 2_000;

/** @param {View} view */
async function gates(view) {
  if (!view.summary.gates) return [];
  const listing = new Listing(`${view.key} gates`, 5);
  /** @type {Page<Gate>} */
  const page = await view.get(["gates"], listing.query);
  return [section(plural(page.total, "question"), listing.pager(page), await Promise.all(page.rows.map((gate) => gateCard(view, gate))))];
}

/** @param {View} view */
async function runPanel(view) {
  const { runId, branchId, error, meta, status, workspace, findings, progress } = view.summary;
  /** @type {Branch[]} */
  const branches = view.summary.branches.length > 1 ? await view.get(["branches"]) : view.summary.branches;
  /** @param {Branch} branch */
  const row = (branch) => html("a.row", { href: link({ branch: branch.branchId, item: "" }), "aria-current": branch.branchId === branchId && "true" },
    html("span.path", {}, branch.branchId),
    html("span.gist", {}, [branch.sourceBranchId && `from ${branch.sourceBranchId}`, `record ${branch.headSeqId ?? 0}`, branch.reason].filter(Boolean).join(" · ")),
    badge(branch.state ?? view.summary.state));
  const warnings = findings.map(({ seqId, state, cause }) => `Record ${seqId}, state ${state}: ${cause}`);
  /** @param {string} path */
  const code = (path) => html("code", {}, path);
  return [
    error && fault(error),
    ...(await gates(view)),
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
  const page = await view.get(["history"], { item, ...listing.query });
  const rows = page.rows.map((row) => html("a.row.entry", { href: linkTo(row.path), "data-key": row.seqId },
    html("small.record", { title: "Its record" }, row.seqId),
    html("span.lines", {}, html("span.path", {}, row.path), html("span.gist", {}, [timing(row), row.visit > 1 && `visit ${row.visit}`, row.gist].filter(Boolean).join(" · "))),
    outcome(row, row.status)));
  return [listing.search("Find a state or an event"), listing.pager(page), rows.length ? html("div.rows", {}, rows) : hint("There are no steps to show.")];
}

/** @param {View} view @param {Place} place */
async function artifactsPanel(view, { item }) {
  const listing = new Listing(`${view.key} artifacts ${item}`);
  /** @type {Page<Artifact>} */
  const page = await view.get(["artifacts"], { item, ...listing.query });
  const files = await Promise.all(page.rows.map((pin) => artifact(view, pin, `${pin.instance} ${pin.visit}`)));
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
    await fold(`${key} read`, "As the run read it", () => [
      data(`${key} read text`, Object.fromEntries(view.drawing.chart.states.map((state) => [state.path, state.definition]))),
    ]),
  ];
}

/** @type {{ name: string, title: string, show: (view: View, place: Place) => Promise<Child[]> }[]} */
export const TABS = [
  { name: "", title: "Run", show: runPanel },
  { name: "state", title: "State", show: statePanel },
  { name: "history", title: "History", show: historyPanel },
  { name: "artifacts", title: "Artifacts", show: artifactsPanel },
  { name: "source", title: "Source", show: sourcePanel },
];
