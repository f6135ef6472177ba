// Answering questions.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";

import { answerElsewhere, button, checkpoint, ctl, open, page, panel, press, sees, start, tab } from "./browser.mjs";

/** @param {string} label */
const box = (label) => panel.getByRole("textbox", { name: label });
/** @param {string} run @param {string} path */
async function triesOf(run, path) {
  /** @type {{ instances: { path: string, visits: { tries: { output: unknown }[] }[] }[] }} */
  const { instances } = await ctl("status", run, "--wait");
  return instances.find((at) => at.path === path)?.visits.flatMap(({ tries }) => tries) ?? [];
}

async function form() {
  const run = await start("release", "version=1.2");
  await sees("version=1.2");
  await press("SHIP");
  await sees("notes is required.");
  assert.ok(await box("notes").evaluate((element) => element === document.activeElement));
  await box("notes").fill("TODO: say more");
  await box("owner").fill("the night shift");
  await box("share").fill("half");
  await press("SHIP");
  await sees("share must be a number, such as 2.5.");
  await box("share").fill(".5");
  await box("tags").fill("[a]");
  await press("SHIP");
  await sees("tags is not JSON. Text and keys go in double quotes");
  await box("tags").fill('["a"]');

  const answer = { notes: "TODO: say more", owner: "the night shift", share: 0.5, tags: ["a"] };
  await press("Write JSON");
  assert.deepEqual(JSON.parse(await box("Output").inputValue()), answer);
  await box("Output").fill(JSON.stringify({ ...answer, other: 1 }));
  await press("Use the form");
  await sees('"other" that the form has no place for');
  await box("Output").fill(JSON.stringify({ ...answer, share: 0.25 }));
  await press("Use the form");
  assert.equal(await box("share").inputValue(), "0.25");

  await box("share").fill(".5");
  await press("SHIP");
  await sees("The last answer was rejected: it still says TODO");
  assert.deepEqual([await box("notes").inputValue(), await box("share").inputValue()], ["TODO: say more", ".5"]);
  await checkpoint("rejected");
  // A tab that did not send the answer starts from it too.
  await page.evaluate(() => sessionStorage.clear());
  await page.reload();
  assert.equal(await box("owner").inputValue(), "the night shift");
  await box("notes").fill("Ready");
  await box("owner").fill("");
  await press("SHIP");
  await page.locator("#heading").getByText("complete").waitFor();
  await panel.locator(".gate").waitFor({ state: "detached" });
  assert.deepEqual((await triesOf(run, "review")).map(({ output }) => output), [answer, { ...answer, notes: "Ready", owner: null }]);
}

async function closedUnderTheHands() {
  const run = await start("release", "version=1.3");
  await box("notes").fill("Half a");
  await answerElsewhere(run, "AGAIN", "--output", '{"notes": "Theirs", "owner": null}');
  await sees("It was answered elsewhere, with AGAIN. What you typed is still here.");
  await page.keyboard.type(" thought");
  await button("Use it for the new question").waitFor();
  await checkpoint("answered-elsewhere");
  await page.reload();
  await press("Use it for the new question");
  await panel.locator(".closed").waitFor({ state: "detached" });
  assert.equal(await box("notes").inputValue(), "Half a thought");

  await ctl("stop", run);
  await page.locator("#heading").getByText("stopped").waitFor();
  await page.locator("#runs [aria-current]").getByText("stopped · 1 question").waitFor();
  await press("SHIP");
  await sees("The answer SHIP is kept until the run is resumed");
  await page.reload();
  await sees('"Half a thought"');
  await checkpoint("kept");
}

/** A resume reads the chart again, so the deadline can pass without a wait. */
async function deadline() {
  const run = await start("hurried");
  await box("Output").fill("Too slow");
  await ctl("stop", run);
  const file = ".pi/hypercharts/hurried.chart.yaml";
  await writeFile(file, (await readFile(file, "utf8")).replace("600000", "1"));
  await ctl("resume", run, "--ignore-replay-warnings", "--wait");
  await sees("Its deadline passed before it was answered. What you typed is still here.");
  assert.equal(await box("Output").inputValue(), "Too slow");
  await press("Discard");
  await panel.locator(".gate").waitFor({ state: "detached" });
}

async function secondClick() {
  const run = await start("survey", 'names:=["a","b","c","d","e","f"]');
  await sees("Keep a?");
  // A click on the next question's button, the moment that it comes under the pointer.
  await panel.evaluate((inside) => new MutationObserver((_, observer) => {
    const card = inside.querySelector(".gate");
    if (!card?.textContent?.includes("Keep b?")) return;
    observer.disconnect();
    card.querySelector("button")?.click();
  }).observe(inside, { childList: true, subtree: true }));
  await press("KEEP");
  await panel.getByText("Keep a?").waitFor({ state: "detached" });
  await press("DROP");
  await sees("Keep d?");
  await tab("History");
  assert.match(await panel.getByRole("link", { name: "each#1.ask" }).innerText(), /DROP/);
  await ctl("stop", run);
}

async function emptiedPage() {
  const run = await start("poll", 'names:=["a","b","c","d","e","f"]');
  await press("Next page");
  await sees("Keep f?");
  await press("KEEP");
  await sees("Keep a?");
  await answerElsewhere(run, "DROP");
  await sees("It was answered elsewhere, with DROP.");
  await ctl("stop", run);
}

async function anotherBranch() {
  const { runId: run, gates } = await ctl("run", "poll", 'names:=["z"]', "--wait");
  await ctl("fork", run, "retry");
  await ctl("respond", run, "main", String(gates[0].seqId), "KEEP", "--wait");
  await ctl("resume", run, "--branch", "retry", "--wait");
  await open(run);
  await sees("Keep z?");
  assert.equal(await page.getByLabel("Branch").inputValue(), "retry");
  assert.match(await page.locator("#heading").innerText(), /names=\["z"\]\s+asking/);
  assert.match(await page.locator("#runs [aria-current]").innerText(), /names=\["z"\]\s+asking/);
  await page.getByLabel("Branch").selectOption("main");
  await page.getByRole("link", { name: "Branch retry asks" }).click();
  await press("KEEP");
  await page.locator("#heading").getByText("complete").waitFor();
}

export const gates = [form, closedUnderTheHands, deadline, secondClick, emptiedPage, anotherBranch];
