// One browser and one page for a test's subjects. WISHCRAFT_TEST_SCREENSHOTS names a folder for pictures of each step.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createRequire } from "node:module";

/**
 * @type {{
 *   url: string, readOnlyUrl: string, flawedUrl?: string, hostile: string, wishcraft: string, tools: string,
 *   chromium: string, patience: number, screenshots: string | null,
 * }}
 */
export const given = JSON.parse(process.argv[2] ?? "");
/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(`${given.tools}/`)("playwright-core");

const browser = await chromium.launch({
  executablePath: given.chromium,
  args: ["--disable-background-networking", "--disable-component-update", "--disable-sync"],
});
export const DESKTOP = { width: 1400, height: 900 };
export const page = await browser.newPage({ viewport: DESKTOP, colorScheme: "dark", reducedMotion: "reduce" });
page.setDefaultTimeout(given.patience);

/** @type {string[]} */
const mishaps = [];
const origins = [given.url, given.readOnlyUrl, given.flawedUrl ?? given.url].map((url) => new URL(url).origin);
page.on("request", (request) => origins.includes(new URL(request.url()).origin) || mishaps.push(request.url()));
page.on("pageerror", (error) => mishaps.push(error.message));
page.on("dialog", (dialog) => mishaps.push(dialog.message()));
page.on("console", (message) => /status of 4\d\d|ERR_FAILED/.test(message.text()) || mishaps.push(message.text()));

export const panel = page.locator("#panel");
/** @param {string} path */
export const state = (path, step = "") => page.locator(`[data-state="${path}"]${step && `[data-step="${step}"]`}`);
/** @param {string | RegExp} text */
export const sees = (text) => panel.getByText(text).first().waitFor();
/** @param {string} name */
export const button = (name) => page.getByRole("button", { name, exact: true }).first();
/** @param {string} name */
export const press = (name) => button(name).click();
/** @param {string} name */
export const tab = (name) => page.getByRole("tab", { name }).click();

/** What `ctl chart --json` prints. @param {string[]} args */
export async function ctl(...args) {
  const printed = await new Promise((resolve) => {
    execFile(given.wishcraft, ["ctl", "chart", "--json", ...args], { maxBuffer: 1 << 26 }, (_, stdout) => resolve(stdout));
  });
  const reply = JSON.parse(printed);
  assert.ok(!reply.error || reply.runId, reply.error);
  return reply;
}

/** @param {string} run */
export async function open(run) {
  await page.goto(`${given.url.split("#")[0]}#run=${run}`);
  await panel.getByText(run, { exact: true }).waitFor();
}

/** Starts a run, and opens it once it asks or ends. @param {string[]} args @returns {Promise<string>} */
export async function start(...args) {
  const { runId } = await ctl("run", ...args, "--wait");
  await open(runId);
  return runId;
}

/** Answers the first open gate, as another tab would. @param {string} run @param {string} event @param {string[]} more */
export async function answerElsewhere(run, event, ...more) {
  const { gates } = await ctl("status", run, "--branch", "main", "--wait");
  return ctl("respond", run, "main", String(gates[0].seqId), event, ...more);
}

/** @param {string} name */
export async function checkpoint(name) {
  if (given.screenshots) await page.screenshot({ path: `${given.screenshots}/${name}.png` });
  assert.equal(await page.locator("body img, body script, body i").count(), 0);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
  assert.deepEqual(mishaps, []);
}

/** One that fails does not keep the others from their turn. @param {(() => Promise<void>)[]} subjects */
export async function inTurn(...subjects) {
  for (const subject of subjects) {
    await subject().catch(async (error) => {
      process.exitCode = 1;
      console.error(subject.name, error, mishaps.splice(0), (await page.locator("body").innerText()).replaceAll(/\n+/g, " | "));
      await page.setViewportSize(DESKTOP);
    });
  }
  await browser.close();
}
