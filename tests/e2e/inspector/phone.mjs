// The page in a narrow window, by touch and by keyboard.

import assert from "node:assert/strict";

import { DESKTOP, checkpoint, ctl, open, page, panel, start, state, tab } from "./browser.mjs";

const isInDrawer = () => page.evaluate(() => Boolean(document.activeElement?.closest("#runs")));

/** @param {string} path */
function inView(path) {
  return page.waitForFunction((name) => {
    const [box, stage] = [`[data-state="${name}"]`, "#stage"].map((selector) => document.querySelector(selector)?.getBoundingClientRect());
    return box && stage && box.top >= stage.top && box.bottom <= stage.bottom && box.left >= stage.left && box.right <= stage.right;
  }, path);
}

/** Each target is 44 pixels each way, and each badge has a contrast of 4.5 in both schemes. @param {string} name */
async function isUsable(name) {
  const small = await page.locator("a, button, input, select, textarea, summary, .leaf").evaluateAll((targets) => targets
    .filter((target) => target.checkVisibility() && Math.min(target.getBoundingClientRect().width, target.getBoundingClientRect().height) < 44)
    .map((target) => target.textContent));
  assert.deepEqual(small, [], name);
  for (const scheme of ["light", "dark"]) {
    const faint = await page.evaluate((theme) => {
      document.documentElement.dataset.theme = theme;
      const canvas = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true }));
      /** @param {string[]} layers */
      const luminance = (layers) => {
        for (canvas.fillStyle of layers) canvas.fillRect(0, 0, 1, 1);
        const linear = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => ((byte / 255 + 0.055) / 1.055) ** 2.4);
        return [0.2126, 0.7152, 0.0722].reduce((sum, weight, at) => sum + weight * (linear[at] ?? 0), 0.05);
      };
      return [...document.querySelectorAll(".badge, .flag, .fault, .chip b, .gist")].flatMap((badge) => {
        const behind = [];
        for (let at = /** @type {Element | null} */ (badge); at; at = at.parentElement) behind.unshift(getComputedStyle(at).backgroundColor);
        const ratio = luminance([getComputedStyle(badge).color]) / luminance(behind);
        return Math.max(ratio, 1 / ratio) < 4.5 ? [`${badge.textContent} ${ratio}`] : [];
      });
    }, scheme);
    assert.deepEqual(faint, [], `${name}, ${scheme}`);
    await checkpoint(`phone-${name}-${scheme}`);
  }
}

export async function phone() {
  await page.setViewportSize({ width: 390, height: 800 });
  await ctl("stop", "--all");
  const failed = await start("long", "last=false");
  await inView("last");
  await isUsable("failed");
  await panel.getByRole("link", { name: "Open last" }).click();
  await panel.getByText("Try 1").waitFor();
  await isUsable("state");
  await tab("History");
  await panel.getByRole("searchbox").waitFor();
  await isUsable("history");

  await open(failed);
  await ctl("run", "long", "last=true", "--wait");
  const menu = page.getByRole("button", { name: "Runs: 1 other run asking" });
  await menu.press("Enter");
  for (const key of ["Tab", "Shift+Tab"]) {
    for (let stops = await page.locator("#runs :is(a, button, input)").count(); stops >= 0; stops--) {
      assert.ok(await isInDrawer());
      await page.keyboard.press(key);
    }
  }
  await isUsable("drawer");
  await page.keyboard.press("Escape");
  assert.ok(await menu.evaluate((element) => element === document.activeElement));
  await menu.click();
  await page.mouse.click(370, 400);
  await page.locator("#runs").waitFor({ state: "hidden" });
  await menu.click();
  await page.getByRole("link", { name: "last=true" }).click();
  await state("confirm", "asking").waitFor();
  await inView("confirm");
  await isUsable("asking");
  await page.setViewportSize(DESKTOP);
}
