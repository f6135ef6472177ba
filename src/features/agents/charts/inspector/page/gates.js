// The cards of questions. What is typed into one stays until its own answer is accepted, or it is dismissed.

/** @import { Fate, Gate, KeptAnswer, View } from "./api.js" */
/** @import { Field, Typed } from "./fields.js" */
import { post } from "./api.js";
import { field, html } from "./dom.js";
import { chosenEdits, editsQuestion } from "./edits.js";
import { Form, Misfit, control } from "./fields.js";
import { LOOK_ONLY, attempt, report } from "./forms.js";
import { badge, clock, data, fault, fold, hint } from "./parts.js";
import { drafts, linkTo, memory, redraw } from "./place.js";

/** What the user has made of one visit of a gate. A rejection asks again under a new record, and keeps this. */
class Draft {
  /** @param {string} key @param {Gate} gate */
  constructor(key, gate) {
    this.key = key;
    this.gate = gate;
    /** Its place among the cards, which stays as it was. */
    this.order = gate.seqId;
    /** @type {Typed} */
    this.typed = new Map();
    /** What "Write JSON" holds, while that is in use. @type {string | null} */
    this.json = null;
    /** The record of the question that this was sent to, if it has not been changed since. @type {number | null} */
    this.sent = null;
    this.isSaved = false;
    /** Counts the times that it was filled by other means than typing. */
    this.edition = 0;
  }

  get hasText() {
    return Boolean(this.json?.trim()) || [...this.typed.values()].some((text) => text.trim());
  }

  save() {
    const { gate, order, typed, json, sent } = this;
    this.isSaved = true;
    drafts.set(this.key, JSON.stringify({ gate, order, typed: [...typed], json, sent }));
  }

  discard() {
    known.delete(this.key);
    drafts.delete(this.key);
  }

  /** @param {Typed} typed @param {string | null} json */
  fill(typed, json) {
    [this.typed, this.json, this.edition] = [typed, json, this.edition + 1];
    memory.delete(`${this.report} fault`);
  }

  /** The key of what became of the last press of a button. */
  get report() {
    return `report ${this.key} ${this.gate.seqId}`;
  }
}

let alarm = 0;
/** Those that are saved, and those of the questions that were last on the screen. @type {Map<string, Draft>} */
const known = new Map();
for (const key of drafts.keys("gate ")) {
  const saved = JSON.parse(drafts.get(key) ?? "");
  known.set(key, Object.assign(new Draft(key, saved.gate), saved, { typed: new Map(saved.typed), isSaved: true }));
}

/** @param {View} view @param {Gate} gate */
function draftOf(view, gate) {
  const key = `gate ${view.key} ${gate.state} ${gate.visit}`;
  const draft = known.get(key) ?? new Draft(key, gate);
  const isNew = !known.has(key) || draft.gate.seqId !== gate.seqId;
  known.set(key, Object.assign(draft, { gate }));
  if (isNew && !draft.isSaved && gate.reply && gate.rejectedOutput !== null) {
    const json = JSON.stringify(gate.rejectedOutput, null, 2);
    try {
      draft.fill(new Form(gate.reply).fromJson(json), null);
    } catch {
      draft.fill(new Map(), json);
    }
  }
  return draft;
}

/** @param {Draft} draft @param {Form} form */
function controls(draft, form) {
  /** @param {Field} of @param {string} text @param {(text: string) => unknown} keep */
  const one = (of, text, keep) => control(of, text, (now) => {
    keep(now);
    draft.sent = null;
    draft.save();
  }, { key: `${draft.edition} ${of.name}`, isWrong: memory.has(`${draft.report} fault`) && memory.get(`${draft.report} field`) === of.name });
  if (draft.json !== null) return [one(form.raw, draft.json, (text) => (draft.json = text))];
  return form.fields.map((of) => one(of, Form.text(of, draft.typed), (text) => draft.typed.set(of.name, text)));
}

