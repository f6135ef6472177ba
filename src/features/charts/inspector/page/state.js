// The panel of one state.

/** @import { Agent, Counts, Instance, InstanceRow, Page, State, View } from "./api.js" */
/** @import { Place } from "./place.js" */
import { Refusal } from "./api.js";
import { html } from "./dom.js";
import { gateCard } from "./forms.js";
import { Listing, STEPS, badge, bar, data, facts, fold, hint, icon, mark, number, plural, section, total } from "./parts.js";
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

/** @param {InstanceRow} row */
function instanceRow({ path, key, gist, status, visits }) {
  const note = gist ?? (visits > 1 && plural(visits, "visit"));
  return html("a.row", { href: linkTo(path), "data-key": path }, mark(status), html("span.path", {}, key ?? path), html("span.gist", {}, note));
}

/** @param {View} view @param {State} state @param {string} item @param {Counts} counts */
async function items(view, state, item, counts) {
  const listing = new Listing(`${view.key} items ${state.path} ${item}`);
  /** @type {Page<InstanceRow>} */
  const page = await view.get(["instances"], { state: state.path, item, ...listing.query });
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
    page.rows.length ? html("div.rows", {}, page.rows.map(instanceRow)) : hint("No item matches."));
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

/** @param {string} key @param {State} state */
async function definition(key, { definition: written }) {
  const action = written.agent ?? written.script ?? written.user;
  const shapes = Object.entries(action?.artifacts ?? {}).map(([name, { shape }]) => /** @type {const} */ ([`Schema of ${name}`, shape]));
  const parts = [...Object.entries({ "As written": written, "Input schemas": written.input, "Reply schema": action?.reply }), ...shapes];
  const folds = parts.filter(([, value]) => value).map(([title, value]) => fold(`${key} ${title}`, title, () => [data(`${key} ${title} text`, value)]));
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

/** @param {View} view @param {Place} place */
export async function statePanel(view, { state: wanted, item }) {
  const state = view.drawing.chart.states.find(({ path }) => path === wanted);
  if (!state) return [hint("Choose a state in the chart.")];
  const [key, tally, path] = [`${view.key} ${state.path}`, view.tallies.get(state.path), instancePath(view, state, item)];
  const listing = new Listing(`${view.key} visits ${path}`, 10);
  /** @type {Instance | null} */
  const instance = path && tally ? await view.get(["instances", path], listing.query).catch((error) => (error instanceof Refusal ? null : Promise.reject(error))) : null;
  const isItem = /#[^.]*$/.test(path ?? "");
  const counts = (state.kind === "map" ? tally?.items : tally?.instances) ?? {};
  const visits = instance?.visits.rows.map((visit, at) => visitCard(view, visit, at + instance.visits.offset ? null : instance.status)) ?? [];
  const outward = link({ item: /^.*#[^.]*(?=\..*#)/s.exec(item)?.[0] ?? "" });
  return [
    html("header.title", {}, html("span.tile", { title: state.kind }, icon(state.kind)), html("h2.path", {}, path ?? state.path), instance && badge(instance.status)),
    path?.includes("#") && html("a.back", { href: outward }, "← All items"),
    state.definition.description && html("p.about", {}, state.definition.description),
    !tally && hint("The branch has not reached it."),
    instance?.gate && (await gateCard(view, instance.gate)),
    instance && Object.keys(instance.inputs).length > 0 && section("Inputs", data(`${view.key} inputs ${path}`, instance.inputs)),
    isItem && instance && section("Item", data(`${view.key} item ${path}`, instance.item)),
    state.agent && (await cast(key, state.agent)),
    (!path || (state.kind === "map" && !isItem)) && total(counts) > 0 && (await items(view, state, item, counts)),
    path && (isItem || state.kind !== "map") && children(view, state, path),
    instance && instance.visits.total > 0 && section("Visits", listing.pager(instance.visits), await Promise.all(visits)),
    await definition(key, state),
    instance && state.agent && (await steering(view, instance.path, instance.status === "running" || instance.status === "stopped")),
  ];
}
