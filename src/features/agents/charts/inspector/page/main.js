// Fetches what the address names, and again whenever the server says that something has changed.

/** @import { Drawing, Runs, Summary } from "./api.js" */
/** @import { Place } from "./place.js" */
import { GONE, Refusal, View, address, get } from "./api.js";
import { byId, update } from "./dom.js";
import { applyTheme, heading, overlay, runList, tabs } from "./frame.js";
import { commands, paint } from "./graph.js";
import { tabsOf } from "./panels.js";
import { fault } from "./parts.js";
import { pauseNewQuestions } from "./pause.js";
import { go, here, link, memory } from "./place.js";

/** A resume may have read another chart. @type {{ key: string, drawing: Drawing } | null} */
let chart = null;
/** @type {{ run: string, source: EventSource } | null} */
let stream = null;
/** @type {View | null} */
let shown = null;
let [isBusy, isDue, hasNews, panelKey] = [false, false, false, ""];

/** A browser gives a host six connections, so a tab that is out of sight holds none. @param {string} run */
function listen(run) {
  if (stream?.run === run && stream.source.readyState !== EventSource.CLOSED && !document.hidden) return;
  stream?.source.close();
  stream = document.hidden ? null : { run, source: new EventSource(address(["events"], { run })) };
  stream?.source.addEventListener("message", () => {
    hasNews = true;
    if (!isBusy) void refresh();
  });
  stream?.source.addEventListener("error", () => update(byId("notices"), [fault(GONE)]));
}

/** @param {Place} place @param {boolean} canAnswer */
async function load({ run, chart: name, branch, item }, canAnswer) {
  if (!run) {
    if (chart?.key !== name) chart = { key: name, drawing: await get(["charts", name]) };
    return View.ofChart(chart.drawing);
  }
  /** @type {Summary} */
  const summary = await get(["runs", run], { branch, item });
  const key = `${run} ${summary.status.attemptId}`;
  if (chart?.key !== key) chart = { key, drawing: await get(["runs", run, "chart"], { branch: summary.branchId }) };
  // The server has picked the branch that needs a look, and the page stays with it.
  if (!branch && summary.branches.length > 1 && here().run === run) history.replaceState(null, "", link({ branch: summary.branchId, try: here().try }));
  return new View(summary, chart.drawing, canAnswer);
}

/** @param {View | null} view @param {Place} place @param {Runs} list */
function showRun(view, place, list) {
  shown = view;
  document.body.classList.toggle("vacant", !view);
  document.title = view ? `${view.summary.gates ? "(?) " : ""}${view.summary.meta.chartId} · ${view.summary.standing}${view.summary.caption && ` · ${view.summary.caption}`}` : "Charts · wishcraft";
  update(byId("heading"), heading(view, list));
  update(byId("overlay"), overlay(view, place));
  update(byId("tabs"), view ? tabs(view, place) : []);
  paint(view);
}

async function show() {
  /** @type {Runs} */
  const list = await get(["runs"]);
  if (!here().run && !here().chart && list.runs[0]) history.replaceState(null, "", link({ run: list.runs[0].runId }));
  const place = here();
  listen(place.run);
  update(byId("runs"), runList(list, place));
  const view = !place.run && !place.chart ? null : await load(place, list.canAnswer).catch((error) => {
    if (error instanceof Refusal) showRun(null, place, list);
    throw error;
  });
  showRun(view, place, list);
  const [panel, key] = [byId("panel"), link({ branch: view?.summary.branchId ?? "", try: place.try }, place)];
  if (key !== panelKey && place.try) memory.set(`${view?.key} try ${place.try}`, "open");
  const content = view && (await tabsOf(view).find(({ name }) => name === place.tab)?.show(view, place));
  const hadFocus = panel.contains(document.activeElement);
  update(panel, content ?? []);
  pauseNewQuestions();
  if (key !== panelKey) panel.scrollTop = 0;
  const wanted = key !== panelKey && panel.querySelector("summary:has([aria-current])");
  if (wanted instanceof HTMLElement) {
    wanted.parentElement?.scrollIntoView({ block: "nearest" });
    wanted.focus();
  }
  if (hadFocus && !panel.contains(document.activeElement)) panel.focus({ preventScroll: true });
  panelKey = key;
}

/** One at a time. News alone waits as long as the last one took, which leaves a large run half of the machine. */
async function refresh() {
  isDue = true;
  if (isBusy) return;
  [isBusy, isDue, hasNews] = [true, false, false];
  const started = performance.now();
  try {
    await show();
    update(byId("notices"), []);
  } catch (error) {
    update(byId("notices"), [fault(error instanceof Error ? error.message : String(error))]);
  }
  if (hasNews && !isDue) {
    await new Promise((resolve) => {
      setTimeout(resolve, performance.now() - started);
    });
  }
  isBusy = false;
  if (isDue || hasNews) void refresh();
}

for (const name of ["hashchange", "redraw", "visibilitychange"]) addEventListener(name, refresh);
addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const tab = tabsOf(shown)[Number(event.key) - 1];
  if (tab) go({ tab: tab.name });
  else if (event.key === "Escape") go({ item: "" });
  else commands.get(event.key)?.();
});
applyTheme();
void refresh();
