// The panel of one state.

/** @import { Agent, Counts, Instance, InstanceRow, Page, State, View } from "./api.js" */
/** @import { Place } from "./place.js" */
import { Refusal } from "./api.js";
import { html } from "./dom.js";
import { gateCards, keptCard } from "./gates.js";
import { Listing, STEPS, badge, bar, data, facts, fault, fold, hint, icon, instanceRow, mark, number, section, total } from "./parts.js";
import { link, linkTo } from "./place.js";
import { steering } from "./steering.js";
import { visitCard } from "./visits.js";

/** The path of a state's one instance within `item`, or nothing if it is in a map whose item is not chosen. @param {View} view @param {State} state @param {string} item */
function instancePath(view, state, item) {
  const [names, chosen] = [state.path.split("."), item.split(".")];
  const maps = new Set(view.drawing.chart.states.filter(({ kind }) => kind === "map").map(({ path }) => path));
  let isOnItem = true;
  const parts = names.map((name, at) => {
    isOnItem &&= chosen[at]?.split("#")[0] === name;
    if (isOnItem) return chosen[at];
    return at < names.length - 1 && maps.has(names.slice(0, at + 1).join(".")) ? undefined : name;
  });
  return parts.includes(undefined) ? null : parts.join(".");
}

/** @param {View} view @param {State} state @param {string} item @param {Counts} counts */
async function items(view, state, item, counts) {
  const listing = new Listing(`${view.key} items ${state.path} ${item}`);
  /** @type {Page<InstanceRow>} */
  const page = await listing.fetch(view, "instances", { state: state.path, item });
  /** @param {string} step @param {number} count */
  const chip = (step, count) => html("button.chip", {
    "data-key": step || "all", "data-step": step, "aria-pressed": String((listing.query.status ?? "") === step), onclick: () => listing.narrow("status", step),
  }, step || "all", html("b", {}, number(count)));
  const steps = STEPS.filter((step) => counts[step] || listing.query.status === step);
  return section("Items",
    bar(counts),
    html("div.chips", {}, chip("", total(counts)), steps.map((step) => chip(step, counts[step] ?? 0))),
    total(counts) > 10 && listing.search("Find an item"),
    listing.pager(page),
    page.rows.length ? html("div.rows", {}, page.rows.map((row) => instanceRow(row))) : hint("No item matches."));
}

/** @param {string} key @param {Agent} agent */
async function cast(key, { name, description, file, role, toolset, model, thinking, tools, systemPrompt }) {
  /** @param {string | null} alias */
  const through = (alias) => alias && html("span.alias", {}, `${alias} → `);
  const allowed = tools.allowed?.length ? tools.allowed.map((tool) => html("code.tag", {}, tool)) : [tools.allowed ? "none" : "pi's usual"];
  return section("Agent",
    facts({
      Name: [html("b", {}, name), description && ` · ${description}`],
      Model: [through(role), model ? html("code", {}, model) : "pi's default"],
      Thinking: thinking,
      Tools: [through(toolset), ...allowed],
      Denied: tools.denied.join(", "),
    }),
    await fold(`${key} system`, "System prompt", () => [html("p.hint.path", {}, file), data(`${key} system text`, systemPrompt)]));
}

/** @param {string} key @param {State} state @param {boolean} startsOpen */
async function definition(key, { definition: written }, startsOpen) {
  const action = written.agent ?? written.script ?? written.user;
  const shapes = Object.entries(action?.artifacts ?? {}).map(([name, { shape }]) => /** @type {const} */ ([`Schema of ${name}`, shape]));
  const parts = [...Object.entries({ "As written": written, "Input schemas": written.input, "Reply schema": action?.reply }), ...shapes];
  const folds = parts.filter(([, value]) => value)
    .map(([title, value], at) => fold(`${key} ${title}`, title, () => [data(`${key} ${title} text`, value)], startsOpen && !at));
  return section("Definition", await Promise.all(folds));
}

