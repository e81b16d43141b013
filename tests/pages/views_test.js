// Each page, on a fabric that has lost leaf2/3 in change 2, and whose cable on leaf3/4 is bad.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { settled } from "./browser.js";
import { HOSTILE, pageTest, panel, pixelsOf, setUp, shell, shows, visit } from "./rig.js";

const GROUP = "ff12:1ab0:ffff::7";

setUp(
  `converge host1 console 'Unlink "leaf2"[3]'`,
  ...["host5", "host8"].map(
    (host) => `on ${host} "$build/tests/ibsim/member" <<<'join ${GROUP} 0xffff'`,
  ),
  "perfd host1 2>/dev/null",
  "plant leaf3 4 SymbolErrorCounter 4800",
  `console 'PerformanceSet "leaf1"[3] PortCountersExtended.PortXmitData=900000000000'`,
  "await_console",
  "perfd host1 2>/dev/null",
);

pageTest("the overview gives health, problems, the SM and changes", async (page) => {
  await visit(page, "");
  await shows(
    page.locator(".tiles"),
    /Health Warning 2 warnings, 1 notice Adapters 8 .* Switches 6 .* Cables 15 1 missing/,
  );
  await shows(panel(page, "Problems"), /bad cable .*leaf3\/4 .* missing cable .*leaf2\/3/);
  await shows(panel(page, "Subnet managers"), "host1 master 0 this one");
  await shows(panel(page, "Recent changes"), /link down: .*leaf2\/3.* cold start/);
  assert.match(await page.title(), /^Warning/);

  await panel(page, "Problems").getByRole("link", { name: "leaf3/4" }).click();
  await shows(
    page.locator("main"),
    /Cable .*leaf3\/4.* This cable is bad: leaf3\/4 SymbolErrorCounter \+4800/,
  );
  await shows(panel(page, "Counters at leaf3/4"), /physical 4,800 .* 4 SymbolErrorCounter 4,800/);
  await page.getByRole("link", { name: "List the routes" }).click();
  await shows(panel(page, "Routes"), /leaf3\/4 spine2\/3 host\d\/1/);
});

pageTest("a switch, a host and a port have facts, counters and history", async (page) => {
  await visit(page, "node/leaf2");
  await shows(
    panel(page, "Facts"),
    await shell.run(`rows host1 "SELECT guid FROM nodes WHERE name = 'leaf2'"`),
  );
  await shows(
    panel(page, "Ports"),
    /1 active 4x SDR, 10 Gb\/s host3\/1 live ok .* 3 down spine1\/2 dead 4 /,
  );
  await panel(page, "Ports")
    .getByRole("table")
    .getByRole("link", { name: "3", exact: true })
    .click();
  await shows(page.locator(".heading"), "Port leaf2/3 down");
  await shows(panel(page, "History"), /link down.* cold start/);
  await shows(panel(page, "Counters"), "sent not known");

  await visit(page, "port/leaf2/1");
  assert.doesNotMatch(await panel(page, "History").innerText(), /link down/);
  await visit(page, "node/host5");
  await shows(panel(page, "Checks"), /broadcast group ok Default .* joined/);
  await panel(page, "P_Keys").getByRole("link", { name: "Default" }).click();
  await shows(page.locator(".heading"), "Partition Default");
});

pageTest("the map is coloured by state, errors and traffic", async (page) => {
  await visit(page, "map");
  await shows(panel(page, "Marked cables"), /leaf2\/3 - spine1\/2 dead leaf3\/4 - spine2\/3 bad$/);
  assert.ok((await pixelsOf(page, "warning")) > 1000);
  const deadCable = await pixelsOf(page, "critical");
  assert.ok(deadCable > 10);

  await page.getByRole("link", { name: "Errors" }).click();
  await shows(panel(page, "Marked cables"), /^Marked cables 1 leaf3\/4 .* \+4800/);
  assert.ok((await pixelsOf(page, "critical")) > deadCable + 1000);
  await page.getByRole("link", { name: "Traffic" }).click();
  assert.ok((await pixelsOf(page, "load4")) > 1000);
});

