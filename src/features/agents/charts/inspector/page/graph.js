// The chart as a picture. It is drawn once, and then only what has changed is painted again.

/** @import { Counts, Drawing, Frame, Link, Point, State, Tally, Transition, View } from "./api.js" */
import * as camera from "./camera.js";
import { byId, svg, update } from "./dom.js";
import { STEPS, number, outline, shares, total } from "./parts.js";
import { go, here, stateOf } from "./place.js";

/** @typedef {{ state: State, frame: Frame, element: SVGElement, painted: string, step: string }} Box */

const NOWHERE = { x: 0, y: 0, width: 0, height: 0 };
const HEADING = 38;
const ARROWS = new Map([["ArrowLeft", [-1, 0]], ["ArrowRight", [1, 0]], ["ArrowUp", [0, -1]], ["ArrowDown", [0, 1]]]);

/** @type {Drawing | null} */
let drawn = null;
/** @type {Map<string, Box>} */
const boxes = new Map();
/** @type {{ link: Link, element: SVGElement }[]} */
let lines = [];
let [selected, failedAt] = ["", ""];
/** @type {Box | undefined} */
let followed;

/** @param {State} state */
const holdsStates = (state) => ["compound", "region", "parallel", "map"].includes(state.kind);

/** @param {Transition | undefined} way */
const isTrouble = (way) => way?.event === "FAILED" || way?.kind === "deadline";

/** @param {string} text @param {number} columns */
function clip(text, columns) {
  const letters = [...text.slice(0, 400).replace(/\s+/g, " ")];
  return letters.length > columns ? `${letters.slice(0, Math.max(0, columns - 1)).join("")}…` : letters.join("");
}

/** @param {State} state */
function subtitle({ agent, definition: { script, user, description } }) {
  if (agent) return [agent.name, agent.model?.split("/").at(-1) ?? agent.role].filter(Boolean).join(" · ");
  return description ?? (script ? [script.command, ...(script.args ?? [])].join(" ") : (user?.prompt ?? "").replace(/\$\{\{.*?\}\}/g, "…"));
}

/** @param {string} name @param {number} x @param {number} y @param {string} role */
const glyph = (name, x, y, role) => svg(`g.${role}`, { transform: `translate(${x} ${y})` }, svg("path", { d: outline(name) }));

/** @param {Counts} counts */
const fraction = (counts) => `${number(counts.done ?? 0)}/${number(total(counts))}`;

