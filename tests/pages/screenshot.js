// usage: screenshot.js FILE ADDRESS PASSWORD
// The README's picture: the demo's map, with a path traced on it.
import { launchBrowser, settled } from "./browser.js";

const [path, address, password] = process.argv.slice(2);
const browser = await launchBrowser();
const page = await browser.newPage({
  httpCredentials: { username: "admin", password },
  viewport: { width: 1280, height: 720 },
});

await page.goto(`${address}/#/map?from=host2&to=host19`);
await settled(page);
await page.screenshot({ path });
await browser.close();