pageTest("the map searches, zooms and traces a path between two picked hosts", async (page) => {
  await visit(page, "map");
  const whole = await pixelsOf(page, "calm");
  await page.getByRole("button", { name: "Zoom out" }).click();
  await page.waitForURL(/view=/);
  await page.reload();
  assert.ok((await pixelsOf(page, "calm")) < 0.6 * whole);

  await page.getByLabel("Search the map").fill("HOST3");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Path from here" }).click();
  await page.getByLabel("Search the map").fill("host6");
  await panel(page, "Found").getByRole("link", { name: "host6" }).click();
  await page.getByRole("button", { name: "Path to here" }).click();
  await shows(
    panel(page, "Path"),
    /host3\/1 → leaf2\/1 .* leaf2\/4 → spine2\/2 .* leaf3\/2 → host6\/1 .* path: 10 Gb\/s/,
  );
});

pageTest("partitions and groups list their members", async (page) => {
  await visit(page, "partitions");
  await page.getByRole("link", { name: "storage" }).click();
  await shows(panel(page, "Members"), /State host1\/1 0x\w+ full 1 active$/);
  await page.getByRole("link", { name: "Over time" }).click();
  await shows(panel(page, "Members"), /host1 full .*partitions.conf/);

  await visit(page, "groups");
  await page.getByRole("link", { name: GROUP }).click();
  await shows(panel(page, "Members"), /host5\/1 0x\w+ full member$/);
});

pageTest(
  "the history shows a change's rows, and the difference between two moments",
  async (page) => {
    await visit(page, "history");
    await page.locator(".timeline a[href]").first().click();
    await page.waitForURL(/from=.*to=/);
    await shows(panel(page, "Changes").locator("tbody"), /cold start/);
    await page.getByRole("link", { name: "Whole history" }).click();
    await page.getByRole("link", { name: "link down" }).click();
    await page.getByRole("link", { name: /^ports/ }).click();
    await shows(panel(page, "Rows"), "ports leaf2 port 3 state active down");

    await visit(page, "change/1?limit=2");
    await shows(panel(page, "Rows"), /It has more: .* routes 2 /);
    await visit(page, "diff");
    await page.getByLabel("From").fill("2");
    await page.getByLabel("To", { exact: true }).fill("1");
    await page.keyboard.press("Enter");
    await shows(panel(page, "Difference"), "ports leaf2 port 3 state down active");
  },
);

pageTest("a job is diagnosed from its host list", async (page) => {
  await visit(page, "job");
  await page.getByLabel("Hosts").fill("host[3-6]");
  await page.getByRole("button", { name: "Diagnose" }).click();
  await shows(panel(page, "Findings"), /warning bad cable .*leaf3\/4/);
});

pageTest(
  "the console queries, sorts, downloads CSV and shows an error",
  async (page) => {
    const sql =
      "SELECT name, 9007199254740993 AS '1', NULL AS n FROM nodes WHERE name GLOB 'spine*'";
    await visit(page, "sql");
    await page.getByLabel("Filter the schema").fill("best_mbps");
    await shows(page.locator(".schema summary code"), /^cables$/);
    await page.getByRole("textbox", { name: "SQL" }).fill(sql);
    await page.keyboard.press("Control+Enter");
    await shows(panel(page, "Result"), "name 1 n spine1 9007199254740993 NULL spine2");
    await page.getByRole("button", { name: "name", exact: true }).dblclick();
    await shows(panel(page, "Result"), /spine2 .* spine1/);

    const downloading = page.waitForEvent("download");
    await page.getByRole("button", { name: "Download CSV" }).click();
    const csv = await readFile(await (await downloading).path(), "utf8");
    assert.equal(csv.replaceAll("\r", "").trim(), await shell.run(`smq host1 --csv "${sql}"`));

    await visit(page, "sql?q=SELECT nothing_such");
    await shows(panel(page, "Result"), /Failed: .*no such column: nothing_such/);
  },
  { refusals: /422/ },
);

