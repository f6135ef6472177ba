// Asking whether later states get the artifacts that were edited while a gate was open.

/** @import { Gate, View } from "./api.js" */
import { field, html } from "./dom.js";
import { memory } from "./place.js";

/** The user's choice, for an answer that is about to be sent. It throws if they have yet to make one. @param {View} view @param {Gate} gate @param {string} key */
export async function chosenEdits(view, gate, key) {
  /** @type {string[]} */
  const paths = await view.get(["edits", gate.seqId]);
  if (memory.get(`${key} edited`) !== paths.join(", ")) memory.delete(`${key} edits`);
  memory.set(`${key} edited`, paths.join(", "));
  const choice = memory.get(`${key} edits`) || undefined;
  if (paths.length && !choice) throw new Error("Say whether later states get your edits, and answer again.");
  return choice;
}

/** @param {string} key */
export function editsQuestion(key) {
  const paths = memory.get(`${key} edited`);
  /** @param {Event} event */
  const oninput = (event) => memory.set(`${key} edits`, field(event).value);
  /** @param {string} value @param {string} text */
  const option = (value, text) => html("option", { value, selected: memory.get(`${key} edits`) === value }, text);
  return paths && html("label", { "data-key": `${key} edits` }, html("span", {}, `Should later states get your edits to ${paths}?`),
    html("select", { oninput }, html("option"), option("use", "Yes, use my edits"), option("ignore", "No, set them aside")));
}
