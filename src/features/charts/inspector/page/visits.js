// What happened at one instance: its visits, their tries, and each try's transcript and artifacts.

/** @import { Artifact, Said, Step, Transcript, Try, View, Visit } from "./api.js" */
/** @import { Child } from "./dom.js" */
import { request } from "./api.js";
import { html } from "./dom.js";
import { badge, data, facts, fault, fold, hint, more, number, outcome, plural, timing } from "./parts.js";
import { linkTo, memory } from "./place.js";
import { message } from "./steering.js";

const PREVIEW = 256 << 10;
const LATEST_SAID = 150;

/** By SHA-256, so they never go stale. @type {Map<string, string>} */
const previews = new Map();

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${power ? (bytes / 1024 ** power).toFixed(1) : bytes} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {View} view @param {Artifact} pin @param {string} place */
export function artifact(view, pin, place) {
  const key = `${view.key} artifact ${place} ${pin.name} ${pin.hash}`;
  const title = [html("span.path", {}, pin.path), html("small", {}, size(pin.size))];
  return fold(key, title, async () => {
    const text = previews.get(pin.hash) ?? (await (await request(view.address(["artifacts", pin.hash], { limit: PREVIEW }))).text());
    previews.set(pin.hash, text);
    return [
      facts({
        Name: pin.name,
        From: pin.instance && [html("a.path", { href: linkTo(pin.instance) }, pin.instance), `, visit ${pin.visit}`],
        "SHA-256": html("code", {}, pin.hash),
      }),
      text.includes("\0") ? hint("It is not text.") : data(`${key} text`, text),
      pin.size > PREVIEW && hint(`These are its first ${size(PREVIEW)}.`),
      html("a.button", { href: view.address(["artifacts", pin.hash], { download: pin.path }), download: true }, "Download"),
    ];
  });
}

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
  const title = [html("b", {}, `Try ${nth}`), outcome(made, status), html("small", {}, timing(made))];
  return fold(key, title, async () => [
    made.rejection !== null && fault(made.rejection || "Its guard gave no reason."),
    made.error !== null && fault(made.error),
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
  ], status !== null);
}

/** @param {View} view @param {Visit} visit @param {Step | null} status Only the latest visit has one. */
export async function visitCard(view, { number: nth, inputs, tries }, status) {
  const attempts = tries.map((made, at) => attempt(view, made, at + 1, at === tries.length - 1 ? status : null));
  const rejections = tries.filter((made) => made.isAccepted === false).length;
  return html("article.visit", { "data-key": `visit ${nth}` },
    html("header", {}, html("b", {}, `Visit ${nth}`), html("small", {}, rejections > 0 && plural(rejections, "rejection"))),
    Object.keys(inputs).length > 0 && captioned("Inputs", data(`${view.key} inputs ${tries[0]?.seqId}`, inputs)),
    (await Promise.all(attempts)).toReversed());
}
