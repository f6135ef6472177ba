// Fetches what the address names, and again whenever the server says that something has changed.

/** @import { Drawing, Runs, Summary } from "./api.js" */
/** @import { Place } from "./place.js" */
import { Refusal, View, address, get } from "./api.js";
import { byId, update } from "./dom.js";
import { applyTheme, heading, overlay, runList, tabs } from "./frame.js";
import { commands, paint } from "./graph.js";
import { TABS } from "./panels.js";
import { fault } from "./parts.js";
import { go, here, link, memory, remember } from "./place.js";

const GONE = "The inspector has closed. Runs go on without it; open it again for a new link.";

/** A resume may have read another chart. @type {{ key: string, drawing: Drawing } | null} */
let chart = null;
/** @type {{ run: string, source: EventSource } | null} */
let stream = null;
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
async function load({ run, branch, item }, canAnswer) {
  /** @type {Summary} */
  const summary = await get(["runs", run], { branch, item });
  const key = `${run} ${summary.status.attemptId}`;
  if (chart?.key !== key) chart = { key, drawing: await get(["runs", run, "chart"], { branch }) };
  return new View(summary, chart.drawing, canAnswer);
}

/** @param {View | null} view @param {Place} place */
function showRun(view, place) {
  document.body.classList.toggle("vacant", !view);
  document.title = view ? `${view.summary.gates ? "(?) " : ""}${view.summary.meta.chartId} · ${view.summary.state}` : "Charts · wishcraft";
  update(byId("heading"), heading(view));
  update(byId("overlay"), overlay(view, place));
  update(byId("tabs"), view ? tabs(view, place) : []);
  paint(view);
}

async function show() {
  /** @type {Runs} */
  const list = await get(["runs"]);
  if (!here().run && list.runs[0]) history.replaceState(null, "", link({ run: list.runs[0].runId }));
  const place = here();
  listen(place.run);
  document.body.classList.toggle("drawer", Boolean(memory.get("drawer")));
  update(byId("runs"), runList(list, place));
  const view = !place.run ? null : await load(place, list.canAnswer).catch((error) => {
    if (error instanceof Refusal) showRun(null, place);
    throw error;
  });
  showRun(view, place);
  const content = view && (await TABS.find(({ name }) => name === place.tab)?.show(view, place));
  const [panel, key] = [byId("panel"), link({}, place)];
  const hadFocus = panel.contains(document.activeElement);
  update(panel, content ?? []);
  if (key !== panelKey) panel.scrollTop = 0;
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
    const isUnreachable = stream?.source.readyState === EventSource.CONNECTING && !(error instanceof Refusal);
    update(byId("notices"), [fault(isUnreachable ? GONE : error instanceof Error ? error.message : String(error))]);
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
  const tab = TABS[Number(event.key) - 1];
  if (tab) go({ tab: tab.name });
  else if (event.key === "Escape" && memory.get("drawer")) remember("drawer", "");
  else if (event.key === "Escape") go({ item: "" });
  else commands.get(event.key)?.();
});
applyTheme();
void refresh();
