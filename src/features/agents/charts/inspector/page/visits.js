// What happened at one instance: its visits, their tries, and each try's transcript and artifacts.

/** @import { Said, Step, Transcript, Try, View, Visit } from "./api.js" */
/** @import { Child } from "./dom.js" */
import { html } from "./dom.js";
import { artifact, printed } from "./files.js";
import { badge, data, facts, fault, fold, hint, more, number, outcome, plural, timing } from "./parts.js";
import { here, memory } from "./place.js";
import { message } from "./steering.js";

const LATEST_SAID = 150;

/** @param {string} key @param {Said} said */
function utterance(key, { kind, text = "", name, gist, input = "", isError, status = "" }) {
  if (kind === "steering") return message(key, text, status);
  if (kind === "activity") return html("p.activity", { "data-key": key }, badge("running", text));
  if (kind === "call") return fold(key, [html("b", {}, name), html("span.gist", {}, gist)], () => [data(key, input)]);
  if (kind === "result" || kind === "thinking") {
    const label = html(`span.label.${isError ? "wrong" : ""}`, {}, kind === "thinking" ? "thinking" : isError ? "error" : "result");
    return fold(key, [label, html("span.gist", {}, text.slice(0, 200))], () => [data(key, text)]);
  }
  return html(`p.said.by-${kind}`, { "data-key": key }, text);
}

/** @param {View} view @param {number} seqId */
async function transcript(view, seqId) {
  const key = `${view.key} transcript ${seqId}`;
  /** @type {Transcript} */
  const { items, pending, omitted, usage } = await view.get(["transcripts", seqId]);
  const first = memory.has(`${key} all`) ? 0 : Math.max(0, items.length - LATEST_SAID);
  const said = await Promise.all(items.slice(first).map((item, at) => utterance(`${key} ${omitted + first + at}`, item)));
  // Thinking that is still growing is shown, not folded.
  const latest = pending.map((item, at) => utterance(`${key} pending ${at}`, item.kind === "thinking" ? { ...item, kind: "musing" } : item));
  said.push(...(await Promise.all(latest)));
  if (!said.length) return [hint("Nothing has been said yet.")];
  const earlier = first ? more(`${key} all`, `Show ${number(first)} earlier`) : omitted > 0 && hint(`${number(omitted)} earlier entries are in the session file.`);
  return [
    html("div.transcript", { tabindex: 0, role: "log" }, html("div", {}, earlier, said)),
    usage.input + usage.output > 0 && hint(`${number(usage.input)} tokens in, ${number(usage.output)} out`),
  ];
}

/** @param {string} title @param {Child} content */
const captioned = (title, content) => html("div.captioned", { "data-key": title }, html("h4", {}, title), content);

/** @param {View} view @param {Try} made @param {number} nth @param {Step | null} status */
async function attempt(view, made, nth, status) {
  const key = `${view.key} try ${made.seqId}`;
  const isWanted = here().try === String(made.seqId);
  const title = [html("b", { "aria-current": isWanted && "true" }, `Try ${nth}`), outcome(made, status), html("small", {}, timing(made))];
  return fold(key, title, async () => [
    made.rejection !== null && fault(made.rejection || "Its guard gave no reason."),
    made.error !== null && fault(made.error),
    made.streams && html("div.files", {}, await Promise.all(made.streams.map((stream) => printed(view, made.seqId, stream)))),
    facts({
      Record: String(made.seqId),
      Guard: made.isAccepted && badge("done", "accepted"),
      Model: made.launch && [made.launch.model ?? "pi's default", made.launch.thinking].filter(Boolean).join(" · "),
      Tools: made.launch?.tools?.join(", "),
    }),
    made.prompt && status !== "asking" && captioned("Prompt", data(`${key} prompt`, made.prompt)),
    made.output !== null && captioned("Output", data(`${key} output`, made.output)),
    made.artifacts.length > 0 && captioned("Artifacts", html("div.files", {}, await Promise.all(made.artifacts.map((pin) => artifact(view, pin, key))))),
    made.session && (await fold(`${key} transcript`, "Transcript", () => transcript(view, made.seqId), status !== null)),
  ], here().try ? isWanted : status !== null);
}

/** @param {View} view @param {Visit} visit @param {Step | null} status Only the latest visit has one. */
export async function visitCard(view, { number: nth, round, inputs, tries }, status) {
  const attempts = tries.map((made, at) => attempt(view, made, at + 1, at === tries.length - 1 ? status : null));
  const rejections = tries.filter((made) => made.isAccepted === false).length;
  const notes = [round && (round > 1 || !status) && `round ${round}`, rejections > 0 && plural(rejections, "rejection")];
  return html("article.visit", { "data-key": `visit ${nth}` },
    html("header", {}, html("b", {}, `Visit ${nth}`), html("small", {}, notes.filter(Boolean).join(" · "))),
    Object.keys(inputs).length > 0 && captioned("Inputs", data(`${view.key} inputs ${tries[0]?.seqId}`, inputs)),
    (await Promise.all(attempts)).toReversed());
}