/** Does what a button is for, and leads to the field that stands in its way. @param {Draft} draft @param {Event} click @param {() => unknown} work */
function press(draft, click, work) {
  const card = field(click).closest("article");
  memory.delete(`${draft.report} field`);
  return attempt(draft.report, async () => {
    try {
      await work();
    } catch (error) {
      if (!(error instanceof Misfit)) throw error;
      memory.set(`${draft.report} field`, error.field);
      const culprit = card?.querySelector(`[data-field="${CSS.escape(error.field || "output")}"]`);
      if (culprit instanceof HTMLElement) culprit.focus();
      throw error;
    }
  }, "");
}

/** @param {View} view @param {Draft} draft @param {Form | null} form @param {string} event */
async function send(view, draft, form, event) {
  const { runId, branchId, seqId } = draft.gate;
  const output = form?.output(draft.typed, draft.json);
  const identity = JSON.stringify({ branchId, seqId, event, edits: await chosenEdits(view, draft.gate, draft.report) });
  draft.sent = seqId;
  draft.save();
  await post(["runs", runId, "respond"], output ? `${identity.slice(0, -1)},"output":${output}}` : identity).catch((error) => {
    draft.sent = null;
    draft.save();
    throw error;
  });
}

/** @param {View} view @param {Gate} gate @param {Node} sign */
function opening(view, { state, seqId, itemName, prompt }, sign) {
  const subject = [itemName, view.summary.caption].filter(Boolean).join(" · ");
  return [
    html("header", {}, sign, html("a.path", { href: linkTo(state) }, state), html("small", {}, `gate ${seqId}`)),
    subject && html("p.subject", { title: subject }, subject),
    html("p.prompt", {}, prompt),
  ];
}

/** @param {View} view @param {Draft} draft */
async function openCard(view, draft) {
  const { key, gate } = draft;
  const form = gate.reply && new Form(gate.reply);
  /** @param {string} event */
  const button = (event) => html(`button.answer.${event === gate.options[0] ? "primary" : ""}`, {
    onclick: (click) => press(draft, click, () => send(view, draft, form, event)), disabled: !view.canAnswer,
  }, event);
  /** @param {Form} of */
  const swap = (of) => {
    if (draft.json === null) draft.fill(draft.typed, of.toJson(draft.typed));
    else draft.fill(of.fromJson(draft.json), null);
    draft.save();
  };
  const switcher = view.canAnswer && form && (draft.json !== null || !form.isBare || form.whole.kind !== "json") &&
    html("button.quiet", { onclick: (click) => press(draft, click, () => swap(form)) }, draft.json === null ? "Write JSON" : "Use the form");
  return html("article.gate", { "data-key": key, "data-question": `${key} ${gate.seqId}` },
    opening(view, gate, badge("asking")),
    gate.rejection !== null && fault(`The last answer was rejected: ${gate.rejection}`),
    view.canAnswer && form ? controls(draft, form) : [],
    editsQuestion(draft.report),
    html("div.actions", {}, gate.options.map(button), switcher),
    report(draft.report),
    !view.canAnswer && hint(LOOK_ONLY),
    gate.deadline !== null && hint(`It closes at ${clock(gate.deadline)}.`),
    !gate.isLive && hint("The branch is not running. An answer is kept until it is resumed."),
    gate.reply && (await fold(`schema ${key}`, "Schema", () => [data(`schema text ${key}`, gate.reply)])));
}

/** @param {Fate} ending @param {boolean} isOurs */
function cause({ fate, event, reason }, isOurs) {
  if (fate === "checking") return isOurs ? "Your answer is being checked." : "An answer from elsewhere is being checked.";
  if (fate === "late") return "Its deadline passed before it was answered.";
  if (fate === "rejected") return `It will not be asked again: ${reason}`;
  return fate === "withdrawn" ? "The run no longer waits for it." : `It was answered elsewhere, with ${event}.`;
}

