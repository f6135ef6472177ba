// Answering a gate.

/** @import { Gate, Schema, View } from "./api.js" */
import { post } from "./api.js";
import { field, html } from "./dom.js";
import { chosenEdits, editsQuestion } from "./edits.js";
import { badge, clock, data, fault, fold, hint } from "./parts.js";
import { drafts, linkTo, memory, remember } from "./place.js";

export const LOOK_ONLY = "This link can only look. To answer or steer, open the inspector with /hyperchart view or wishcraft ctl chart view.";

/** @param {Schema} schema */
const choices = (schema) => schema.enum ?? (schema.type === "boolean" ? [true, false] : null);

/** @param {Schema} schema */
const isText = (schema) => schema.type === "string" && !schema.enum;

/** What a field holds: its draft, or else its default. @param {string} key @param {Schema} schema */
function typed(key, schema) {
  return drafts.get(key) ?? (schema.default === undefined ? "" : isText(schema) ? String(schema.default) : JSON.stringify(schema.default));
}

/** @param {string} key @param {string} name @param {Schema} schema @param {boolean} isRequired */
function input(key, name, schema, isRequired) {
  const [text, options] = [typed(key, schema), choices(schema)];
  /** @param {Event} event */
  const oninput = (event) => drafts.set(key, field(event).value);
  /** @param {unknown} value */
  const option = (value) =>
    html("option", { value: JSON.stringify(value), selected: JSON.stringify(value) === text }, typeof value === "string" ? value : JSON.stringify(value));
  const isNumber = schema.type === "number" || schema.type === "integer";
  const control = options
    ? html("select", { oninput }, html("option"), options.map(option))
    : isNumber
      ? html("input", { oninput, inputmode: "decimal", value: text })
      : html(`textarea.${isText(schema) ? "" : "code"}`, { oninput, rows: 2, placeholder: !isText(schema) && "JSON" }, text);
  const about = [isRequired && "required", schema.description].filter(Boolean).join(" · ");
  return html("label", { "data-key": key }, html("span", {}, schema.title ?? name, html("small", {}, about)), control);
}

/** A field's value as JSON, with its numbers as they were typed, or nothing if it is left out. @param {string} key @param {string} name @param {Schema} schema @param {boolean} isRequired */
function valueOf(key, name, schema, isRequired) {
  const text = typed(key, schema);
  if (isText(schema)) return text || isRequired || schema.default ? JSON.stringify(text) : "";
  try {
    if (text.trim()) JSON.parse(text);
  } catch {
    throw new Error(`${name} is not ${schema.type === "number" || schema.type === "integer" ? "a number" : "JSON"}`);
  }
  return text.trim();
}

/** @param {string} key @param {() => Promise<unknown>} send @param {string} success */
export async function attempt(key, send, success) {
  if (memory.get(`${key} note`) === "Sending…") return;
  memory.delete(`${key} fault`);
  remember(`${key} note`, "Sending…");
  try {
    await send();
  } catch (error) {
    memory.set(`${key} fault`, error instanceof Error ? error.message : String(error));
  }
  remember(`${key} note`, memory.has(`${key} fault`) ? "" : success);
}

/** @param {string} key */
export function report(key) {
  const cause = memory.get(`${key} fault`);
  return cause ? fault(cause) : html("p.hint", { role: "status" }, memory.get(`${key} note`));
}

/** @param {View} view @param {Gate} gate */
export async function gateCard(view, gate) {
  const [key, { reply }] = [`${view.key} gate ${gate.seqId}`, gate];
  const hasFields = Boolean(reply?.properties) && !memory.get(`${key} raw`);
  /** @type {[string, string, Schema, boolean][]} */
  const fields = hasFields
    ? Object.entries(reply?.properties ?? {}).map(([name, schema]) => [`${key}.${name}`, name, schema, Boolean(reply?.required?.includes(name))])
    : reply ? [[`${key} output`, "Output", reply, true]] : [];
  /** @param {string} event */
  const send = async (event) => {
    const given = fields.flatMap((each) => (valueOf(...each) ? [{ name: each[1], json: valueOf(...each) }] : []));
    const output = hasFields ? `{${given.map(({ name, json }) => `${JSON.stringify(name)}:${json}`).join()}}` : given[0]?.json;
    const identity = JSON.stringify({ branchId: gate.branchId, seqId: gate.seqId, event, edits: await chosenEdits(view, gate, key) });
    return post(["runs", gate.runId, "respond"], output ? `${identity.slice(0, -1)},"output":${output}}` : identity);
  };
  /** @param {string} event */
  const button = (event) => {
    // The second half of a double click would land on the next gate.
    /** @param {Event} click */
    const onclick = (click) => (click instanceof UIEvent && click.detail > 1) || attempt(key, () => send(event), "Answered.");
    return html(`button.${event === gate.options[0] ? "primary" : ""}`, { onclick, disabled: !view.canAnswer }, event);
  };
  const switcher = html("button.quiet", { onclick: () => remember(`${key} raw`, hasFields ? "raw" : "") }, hasFields ? "Write JSON" : "Use the form");
  return html("article.gate", { "data-key": key },
    html("header", {}, badge("asking"), html("a.path", { href: linkTo(gate.state) }, gate.state), html("small", {}, `gate ${gate.seqId}`)),
    html("p.prompt", {}, gate.prompt),
    gate.rejection && fault(`The last answer was rejected: ${gate.rejection}`),
    view.canAnswer && fields.map((each) => input(...each)),
    editsQuestion(key),
    html("div.actions", {}, gate.options.map(button), view.canAnswer && reply?.properties && switcher),
    report(key),
    !view.canAnswer && hint(LOOK_ONLY),
    gate.deadline !== null && hint(`It closes at ${clock(gate.deadline)}.`),
    !gate.isLive && hint("The branch is not running. An answer is kept until it is resumed."),
    reply && (await fold(`${key} schema`, "Schema", () => [data(`${key} schema text`, reply)])));
}
