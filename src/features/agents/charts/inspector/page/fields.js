// A reply's schema as the fields of a form, and the way between their text and JSON.

/** @import { Schema } from "./api.js" */
import { field, html } from "./dom.js";

/**
 * @typedef {{
 *   name: string, title: string, about: string, kind: "text" | "number" | "choice" | "json", choices: unknown[],
 *   isRequired: boolean, isNullable: boolean, fallback: unknown,
 * }} Field
 * @typedef {Map<string, string>} Typed What the fields hold, by name. One that is not here has its default.
 */

/** What is wrong with the text of a field. */
export class Misfit extends Error {
  /** @param {Field} culprit @param {string} cause */
  constructor(culprit, cause) {
    super(`${culprit.title} ${cause}`);
    this.field = culprit.name;
  }
}

/** With what it refers to put in its place. @param {Schema} schema @param {Schema} root @returns {Schema} */
function resolved(schema, root, hops = 0) {
  if (!schema.$ref?.startsWith("#/") || hops > 8) return schema;
  const names = schema.$ref.split("/").slice(1).map((name) => name.replaceAll("~1", "/").replaceAll("~0", "~"));
  const target = names.reduce((within, name) => Reflect.get(within, name) ?? {}, root);
  return { ...resolved(Object(target), root, hops + 1), ...schema };
}

/** @param {string} name @param {Schema} written @param {boolean} isRequired @param {Schema} root @returns {Field} */
function describe(name, written, isRequired, root) {
  const schema = resolved(written, root);
  const ways = (schema.anyOf ?? schema.oneOf)?.map((way) => resolved(way, root)) ?? [schema.type].flat().map((type) => ({ ...schema, type }));
  const others = ways.filter(({ type }) => type !== "null");
  const listed = others.map((way) => way.enum ?? ("const" in way ? [way.const] : way.type === "boolean" ? [true, false] : null));
  /** @param {unknown[]} types */
  const isAmong = (...types) => others.length > 0 && others.every(({ type }) => types.includes(type));
  const kind = others.length && listed.every(Boolean) ? "choice" : isAmong("string") ? "text" : isAmong("number", "integer") ? "number" : "json";
  const isNullable = others.length < ways.length;
  const about = [isRequired && !isNullable && schema.default !== "" && "required", schema.description].filter(Boolean).join(" · ");
  return { name, title: schema.title ?? name, about, kind, choices: listed.flat(), isRequired, isNullable, fallback: schema.default };
}

/** Numbers keep their digits, where the browser can. @param {string} json @returns {unknown} */
function parse(json) {
  const raw = Reflect.get(JSON, "rawJSON");
  /** @param {string} _ @param {unknown} value @param {{ source?: string }} [context] */
  const exact = (_, value, context) => (typeof value === "number" && raw && context?.source ? raw(context.source) : value);
  return JSON.parse(json, exact);
}

/** @param {Field} of @param {unknown} value */
function spelled({ kind, choices }, value) {
  if (value === undefined || (value === null && kind !== "json" && !(kind === "choice" && choices.includes(null)))) return "";
  return typeof value === "string" && (kind === "text" || kind === "number") ? value : JSON.stringify(value);
}