/** The key of the item of a map that the page is narrowed to, as `#2`. @param {State} state @param {string} item */
function chosenKey({ path }, item) {
  const start = item.split(".").slice(0, path.split(".").length).join(".");
  return stateOf(start) === path ? (/#[^.]*$/.exec(start)?.[0] ?? "") : "";
}

/** @param {Box} box @param {Tally | undefined} tally @param {string} key */
function face({ state, frame: { width, height }, step }, tally, key) {
  const body = svg("rect.body", { width, height, rx: state.kind === "final" ? 16 : holdsStates(state) ? 14 : 10 });
  const title = svg("title", {}, state.path);
  if (state.kind === "final") {
    const sign = glyph(state.definition.final === "failed" ? "failed" : "final", 11, 8, "kind");
    const reach = svg("rect.reach", { y: -11, width, height: height + 22 });
    return [title, reach, body, sign, svg("text.name", { x: 34, y: 20.5 }, clip(state.name, 32))];
  }
  const counts = (state.kind === "map" ? tally?.items : tally?.instances) ?? {};
  const isMany = total(counts) > (state.kind === "map" ? 0 : 1);
  const count = clip(key, 12) || (isMany ? fraction(counts) : tally && tally.visits > 1 ? `×${number(tally.visits)}` : "");
  const sign = step && glyph(step, width - 28, holdsStates(state) ? 12 : 11, "sign");
  /** @param {number} y */
  const meter = (y) => isMany && svg("g.meter", { transform: `translate(12 ${y})` }, shares(counts, width - 24, 3));
  if (holdsStates(state)) {
    const limit = state.definition.concurrency;
    const name = svg("text.name", { x: 36, y: 24.5 }, clip(state.name, 32), !count && svg("tspan.note", { dx: 8 }, limit ? `map · ${limit} at once` : state.kind));
    return [title, body, glyph(state.kind, 12, 12, "kind"), name, svg(`text.count.${counts.failed && !key ? "wrong" : ""}`, { x: width - 34, y: 24 }, count), sign, meter(HEADING - 2)];
  }
  const columns = Math.floor((width - 62) / 6.4) - (count ? count.length + 1 : 0);
  return [
    title, body, svg("rect.tile", { x: 10, y: 12, width: 30, height: 30, rx: 8 }), glyph(state.kind, 17, 19, "kind"),
    svg("text.name", { x: 50, y: 24 }, clip(state.name, 32)), svg("text.note", { x: 50, y: 40 }, clip(subtitle(state), columns)),
    svg("text.count", { x: width - 12, y: 40 }, count), sign, meter(height - 7),
  ];
}

/** @param {Link} link @param {boolean} isLoop */
function line({ points, label, lines: captions, transitions }, isLoop) {
  const [startX, startY] = points[0] ?? [0, 0];
  const [endX, endY] = points.at(-1) ?? [0, 0];
  const down = Math.sign(endY - startY);
  /** @param {Point} point @param {number} at */
  const bend = ([x, y], at) => {
    const [fromX, fromY] = points[at] ?? [x, y];
    return `C${fromX} ${(fromY + y) / 2} ${x} ${(fromY + y) / 2} ${x} ${y}`;
  };
  // The line stops short, where the arrowhead begins.
  const way = points.slice(1).map(([x, y]) => /** @type {Point} */ ([x, (endY - y) * down < 7 ? endY - 7 * down : y]));
  const reach = (points[1]?.[0] ?? 0) + 8;
  const course = isLoop ? `C${reach} ${startY - 10} ${reach} ${endY + 6} ${endX + 6} ${endY}` : way.map(bend).join("");
  return [
    svg("path.course", { d: `M${startX} ${startY}${course}` }),
    svg("path.stripe", { d: `M${startX} ${startY}${course}` }),
    svg("path.head", { d: isLoop ? `M${endX} ${endY}l8 -4v8z` : `M${endX} ${endY}l-4 ${-8 * down}h8z` }),
    transitions.length ? svg("rect.plate", { ...label, rx: 9 }) : svg("circle.head", { cx: startX, cy: startY - 4, r: 4.5 }),
    ...captions.map((caption, at) => svg("text", { x: label.x + label.width / 2, y: label.y + 13 + 15 * at }, caption)),
  ];
}

/** @param {Drawing | null} drawing */
function draw(drawing) {
  const layers = [svg("g"), svg("g", { "aria-hidden": "true" }), svg("g")];
  const [groups, links, leaves] = layers;
  /** @param {string | null} parent */
  const corner = (parent) => boxes.get(parent ?? "")?.frame ?? NOWHERE;
  boxes.clear();
  drawing?.chart.states.forEach((state, at) => {
    const [own, origin] = [drawing.layout.frames[at] ?? NOWHERE, corner(state.parent)];
    const frame = { ...own, x: origin.x + own.x, y: origin.y + own.y };
    const element = svg(`g.state.${state.kind}.${holdsStates(state) ? "group" : "leaf"}`, {
      transform: `translate(${frame.x} ${frame.y})`, role: "button", tabindex: at ? -1 : 0, "data-state": state.path,
    });
    boxes.set(state.path, { state, frame, element, painted: "", step: "" });
    (holdsStates(state) ? groups : leaves)?.append(element);
  });
  lines = (drawing?.layout.links ?? []).map((link) => {
    const [{ x, y }, ways] = [corner(link.parent), link.transitions.map((at) => drawing?.chart.transitions[at])];
    const element = svg(`g.link.${ways.length > 0 && ways.every(isTrouble) ? "dashed" : ""}`, { transform: `translate(${x} ${y})` }, line(link, ways[0]?.from === link.to));
    links?.append(element);
    return { link, element };
  });
  byId("world").replaceChildren(...layers);
}

const whole = () => ({ ...NOWHERE, width: drawn?.layout.width ?? 1, height: drawn?.layout.height ?? 1 });

/** The state that most needs a look: where the run failed, or else an action that is under way or has failed. */
export function busiest() {
  const leaves = [...boxes.values()].filter((box) => !holdsStates(box.state));
  return boxes.get(failedAt) ?? STEPS.slice(0, -2).map((step) => leaves.find((box) => box.step === step)).find(Boolean);
}

/** @param {View | null} view */
export function paint(view) {
  const isNew = drawn !== (view?.drawing ?? null);
  drawn = view?.drawing ?? null;
  if (isNew) draw(drawn);
  if (!view) return;
  const hasMoved = selected !== here().state;
  [selected, failedAt] = [here().state, stateOf(view.summary.failedAt ?? "")];
  for (const [path, box] of boxes) {
    const [tally, key] = [view.tallies.get(path), box.state.kind === "map" ? chosenKey(box.state, here().item) : ""];
    const wanted = JSON.stringify([tally, key, path === selected]);
    if (wanted === box.painted) continue;
    [box.painted, box.step] = [wanted, STEPS.find((step) => tally?.instances[step]) ?? ""];
    // A map goes on even when every item has failed, but has earned no tick.
    if (box.step === "done" && tally?.items.failed && !tally.items.done) box.step = "failed";
    box.element.setAttribute("data-step", box.step || "unreached");
    box.element.setAttribute("aria-pressed", String(path === selected));
    box.element.setAttribute("aria-label", `${path}, ${box.state.kind}, ${box.step || "not reached"}`);
    update(box.element, face(box, tally, key));
  }
  for (const { link, element } of lines) {
    const ways = link.transitions.map((at) => ({ isTaken: Boolean(view.summary.taken[at]), isBad: isTrouble(view.drawing.chart.transitions[at]) }));
    element.classList.toggle("taken", ways.length ? ways.some(({ isTaken, isBad }) => isTaken && !isBad) : view.tallies.has(link.to));
    element.classList.toggle("trouble", ways.some(({ isTaken, isBad }) => isTaken && isBad));
    element.querySelectorAll("text").forEach((text, at) => text.setAttribute("class", ways[at]?.isTaken ? (ways[at].isBad ? "taken trouble" : "taken") : ""));
  }
  const [chosen, was] = [boxes.get(selected), followed];
  const isReading = chosen && here().tab === "state";
  followed = (isReading ? chosen : busiest()) ?? chosen ?? (isNew ? boxes.values().next().value : followed);
  if (isNew) camera.open(whole(), handle(followed));
  else if (hasMoved && chosen) camera.reveal(handle(chosen));
  else if (followed !== was) camera.follow(whole(), handle(followed));
}

/** The part of a state that stands for it: a group's heading, or all of any other. @param {Box | undefined} box */
function handle(box) {
  return box && holdsStates(box.state) ? { ...box.frame, height: HEADING } : (box?.frame ?? NOWHERE);
}

/** @param {Event} event */
function boxAt({ target }) {
  return boxes.get((target instanceof Element && target.closest(".state")?.getAttribute("data-state")) || "");
}

/** The nearest state in a direction, where straying sideways counts double. @param {Box} from @param {number[]} direction */
function neighbour(from, [across = 0, down = 0]) {
  const start = handle(from);
  let best = { box: from, cost: Infinity };
  for (const box of boxes.values()) {
    const { x, y, width, height } = handle(box);
    const [dx, dy] = [x + width / 2 - start.x - start.width / 2, y + height / 2 - start.y - start.height / 2];
    const ahead = dx * across + dy * down;
    const aside = Math.max(0, across ? Math.abs(dy) - (height + start.height) / 2 : Math.abs(dx) - (width + start.width) / 2);
    const cost = ahead + 2 * aside + 0.1 * Math.abs(across ? dy : dx);
    if (ahead > (across ? start.width / 2 : 8) && cost < best.cost) best = { box, cost };
  }
  return best.box;
}

/** @param {Box | undefined} box */
function focus(box) {
  if (!box) return;
  byId("graph").querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
  box.element.setAttribute("tabindex", "0");
  box.element.focus({ preventScroll: true });
  camera.reveal(handle(box));
}

/** What each key does, wherever no text is being typed. */
export const commands = new Map([
  ["+", () => camera.zoom(1.25)],
  ["=", () => camera.zoom(1.25)],
  ["-", () => camera.zoom(0.8)],
  ["0", () => camera.fit(whole())],
  [".", () => (busiest() ? camera.centre(handle(busiest())) : camera.fit(whole()))],
  ["g", () => focus(boxes.get(selected) ?? busiest() ?? boxes.values().next().value)],
]);

for (const [id, key] of Object.entries({ "zoom-in": "+", "zoom-out": "-", "zoom-fit": "0", "zoom-active": "." })) {
  byId(id).addEventListener("click", () => commands.get(key)?.());
}
byId("graph").addEventListener("click", (event) => {
  const box = boxAt(event);
  if (box) go({ tab: "state", state: box.state.path });
});
byId("graph").addEventListener("keydown", (event) => {
  const [box, direction] = [boxAt(event), ARROWS.get(event.key)];
  if (!box || event.altKey || event.metaKey) return;
  if (direction && event.shiftKey) camera.pan(-80 * (direction[0] ?? 0), -80 * (direction[1] ?? 0));
  else if (direction) focus(neighbour(box, direction));
  else if (event.key === "Enter" || event.key === " ") go({ tab: "state", state: box.state.path });
  else return;
  event.preventDefault();
});
