// An admin's commands, each after its preview.
import assert from "node:assert/strict";
import { pageTest, panel, setUp, shell, shows, visit } from "./rig.js";

/** @import { Page } from "playwright-core" */

setUp();

/** @param {string} sql */
function stored(sql) {
  return shell.run(`rows host1 "${sql}"`);
}

/**
 * @param {Page} page
 * @param {string} name
 */
function press(page, name) {
  return page.getByRole("button", { name: new RegExp(`^${name}…?$`) }).click();
}

/** @param {Page} page */
async function confirm(page) {
  await press(page, "Confirm");
  await shows(page.getByRole("dialog"), "Done, as change");
}

pageTest("a cable is drained and undrained, and the history says who and why", async (page) => {
  const changes = await stored("SELECT max(id) FROM changes");
  await visit(page, "cable/leaf2/3");
  await press(page, "Drain");
  await shows(page.getByRole("dialog"), /smctl drain 0x\w+ 3 .* lft blocks to write [1-9]/);
  await page.keyboard.press("Escape");
  assert.equal(await stored("SELECT max(id) FROM changes"), changes);

  await press(page, "Drain");
  await page.getByLabel("Why").fill("<i>ticket 7</i>");
  await confirm(page);
  await page.getByRole("dialog").getByRole("link", { name: "change" }).click();
  await shows(panel(page, "Facts"), /Asked by admin.* Why <i>ticket 7<\/i>/);
  assert.equal(await stored("SELECT count(*) FROM cables WHERE drained"), "1");

  await page.goBack();
  await press(page, "Undrain");
  await confirm(page);
  await press(page, "Close");
  await shows(page.locator(".heading"), "spine1/2 live");
});

pageTest("a partition is made, edited, and the edit reverted", async (page) => {
  await visit(page, "partitions");
  await press(page, "New partition");
  await page.getByLabel("Name", { exact: true }).fill("tenant");
  await page.getByLabel("Members, one").fill("host2");
  await press(page, "Preview");
  await shows(page.getByRole("dialog"), "keys gained 1");
  await page.getByLabel("Members, one").fill("host2\nhost[5-6]");
  assert.equal(await page.getByRole("button", { name: "Confirm" }).count(), 0);
  await press(page, "Preview");
  await shows(page.getByRole("dialog"), "keys gained 3");
  await confirm(page);
  await press(page, "Close");

  await page.getByRole("link", { name: "tenant" }).click();
  await press(page, "Remove members");
  await page.getByLabel("Members, one").fill("host5");
  await press(page, "Preview");
  await shows(page.getByRole("dialog"), "keys lost 1");
  await confirm(page);
  await shows(panel(page, "Members").locator("tbody a"), /^host2\/1 host6\/1$/);

  await page.getByRole("dialog").getByRole("link", { name: "change" }).click();
  await press(page, "Revert");
  await confirm(page);
  assert.equal(await stored("SELECT count(*) FROM partition_members WHERE name = 'tenant'"), "3");
});

pageTest("a guard's objection must be overruled", async (page) => {
  await visit(page, "partition/tenant");
  await press(page, "Remove partition");
  await shows(page.getByRole("dialog"), "This needs --force: it would take P_Keys from 3 ports");
  await press(page, "Confirm");
  await page.getByLabel("Do it all the same").check();
  await confirm(page);
  await press(page, "Close");
  await shows(page.locator("main"), "No partition tenant is in force");
});

pageTest(
  "a refused command says why, and cannot be confirmed",
  async (page) => {
    await visit(page, "partition/storage");
    await press(page, "Remove members");
    await page.getByLabel("Members, one").fill("host1");
    await press(page, "Preview");
    await shows(page.getByRole("dialog"), /Failed: .*partitions.conf/);
    assert.equal(await page.getByRole("button", { name: "Confirm" }).count(), 0);
    await press(page, "Cancel");
  },
  { refusals: /40[09]/ },
);

pageTest(
  "a viewer is offered no command",
  async (page) => {
    for (const view of [
      "cable/leaf2/3",
      "node/leaf2",
      "partitions",
      "partition/storage",
      "change/1",
    ]) {
      await visit(page, view);
      await shows(page.locator("h1"), /\w/);
      assert.equal(await page.locator(".heading button").count(), 0, view);
    }
  },
  { login: "viewer" },
);
