// What the page says of loops and failures, and when it cannot be served.

import assert from "node:assert/strict";

import { answerElsewhere, checkpoint, given, page, panel, press, sees, start, state, tab } from "./browser.mjs";

async function rounds() {
  const run = await start("bake");
  const loaves = state("loaves");
  await loaves.getByText("2/3").waitFor();
  await sees("1 item failed");
  await checkpoint("failed-item");
  const red = await page.locator("#graph .link text", { hasText: "FAILED" }).evaluate((text) => getComputedStyle(text).fill);
  assert.equal(red, await panel.locator(".wrong").evaluate((text) => getComputedStyle(text).color));
  assert.equal(await page.locator(".link.trouble .course").evaluate((line) => getComputedStyle(line).stroke), red);

  await loaves.getByText("2/3").click();
  await panel.getByRole("link", { name: /^failed 1 burnt .*oven too hot$/ }).click();
  await tab("History");
  await page.keyboard.press("Escape");
  await panel.getByRole("link", { name: "loaves#0.bake" }).waitFor();
  for (const words of ["TOO HOT", "burnt"]) {
    await panel.getByRole("searchbox").fill("nothing like it");
    await sees("There are no steps to show.");
    await panel.getByRole("searchbox").fill(words);
    assert.match(await panel.getByRole("link").innerText(), /loaves#1\.bake\s+burnt[^]*status 3: oven too hot/);
  }

  await panel.getByRole("searchbox").fill("Kneading burnt");
  await panel.getByRole("link", { name: /loaves#1\.bake.*kneading burnt/ }).waitFor();

  await answerElsewhere(run, "AGAIN", "--wait");
  await loaves.getByText("1/1").waitFor();
  assert.equal(await page.locator(".link.trouble").count(), 0);
  await panel.getByRole("link").click();
  await sees("This is from round 1 of the map");
  await panel.getByText("stdout").click();
  await sees("kneading burnt");
  assert.doesNotMatch(await panel.locator(".tail").innerText(), /\[3|\ufffd/);
  await checkpoint("earlier-round");

  await tab("History");
  await panel.getByRole("searchbox").fill("taste");
  await panel.getByRole("link", { name: "AGAIN" }).click();
  await panel.locator("details[open]", { hasText: "AGAIN" }).waitFor();
  assert.equal(await panel.locator(".visit > details[open]").count(), 1);

  await tab("Artifacts");
  await sees("visit 2 · loaves#0.bake · spelt");
  await sees("visit 1 · loaves#0.bake · rye");
  await checkpoint("artifacts");
}

async function unrun() {
  await page.goto(given.readOnlyUrl);
  await sees("/hyperchart run release");
  await checkpoint("chart");
  await state("review", "unreached").click();
  await sees("Ship ${{ arg(version) }}?");
  await tab("Source");
  await sees("it still says TODO");
  await page.goto(String(given.flawedUrl));
  await panel.getByRole("alert").getByText("nobody").waitFor();
}

async function gone() {
  await start("release", "version=2");
  await panel.getByLabel("notes").fill("Still mine");
  await page.route("**/respond*", (route) => route.abort());
  await press("SHIP");
  await sees("The inspector has closed.");
  assert.equal(await panel.getByLabel("notes").inputValue(), "Still mine");
  await page.unrouteAll();
  await page.goto(new URL(`/${"0".repeat(32)}/`, given.url).href);
  await page.getByRole("heading", { name: "this link has expired" }).waitFor();
  await checkpoint("expired");
}

export const failures = [rounds, unrun, gone];