/** @param {View} view @param {State} state @param {string} path */
function children(view, state, path) {
  const inside = view.drawing.chart.states.filter(({ parent }) => parent === state.path).slice(0, 200);
  const rows = inside.map((child) => {
    const step = STEPS.find((each) => view.tallies.get(child.path)?.instances[each]);
    const sign = step ? mark(step) : html("span.mark");
    return html("a.row", { href: linkTo(`${path}.${child.name}`) }, sign, html("span.path", {}, child.name), html("span.gist", {}, child.kind));
  });
  return rows.length > 0 && section("States", html("div.rows", {}, rows));
}

/** The items that the same path stood for before its map came round. @param {Instance} instance */
function rounds({ path, earlier }) {
  const rows = earlier.map(({ round, itemName, status, seqId }) =>
    html("a.row", { href: linkTo(path, seqId) }, mark(status), html("span.path", {}, `Round ${round}`), html("span.gist", {}, itemName)));
  return rows.length > 0 && section("Earlier rounds", html("div.rows", {}, rows));
}

/** @param {View} view @param {Place} place */
export async function statePanel(view, { state: wanted, item, try: seqId }) {
  const state = view.drawing.chart.states.find(({ path }) => path === wanted);
  if (!state) return [hint("Choose a state in the chart.")];
  const [key, tally, path] = [`${view.key} ${state.path}`, view.tallies.get(state.path), instancePath(view, state, item)];
  const listing = new Listing(`${view.key} visits ${path} ${seqId}`, 10);
  /** @type {Instance | null} */
  const instance = path && (tally || seqId)
    ? await view.get(["instances", path], { ...listing.query, try: seqId }).catch((error) => (error instanceof Refusal ? null : Promise.reject(error)))
    : null;
  const isItem = /#[^.]*$/.test(path ?? "");
  const counts = (state.kind === "map" ? tally?.items : tally?.instances) ?? {};
  const visits = instance?.visits.rows.map((visit, at) => visitCard(view, visit, at + instance.visits.offset ? null : instance.status)) ?? [];
  const isExplained = instance?.visits.rows[0]?.tries.at(-1)?.error;
  const outward = link({ item: /^.*#[^.]*(?=\..*#)/s.exec(item)?.[0] ?? "" });
  return [
    html("header.title", {}, html("span.tile", { title: state.kind }, icon(state.kind)), html("h2.path", {}, path ?? state.path), instance && badge(instance.status)),
    path?.includes("#") && html("p.trail", {}, html("a.back", { href: outward }, "← All items"), html("b", {}, instance?.itemName)),
    instance?.isEarlier && html("p.notice", {}, `This is from round ${instance.visits.rows[0]?.round} of the map, which has come round again since.`),
    instance?.error && !isExplained && fault(instance.error),
    state.definition.description && html("p.about", {}, state.definition.description),
    view.isRun && !instance && (path || !tally) && hint("The branch has not reached it."),
    ...(path && state.kind === "user" ? await gateCards(view, instance?.gate ? [instance.gate] : [], path) : []),
    instance?.keptAnswer && !instance.keptAnswer.isLive && keptCard(view, instance.keptAnswer),
    instance && Object.keys(instance.inputs).length > 0 && section("Inputs", data(`${view.key} inputs ${path}`, instance.inputs)),
    isItem && instance && section("Item", data(`${view.key} item ${path}`, instance.item)),
    state.agent && (await cast(key, state.agent)),
    (!path || (state.kind === "map" && !isItem)) && total(counts) > 0 && (await items(view, state, item, counts)),
    path && (isItem || state.kind !== "map") && children(view, state, path),
    instance && instance.visits.total > 0 && section("Visits", listing.pager(instance.visits), await Promise.all(visits)),
    instance && rounds(instance),
    await definition(key, state, !view.isRun),
    instance && !instance.isEarlier && state.agent && (await steering(view, instance.path, instance.status === "running" || instance.status === "stopped")),
  ];
}
