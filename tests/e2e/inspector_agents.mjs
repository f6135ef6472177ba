// The browser's half of inspector_agents.rs.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

/** @type {{ url: string, tools: string, chromium: string, patience: number, screenshots: string | null }} */
const given = JSON.parse(process.argv[2] ?? "");
/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(`${given.tools}/`)("playwright-core");

const browser = await chromium.launch({
  executablePath: given.chromium,
  args: ["--disable-background-networking", "--disable-component-update", "--disable-sync"],
});
const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, reducedMotion: "reduce" });
page.setDefaultTimeout(given.patience);
/** @type {string[]} */
const mishaps = [];
page.on("pageerror", (error) => mishaps.push(error.message));

const [log, box] = [page.getByRole("log"), page.getByLabel("Steer this agent")];
/** @param {string} status @param {string} words */
const delivery = (status, words) => page.locator(`[data-delivery="${status}"]`).getByText(words).waitFor();
/** @param {string} step */
async function reached(step) {
  if (given.screenshots) await page.screenshot({ path: `${given.screenshots}/agent ${step}.png` });
  process.stdout.write(`${step}\n`);
}
/** @param {string} words */
async function steer(words) {
  await box.fill(words);
  await box.press("Enter");
  await delivery("waiting", words);
}

try {
  await page.goto(given.url);
  await page.locator('[data-state="dig"][data-step="running"]').click();
  await log.getByText("Where to begin?").waitFor();
  await log.getByText("Half a <i>sen").waitFor();
  await reached("streaming");
  await log.getByText("running bash sleep 605").waitFor();
  assert.equal(await log.getByText("Half a <i>sentence").count(), 1);
  await steer("Go deeper.");
  await reached("waiting");
  await page.locator('[data-state="dig"][data-step="stopped"]').waitFor();
  await page.reload();
  await delivery("waiting", "Go deeper.");
  assert.equal(await page.locator(".activity").count(), 0);
  await reached("still waiting");
  await delivery("read", "Go deeper.");
  await steer("Go wider.");
  await reached("waiting again");
  await delivery("unread", "Go wider.");
  await page.getByText("The agent ended before it read this.").waitFor();
  assert.equal(await box.inputValue(), "Go wider.");
  await reached("handed back");

  await text(process.stdin);
  await page.getByRole("tab", { name: "Run" }).click();
  await page.getByText("Messages that were not read").waitFor();
  const answer = page.getByRole("button", { name: "OK", exact: true });
  await answer.click();
  await page.getByLabel("Should later states get your edits to d.md?").selectOption("use");
  await answer.click();
  await page.locator('[data-state="use"][data-step="done"]').waitFor();
  assert.deepEqual(mishaps, []);
} catch (error) {
  console.error(mishaps, await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}
