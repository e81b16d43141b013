// A test file's fabric, server and browser. The fabric is a fat tree of 8 hosts, 4 leaves and 2
// spines, with the SM on host1. Any error in the browser's console fails the test that caused it.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launchBrowser, settled } from "./browser.js";
import { startShell } from "./fabric.js";

/** @import { Locator, Page } from "playwright-core" */

/** The description of host8, and with a 2 after it, of leaf4. */
export const HOSTILE = "<img src=x onerror=alert(1)><b>'&amp;/?#%";
/** Only a failure takes this long. */
const PATIENCE_MS = 60_000;

export const shell = startShell();
const launching = launchBrowser();
let [address, password] = ["", ""];

/** @param {string[]} commands They make the history that the file's tests start from. */
export function setUp(...commands) {
  const describe = (/** @type {string} */ id, /** @type {string} */ text) =>
    `-e "/^[HS].*\\"${id}\\"$/s|$| # \\"${text.replace("&", "\\&")}\\"|"`;
  before(async () => {
    const served = await shell.run(
      `start_fabric < <(fat_tree 2 4 | sed ${describe("host8", HOSTILE)} ${describe("leaf4", `${HOSTILE}2`)})`,
      "configure host1 'max_ports_losing_keys 2'",
      "echo 'Default=0x7fff, ipoib : ALL=full ; storage=0x10 : SELF=full ;' >host1/partitions.conf",
      "start_daemon host1",
      "await_up host1",
      ...commands,
      "serve_pages host1",
      'echo "$address $password"',
    );
    [address, password] = served.split(" ");
  });
  after(() => Promise.all([shell.end(), launching.then((browser) => browser.close())]));
}

/**
 * Goes to a view, as by typing its address.
 * @param {Page} page
 * @param {string} view
 */
export async function visit(page, view) {
  await page.goto(`${address}/#/${view}`);
  await settled(page);
}

/** @type {string[]} */
const errors = [];
/** @type {Map<string, Page>} By login. A new one costs more than most tests do. */
const pages = new Map();

/** @param {string} username */
export async function newPage(username) {
  const page = await (await launching).newPage({ httpCredentials: { username, password } });
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => errors.push(error.stack ?? error.message));
  page.on("dialog", (dialog) => errors.push(`a script ran: ${dialog.message()}`));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  return page;
}

/**
 * @param {string} name
 * @param {(page: Page) => Promise<void>} body
 * @param {{ login?: string, refusals?: RegExp }} options `refusals` are the failed requests that it causes.
 */
export function pageTest(name, body, { login = "admin", refusals } = {}) {
  void test(name, async () => {
    const page = pages.get(login) ?? (await newPage(login));
    pages.set(login, page);
    await page.setViewportSize({ width: 1100, height: 700 });
    await body(page);
    assert.deepEqual(
      errors.splice(0).filter((error) => !refusals?.test(error)),
      [],
    );
  });
}

/**
 * @param {Page} page
 * @param {string} title
 */
export function panel(page, title) {
  return page.getByRole("region", { name: title, exact: true });
}

/**
 * Waits until an element's text, with its white space made single spaces, matches.
 * @param {Locator} locator
 * @param {RegExp | string} wanted A string may be any part of it.
 */
export async function shows(locator, wanted) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const text = (await locator.allInnerTexts()).join(" ").replace(/\s+/g, " ").trim();
    if (typeof wanted === "string" ? text.includes(wanted) : wanted.test(text)) return;
    assert.ok(Date.now() < deadline, `never showed ${wanted}, but: ${text}`);
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
}

/**
 * How many pixels of the map have the colour of a shade in its legend.
 * @param {Page} page
 * @param {string} shade
 */
export async function pixelsOf(page, shade) {
  await settled(page);
  return page.evaluate((name) => {
    const canvas = document.getElementsByTagName("canvas")[0];
    const colour = getComputedStyle(
      document.querySelectorAll(`.legend .${name}`)[0],
    ).backgroundColor;
    const [red, green, blue] = colour.match(/\d+/g)?.map(Number) ?? [];
    const data =
      canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
    let count = 0;
    for (let at = 0; at < data.length; at += 4) {
      if (data[at] === red && data[at + 1] === green && data[at + 2] === blue) count++;
    }
    return count;
  }, shade);
}