pageTest("the time picker shows every page as it was", async (page) => {
  await visit(page, "");
  await page.getByLabel("Moment").fill("1");
  await page.keyboard.press("Enter");
  await shows(panel(page, "Time"), /As it was at .* change 1: cold start/);
  await shows(page.locator(".tiles"), /Healthy .* Cables 16 none missing/);
  await shows(panel(page, "Status"), /counters none have been read.* unknown/);

  await page.getByRole("link", { name: "Map", exact: true }).click();
  assert.equal(await pixelsOf(page, "critical"), 0);
  await page.getByRole("link", { name: "Errors" }).click();
  await shows(page.locator(".picture"), "Not known: no counters have been read");
  assert.equal(await pixelsOf(page, "calm"), 0);

  await visit(page, "sql?at=1&q=SELECT count(*) AS live FROM links");
  await shows(panel(page, "Result"), "live 16");
  await visit(page, "cable/leaf2/3?at=1");
  await shows(panel(page, "Facts"), "Errors unknown");
  assert.ok(await page.getByRole("button", { name: "Drain" }).isDisabled());
  await page.getByLabel("The change after").click();
  await shows(page.locator(".heading"), "spine1/2 dead");
  await page.getByLabel("Slide through the history").fill("100");
  await page.waitForURL(/at=\d{4}-/);
  await page.getByRole("button", { name: "Back to now" }).click();
  await shows(panel(page, "Time"), "Live");
});

pageTest(
  "what cannot be shown says why",
  async (page) => {
    for (const [view, text] of [
      ["node/nobody", /Failed: .*nobody/],
      ["find?q=nobody", /No node, port, partition or group matches/],
      ["partition/nothing", /No partition nothing is in force/],
      ["cable/leaf1/6", /No cable is known on leaf1\/6/],
      ["map?at=1999-01-01", /Failed: .*before the first change/],
      ["port/leaf1", /No page has this address/],
    ]) {
      await visit(page, String(view));
      await shows(page.locator("main"), text);
    }
    await page.route("**/api/v1/mcast*", () => {});
    await page.getByRole("link", { name: "Groups" }).click();
    await shows(panel(page, "Groups"), "Loading…");
    await visit(page, "job");
    await page.unrouteAll();
  },
  { refusals: /422/ },
);

pageTest("a description that holds HTML stays text", async (page) => {
  const name = encodeURIComponent(HOSTILE);
  for (const view of [
    `find?q=${name}`,
    "find?q=onerror",
    `find?q=${name}2/1`,
    "node/spine1",
    "partition/Default",
    `group/${GROUP}`,
    "change/1?view=nodes&limit=60",
    `map?q=img&from=host1&to=${name}`,
    "sql?q=SELECT description FROM nodes",
  ]) {
    await visit(page, view);
    await shows(page.locator("main"), HOSTILE);
    assert.equal(await page.locator("main img").count(), 0);
  }
});

pageTest("it works by keyboard", async (page) => {
  /** @param {string[]} keys */
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
    await settled(page);
  };
  await visit(page, "");
  await press("g", "m");
  for (let tabs = 0; !(await page.locator("canvas:focus").count()); tabs++) {
    assert.ok(tabs < 30, "Tab never reaches the map");
    await page.keyboard.press("Tab");
  }
  await press("ArrowRight", "ArrowRight", "ArrowDown");
  await shows(panel(page, "Selected"), "Host host1");
  await press("Enter");
  await shows(page.locator(".heading"), "Adapter host1");
  await press("[");
  await shows(panel(page, "Time"), "As it was");
  await press("n");
  await press("/", ..."spine2", "Enter");
  await shows(page.locator(".heading"), "Switch spine2");
  await press("?");
  await shows(page.getByRole("dialog"), "Back to now");
  await press("Escape");
});

pageTest("it has a dark theme, and fits a narrow window", async (page) => {
  const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await visit(page, "");
  const light = await ground();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await ground(), light);
  await page.getByLabel("Use the light theme").click();
  await page.reload();
  assert.equal(await ground(), light);

  await page.setViewportSize({ width: 360, height: 700 });
  for (const view of [
    "?at=2",
    "map",
    "node/leaf3",
    "cable/leaf3/4",
    "partition/Default",
    "history",
    "change/2",
    "job?hosts=host[3-6]",
    "sql?q=SELECT * FROM ports",
  ]) {
    await visit(page, view);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, view);
  }
});
