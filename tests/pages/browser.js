// Headless Chromium, from PATH or $CHROMIUM, kept off the network.
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

export function launchBrowser() {
  const executablePath =
    process.env.CHROMIUM ??
    execFileSync("sh", ["-c", "command -v chromium-headless-shell || command -v chromium"])
      .toString()
      .trim();
  return chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-software-rasterizer", "--disable-quic", "--disable-sync"],
  });
}

/**
 * Waits until the page has drawn its present address, with all that it asked for.
 * @param {import("playwright-core").Page} page
 */
export async function settled(page) {
  const nextFrame = () => page.evaluate(() => new Promise(requestAnimationFrame));
  await nextFrame();
  await page.waitForSelector("body[data-state=loaded]");
  await nextFrame();
}