/**
 * Its fields are the same elements as before, so typing goes on in them.
 * @param {View} view @param {Draft} draft @param {Fate} ending @param {Draft | undefined} next The same state, asking anew.
 */
function closedCard(view, draft, ending, next) {
  const { key, gate, hasText } = draft;
  const [form, isChecking] = [gate.reply && new Form(gate.reply), ending.fate === "checking"];
  const dismiss = () => {
    draft.discard();
    redraw();
  };
  const carry = () => {
    next?.fill(draft.typed, draft.json);
    next?.save();
    dismiss();
  };
  return html(`article.gate.${isChecking ? "checking" : "closed"}`, { "data-key": key, "data-question": `${key} ${ending.fate}` },
    opening(view, gate, isChecking ? badge("validating") : badge("cancelled", "closed")),
    html("p.notice", { role: "alert" }, cause(ending, draft.sent === ending.seqId), hasText && !isChecking && " What you typed is still here."),
    form && (hasText || isChecking) && view.canAnswer ? controls(draft, form) : [],
    !isChecking && html("div.actions", {},
      hasText && next && !next.hasText && html("button.answer", { onclick: carry }, "Use it for the new question"),
      html("button.answer", { onclick: dismiss }, hasText ? "Discard" : "Dismiss")));
}

/**
 * The cards of the `open` gates, and of those that have closed under the user's eyes or hands.
 * @param {View} view @param {Gate[]} open @param {string} [path] Only this instance's.
 */
export async function gateCards(view, open, path) {
  const asked = open.map((gate) => draftOf(view, gate));
  const others = [...known.values()].filter((draft) => draft.key.startsWith(`gate ${view.key} `) && !asked.includes(draft) && (path ?? draft.gate.state) === draft.gate.state);
  /** @type {Fate[]} */
  const endings = await Promise.all(others.map((draft) => view.get(["gates", draft.gate.seqId])));
  /** @type {Map<Draft, Promise<Element> | Element>} */
  const cards = new Map(asked.map((draft) => [draft, openCard(view, draft)]));
  // Of those that were only looked at, the last to close is news enough.
  const latest = others.findLast((draft, at) => !draft.isSaved && !["open", "checking"].includes(endings[at]?.fate ?? ""));
  for (const [at, draft] of others.entries()) {
    const ending = endings[at] ?? { fate: "withdrawn" };
    const isTaken = draft.sent === ending.seqId && ["answered", "kept"].includes(ending.fate);
    // A rejection puts a question at the end of the line, which may be on another page.
    if (ending.gate && draft.sent !== null) cards.set(draft, openCard(view, draftOf(view, ending.gate)));
    else if (isTaken || (!draft.isSaved && draft !== latest && ending.fate !== "checking")) draft.discard();
    else if (!ending.gate) cards.set(draft, closedCard(view, draft, ending, asked.find(({ gate }) => gate.state === draft.gate.state)));
  }
  const [soonest] = open.flatMap(({ deadline }) => (deadline === null ? [] : [deadline])).toSorted((a, b) => a - b);
  clearTimeout(alarm);
  // On a stopped branch nothing is written when a deadline passes.
  if (soonest) alarm = window.setTimeout(redraw, Math.min(2 ** 30, Math.max(250, soonest - Date.now())));
  return Promise.all([...cards].toSorted(([a], [b]) => a.order - b.order).map(([, card]) => card));
}

/** @param {View} view @param {KeptAnswer} kept */
export function keptCard(view, kept) {
  const { runId, branchId, branches } = view.summary;
  return html("article.gate.closed", { "data-key": `kept ${kept.seqId}` },
    opening(view, kept, badge("done", "answered")),
    html("p.notice", {}, "The answer ", html("b", {}, kept.event), " is kept until the run is resumed:"),
    kept.output !== undefined && data(`${view.key} kept ${kept.seqId}`, kept.output),
    html("code.hint", {}, `/hyperchart resume ${runId}${branches.length > 1 ? ` --branch ${branchId}` : ""}`));
}
