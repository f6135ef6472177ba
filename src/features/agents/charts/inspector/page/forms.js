// What answering a gate and steering an agent share.

import { html } from "./dom.js";
import { fault } from "./parts.js";
import { memory, remember } from "./place.js";

export const LOOK_ONLY = "This link can only look. To answer or steer, open the inspector with /hyperchart view or wishcraft ctl chart view.";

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
