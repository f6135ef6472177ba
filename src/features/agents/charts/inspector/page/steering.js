// Messages to an agent: sending one, and getting it back if the agent ends before it has read it.

/** @import { Steer, View } from "./api.js" */
import { post } from "./api.js";
import { field, html } from "./dom.js";
import { LOOK_ONLY, attempt, report } from "./forms.js";
import { badge, hint, section } from "./parts.js";
import { drafts, linkTo, memory } from "./place.js";

/** A message with how far it has come. @param {string} key @param {string} text @param {string} status */
export function message(key, text, status) {
  const sign = status === "read" ? badge("done", "read") : status === "waiting" ? badge("waiting") : badge("failed", "not read");
  return html("div.steered.by-user", { "data-key": key, "data-delivery": status }, html("p.said", {}, text), sign);
}

/** @param {Steer} steer */
const isUnread = ({ status }) => status === "unread" || status === "returned";

/** For the run's panel, since the agent's own may never be opened again. @param {View} view */
export async function unreadMessages(view) {
  /** @type {Steer[]} */
  const all = await view.get(["steering"]);
  const rows = all.filter(isUnread).map(({ id, agent, text, status }) =>
    html("div.captioned", { "data-key": id }, html("a.path", { href: linkTo(agent) }, agent), message(id, text, status)));
  return rows.length > 0 && section("Messages that were not read", rows);
}

/** Puts what this tab sent, and the agent never read, back in its box. @param {View} view @param {string} key */
async function takeBack(view, key) {
  const sent = () => (drafts.get(`${key} sent`) ?? "").split(" ").filter(Boolean);
  if (!sent().length) return;
  /** @type {Steer[]} */
  const all = await view.get(["steering"]);
  const settled = all.filter(({ id, status }) => sent().includes(id) && status !== "waiting");
  if (!settled.length) return;
  drafts.set(`${key} sent`, sent().filter((id) => !settled.some((steer) => steer.id === id)).join(" "));
  const unread = settled.filter(isUnread).map(({ text }) => text);
  if (unread.length) {
    fill(key, [...unread, drafts.get(key)].filter(Boolean).join("\n\n"));
    memory.set(`${key} note`, "The agent ended before it read this.");
  }
}

/** An update of the page leaves a box that has been typed in as it is. @param {string} key @param {string} text */
function fill(key, text) {
  drafts.set(key, text);
  for (const box of document.querySelectorAll("textarea")) {
    if (box.closest(".steer")?.getAttribute("data-key") === key) box.value = text;
  }
}

/** An unsent message stays in sight after its agent has ended. @param {View} view @param {string} path @param {boolean} isOpen */
export async function steering(view, path, isOpen) {
  const key = `${view.key} steer ${path}`;
  await takeBack(view, key);
  if (!isOpen && !drafts.get(key)) return null;
  if (!view.canAnswer) return hint(LOOK_ONLY);
  const send = () => attempt(key, async () => {
    const text = drafts.get(key) ?? "";
    const answer = await post(["runs", view.summary.runId, "steer"], JSON.stringify({ branchId: view.summary.branchId, state: path, message: text }));
    drafts.set(`${key} sent`, `${drafts.get(`${key} sent`) ?? ""} ${JSON.parse(answer).id}`);
    const since = drafts.get(key) ?? "";
    fill(key, since.startsWith(text) ? since.slice(text.length) : since);
    document.querySelector(".transcript")?.scrollIntoView({ block: "nearest" });
  }, "");
  /** @param {Event} event */
  const onkeydown = (event) => {
    if (!(event instanceof KeyboardEvent) || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    void send();
  };
  /** @param {Event} event */
  const oninput = (event) => drafts.set(key, field(event).value);
  const box = html("textarea", { rows: 1, placeholder: "Steer this agent", "aria-label": "Steer this agent", oninput, onkeydown }, drafts.get(key));
  return html("div.steer", { "data-key": key }, box, html("button.primary", { onclick: send }, "Send"), report(key));
}
