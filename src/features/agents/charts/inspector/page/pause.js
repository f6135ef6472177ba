// A question that has just come, moved or closed takes no answer for a moment: the click was meant for another.

import { byId } from "./dom.js";

/** As in the terminal. */
const PAUSE = 700;

/** When each question takes an answer, by its name and its place. @type {Map<string, number>} */
let armedAt = new Map();
let timer = 0;

/** Call it after each change to the panel. */
export function pauseNewQuestions() {
  const [now, before] = [performance.now(), armedAt];
  armedAt = new Map();
  for (const [place, card] of [...byId("panel").querySelectorAll(".gate")].entries()) {
    if (!card.hasAttribute("data-question")) continue;
    const name = `${place} ${card.getAttribute("data-question")}`;
    const at = before.get(name) ?? now + PAUSE;
    armedAt.set(name, at);
    for (const button of card.querySelectorAll(".answer")) button.setAttribute("aria-disabled", String(at > now));
  }
  const ahead = [...armedAt.values()].filter((at) => at > now);
  clearTimeout(timer);
  if (ahead.length) timer = window.setTimeout(pauseNewQuestions, Math.min(...ahead) - now + 1);
}

byId("panel").addEventListener("click", (event) => {
  const button = event.target instanceof Element && event.target.closest(".answer");
  if (!button || (button.getAttribute("aria-disabled") === "false" && event.detail < 2)) return;
  event.stopPropagation();
  // The pause starts again, so a run of clicks or a held key answers nothing.
  armedAt.clear();
  pauseNewQuestions();
}, { capture: true });
