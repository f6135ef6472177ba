// The list of runs in a narrow window, where it covers the page and holds the focus.

import { byId } from "./dom.js";

const [runs, narrow] = [byId("runs"), matchMedia("(max-width: 1100px)")];

export const isDrawerOpen = () => document.body.classList.contains("drawer");

/** @param {boolean} opens */
export function setDrawer(opens) {
  if (opens === isDrawerOpen()) return;
  document.body.classList.toggle("drawer", opens);
  for (const id of ["heading", "notices", "stage", "details"]) byId(id).inert = opens;
  [runs.role, runs.ariaModal] = opens ? ["dialog", "true"] : [null, null];
  const menu = byId("heading").querySelector(".menu");
  menu?.setAttribute("aria-expanded", String(opens));
  const next = opens ? (runs.querySelector("[aria-current]") ?? runs.querySelector("a, button")) : menu;
  if (next instanceof HTMLElement) next.focus();
}

byId("scrim").addEventListener("click", () => setDrawer(false));
narrow.addEventListener("change", () => setDrawer(false));
addEventListener("keydown", (event) => {
  if (!isDrawerOpen()) return;
  // The page's own keys wait.
  event.stopImmediatePropagation();
  if (event.key === "Escape") setDrawer(false);
  if (event.key !== "Tab") return;
  event.preventDefault();
  const stops = [...runs.querySelectorAll("a, input, button:enabled")];
  const next = stops.at((stops.findIndex((stop) => stop === document.activeElement) + (event.shiftKey ? -1 : 1)) % stops.length);
  if (next instanceof HTMLElement) next.focus();
}, { capture: true });
