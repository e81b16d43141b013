// The pages follow the fabric, and say so when they cannot.
import assert from "node:assert/strict";
import { newPage, pageTest, panel, pixelsOf, setUp, shell, shows, visit } from "./rig.js";

setUp();

pageTest("a page follows a change, and keeps focus, scroll and typed text", async (page) => {
  await page.setViewportSize({ width: 1100, height: 400 });
  await visit(page, "sql?q=SELECT count(*) AS live FROM links");
  const map = await newPage("viewer");
  await visit(map, "map");
  assert.equal(await pixelsOf(map, "critical"), 0);
  await shows(panel(page, "Result"), "live 16");
  await page.getByRole("textbox", { name: "SQL" }).fill("SELECT half");
  await page.evaluate(() => scrollTo(0, 60));

  await shell.run(`converge host1 console 'Unlink "host4"[1]'`);
  await shows(panel(page, "Result"), "live 15");
  assert.equal(await page.evaluate(() => scrollY), 60);
  await page.keyboard.type("way");
  assert.equal(await page.getByRole("textbox", { name: "SQL" }).inputValue(), "SELECT halfway");
  await shows(panel(map, "Marked cables"), "host4/1 - leaf2/2 dead");
  assert.ok((await pixelsOf(map, "critical")) > 1000);
  await map.close();
});

pageTest(
  "a lost server and a lost daemon are never shown as healthy",
  async (page) => {
    await visit(page, "");
    await shows(page.locator(".health"), "Healthy");
    await shell.run('end_process "${daemons[web]}"');
    await shows(
      page.locator(".banner"),
      /Not live: sqlsm-web does not answer. What is shown is from/,
    );
    await shows(page.locator(".health"), "Unknown");
    await shows(panel(page, "Recent changes"), "cold start");

    await shell.run("kill_daemon host1", "serve_pages host1");
    await shows(page.locator(".banner"), "No sqlsmd is running");
    await shows(page.locator(".health"), "Critical");
  },
  { refusals: /net::ERR_/ },
);

pageTest("a large fabric is folded, and a group unfolds", async (page) => {
  await page.goto("about:blank");
  await shell.run(
    "start_fabric < <(fat_tree 3 8)",
    "start_daemon host1",
    "await_up host1",
    "serve_pages host1",
  );
  await visit(page, "map");
  await page.getByLabel("Search the map").fill("host100");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Unfold 4 switches" }).click();
  await page.reload();
  await page.getByRole("button", { name: "Fold 4 switches", exact: true }).waitFor();

  // The search has put the host at the centre, where it can be clicked.
  await page.getByLabel("Search the map").fill("host101");
  await page.keyboard.press("Enter");
  await panel(page, "Selected").getByRole("link", { name: "Clear" }).click();
  await page.locator("canvas").click();
  await shows(panel(page, "Selected"), "Host host101");
});
