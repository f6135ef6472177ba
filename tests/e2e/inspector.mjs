// The browser's half of inspector.rs: a tour of one run.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";

import { checkpoint, given, inTurn, page, panel, press, sees, state, tab } from "./inspector/browser.mjs";

async function lookAround() {
  // A redirect keeps the run that the address names.
  await page.goto(given.url.replace("/#", "#"));
  assert.equal(page.url(), given.url);
  await state("checks.facts.review", "asking").waitFor();
  await sees(`Is "${given.hostile}" right?`);
  assert.match((await state("pages").textContent()) ?? "", /4\/4/);
  const taken = await page.locator(".link text.taken").allTextContents();
  assert.deepEqual(taken.toSorted(), ["PLANNED", "WRITTEN", "done"]);
  await checkpoint("gate");

  await state("plan").click();
  await sees(given.hostile);
  await state("pages").getByText("4/4").click();
  await sees('"notes": ""');
  await state("pages.draft").click();
  await panel.getByRole("link", { name: "pages#2.draft" }).click();
  await panel.getByText("Try 1").click();
  await sees("no <i>title");
  await panel.getByText("<b>2.html").first().click();
  await sees(`no <i>title ${given.hostile}`);
  await state("pages").getByText("#2").waitFor();
  await checkpoint("visits");

  const link = panel.getByRole("link", { name: "Download" });
  const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
  assert.ok((await readFile(await download.path(), "utf8")).includes(given.hostile));
  const inline = await page.request.get(new URL((await link.getAttribute("href"))?.split("?")[0] ?? "", given.url).href);
  assert.match(`${inline.headers()["content-type"]} ${inline.headers()["content-security-policy"]}`, /^text\/plain.*sandbox/);

  await page.keyboard.press("Escape");
  await tab("Artifacts");
  await sees("<b>3.html");
  await tab("Source");
  await sees("transitions: {PLANNED: pages, FAILED: dropped}");
  await checkpoint("source");
}

async function moveAbout() {
  const place = async () => (await state("plan").boundingBox()) ?? assert.fail();
  const before = await place();
  await page.mouse.move(before.x + 20, before.y + 20);
  await page.mouse.down();
  await page.mouse.move(before.x + 120, before.y + 20, { steps: 2 });
  await page.mouse.up();
  assert.equal(Math.round((await place()).x - before.x), 100);
  assert.match(page.url(), /tab=source/);
  await page.keyboard.press("+");
  assert.ok((await place()).width > before.width * 1.2);
  await page.keyboard.press("0");
  await state("plan").focus();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.waitForURL(/tab=state&state=(pages|dropped)$/);
}

async function steerAndAnswer() {
  await state("checks.style.edit", "running").click();
  await sees("deep → loopback/ponder-2");
  await sees("Grams, not cups.");
  await page.getByLabel("Steer this agent").fill("Keep it short.");
  await checkpoint("agent");
  await page.keyboard.press("Enter");
  await panel.locator("[data-delivery=waiting]").waitFor();
  // Only the agent's session file changes here.
  process.stdout.write("steered\n");
  await panel.getByRole("log").getByText(given.hostile).first().waitFor();

  // What is half typed outlasts both the news and a reload.
  await tab("Run");
  await page.getByLabel("notes").fill('Fine "as"');
  process.stdout.write("typing\n");
  await state("checks.style", "done").waitFor();
  await page.keyboard.type(" it is");
  await page.reload();
  assert.equal(await page.getByLabel("notes").inputValue(), 'Fine "as" it is');
  await page.getByLabel("score").fill("9");
  await press("RIGHT");
  await sees("maximum");
  await press("Switch between dark and light");
  await checkpoint("light");
  await page.getByLabel("score").fill("1");
  await press("LATER");
  await state("checks.facts.review").getByText("×2").waitFor();

  await page.setViewportSize({ width: 400, height: 800 });
  await page.waitForFunction(() => document.querySelector("textarea")?.value === "");
  await page.getByLabel("notes").fill('Fine "as" it is');
  await page.getByLabel("score").fill("4");
  await page.getByLabel("urgent").selectOption("false");
  await checkpoint("narrow");
  await press("RIGHT");
  await page.locator("#heading").getByText("complete").waitFor();
  await page.setViewportSize({ width: 1400, height: 900 });
  await tab("History");
  await sees("LATER");
  await checkpoint("history");
  await panel.getByRole("link", { name: "checks.style.edit" }).click();
  await sees(given.hostile);
}

async function manyItems() {
  await page.getByRole("link", { name: "survey" }).click();
  await sees("Keep n0?");
  await sees(given.hostile);
  await press("KEEP");
  await sees("Keep n2?");
  await state("each").getByText("1/10,000").click();
  await sees("1–50 of 10,000");
  await checkpoint("items");
  await page.getByLabel("Find an item").fill("N9876");
  await panel.getByRole("link", { name: "n9876" }).click();
  await sees("each#9876");
  await page.getByLabel("Branch").selectOption("retry");
  await state("each").getByText("0/10,000").waitFor();

  await page.goto(given.readOnlyUrl);
  await sees("This link can only look.");
  assert.ok(await page.getByRole("button", { name: "KEEP", exact: true }).first().isDisabled());
  await checkpoint("read-only");
}

/** Each step goes on from the last. */
async function tour() {
  for (const step of [lookAround, moveAbout, steerAndAnswer, manyItems]) await step();
}

await inTurn(tour);