/** As JSON would have `.5`, `+2`, `5.` or `007`. @param {string} text */
function number(text) {
  const [, sign, whole = "", fraction = "", power = ""] = /^([+−-]?)(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i.exec(text) ?? [];
  const json = `${sign && sign !== "+" ? "-" : ""}${whole.replace(/^0+/, "") || 0}${fraction && `.${fraction}`}${power}`;
  return (whole || fraction) && Number.isFinite(Number(json)) ? json : null;
}

/** @param {Field} of @param {string} text */
function checked(of, text) {
  try {
    JSON.parse(text);
    return text;
  } catch {
    throw new Misfit(of, 'is not JSON. Text and keys go in double quotes, as in {"tags": ["a", "b"]}.');
  }
}

/** A field's value as JSON, or nothing if it is left out. @param {Field} of @param {string} text */
function valueOf(of, text) {
  const { kind, isRequired, isNullable, fallback } = of;
  if (!text.trim()) {
    // What was emptied must not turn back into its default.
    if (isNullable && (isRequired || fallback !== undefined)) return fallback === "" ? '""' : "null";
    if (kind === "text" && (isRequired ? fallback === "" : fallback || text)) return JSON.stringify(text);
    if (isRequired && (kind === "text" || fallback === undefined)) throw new Misfit(of, "is required.");
    return "";
  }
  if (kind === "text") return JSON.stringify(text);
  if (kind !== "number") return checked(of, text.trim());
  const json = number(text.trim());
  if (!json) throw new Misfit(of, "must be a number, such as 2.5.");
  return json;
}

export class Form {
  /** @param {Schema} reply */
  constructor(reply) {
    const { properties = {}, required = [] } = resolved(reply, reply);
    const named = Object.entries(properties).map(([name, schema]) => describe(name, Object(schema), required.includes(name), reply));
    /** Its one field is the value itself, rather than a property. */
    this.isBare = named.length === 0;
    /** @type {Field} */
    this.whole = { ...describe("", Object(reply), true, reply), title: "Output" };
    this.fields = this.isBare ? [this.whole] : named;
    /** What "Write JSON" shows. @type {Field} */
    this.raw = { ...this.whole, name: "json", kind: "json", about: "", fallback: undefined };
  }

  /** @param {Field} of @param {Typed} typed */
  static text(of, typed) {
    return typed.get(of.name) ?? spelled(of, of.fallback);
  }

  /** @param {(of: Field) => string} json */
  #join(json) {
    if (this.isBare) return json(this.whole);
    return `{${this.fields.flatMap((of) => (json(of) ? [`${JSON.stringify(of.name)}:${json(of)}`] : [])).join()}}`;
  }

  /** Throws a `Misfit`. @param {Typed} typed @param {string | null} json What was written in the place of the fields. */
  output(typed, json) {
    return json === null ? this.#join((of) => valueOf(of, Form.text(of, typed))) : valueOf(this.raw, json);
  }

  /** All that the fields hold. What does not fit its field goes along as text. @param {Typed} typed */
  toJson(typed) {
    const json = this.#join((of) => {
      const text = Form.text(of, typed);
      try {
        return valueOf(of, text);
      } catch {
        return text || of.kind === "text" ? JSON.stringify(text) : "null";
      }
    });
    return json && JSON.stringify(parse(json), null, 2);
  }

  /** Throws a `Misfit` if the fields cannot hold all of it. @param {string} json @returns {Typed} */
  fromJson(json) {
    if (!json.trim()) return new Map();
    const value = parse(checked(this.raw, json));
    if (!this.isBare && !json.trim().startsWith("{")) throw new Misfit(this.raw, "must be an object to fit the form.");
    const given = this.isBare ? [/** @type {const} */ (["", value])] : Object.entries(Object(value));
    return new Map(given.map(([name, part]) => {
      const of = this.fields.find((each) => each.name === name);
      const text = of && spelled(of, part);
      const isChoice = of?.kind !== "choice" || !text || of.choices.some((choice) => JSON.stringify(choice) === text);
      if (text === undefined || !isChoice) throw new Misfit(this.raw, `has a value for "${name}" that the form has no place for.`);
      return [name, text];
    }));
  }
}

/** @param {Field} of @param {string} text @param {(text: string) => void} onText @param {{ key: string, isWrong: boolean }} how */
export function control(of, text, onText, { key, isWrong }) {
  /** @param {Event} event */
  const oninput = (event) => onText(field(event).value);
  /** @param {unknown} value */
  const option = (value) =>
    html("option", { value: JSON.stringify(value), selected: JSON.stringify(value) === text }, typeof value === "string" ? value : JSON.stringify(value));
  const shared = { oninput, "data-field": of.name || "output", "aria-invalid": isWrong && "true" };
  const isJson = of.kind === "json";
  const element = of.kind === "choice"
    ? html("select", shared, html("option"), of.choices.map(option))
    : of.kind === "number"
      ? html("input", { ...shared, inputmode: "decimal", value: text })
      : html(`textarea.${isJson ? "code" : ""}`, {
        ...shared, rows: Math.min(10, Math.max(2, text.split("\n").length)), placeholder: isJson && "JSON", spellcheck: isJson && "false", autocapitalize: isJson && "off",
      }, text);
  return html("label", { "data-key": key }, html("span", {}, of.title, html("small", {}, of.about)), element);
}
