// Starts the pages, and draws the one that the address names.
import { forgetUnasked } from "./answers.js";
import { commandDialog } from "./command.js";
import { h, render } from "./dom.js";
import { banners, topBar } from "./frame.js";
import { helpDialog, listenToKeys } from "./keys.js";
import { changePage, diffPage } from "./page-change.js";
import { findPage } from "./page-find.js";
import { groupPage, groupsPage } from "./page-groups.js";
import { historyPage } from "./page-history.js";
import { jobPage } from "./page-job.js";
import { mapPage } from "./page-map.js";
import { nodePage } from "./page-node.js";
import { overviewPage } from "./page-overview.js";
import { partitionPage, partitionsPage } from "./page-partitions.js";
import { cablePage, portPage } from "./page-port.js";
import { sqlPage } from "./page-sql.js";
import { followPulse, server } from "./pulse.js";
import { onRedraw, redraw } from "./redraw.js";
import { route } from "./route.js";
import { forgetTables } from "./table.js";
import { timePicker } from "./time-picker.js";
import { empty, link } from "./widgets.js";

/** @type {Map<string, [section: string, page: (...args: string[]) => import("./widgets.js").Page]>} */
const PAGES = new Map([
  ["", ["", overviewPage]],
  ["map", ["map", mapPage]],
  ["node", ["map", nodePage]],
  ["port", ["map", portPage]],
  ["cable", ["map", cablePage]],
  ["partitions", ["partitions", partitionsPage]],
  ["partition", ["partitions", partitionPage]],
  ["groups", ["groups", groupsPage]],
  ["group", ["groups", groupPage]],
  ["history", ["history", historyPage]],
  ["change", ["history", changePage]],
  ["diff", ["history", diffPage]],
  ["job", ["job", jobPage]],
  ["sql", ["sql", sqlPage]],
  ["find", ["find", findPage]],
]);

function noSuchPage() {
  return {
    title: "No such page",
    content: empty(["No page has this address. ", link([], "Go to the overview")]),
  };
}

let lastPath = "";

function draw() {
  const [name, ...args] = route().path;
  const [section, page] = PAGES.get(name) ?? ["none", noSuchPage];
  const path = route().path.join("/");
  const hasMoved = lastPath !== path;

  if (hasMoved) forgetTables();
  const { title, content } = args.length < page.length ? noSuchPage() : page(...args);
  render(document.body, [
    h("div.top", {}, topBar(section), timePicker(), banners()),
    h("main", { key: path, tabindex: -1, class: `page-${name}` }, content),
    commandDialog(),
    helpDialog(),
  ]);
  document.body.dataset.state = forgetUnasked() ? "loaded" : "loading";
  document.title = `${server.trouble && "(no connection) "}${title} · sqlsm`;
  if (hasMoved) {
    scrollTo(0, 0);
    if (document.activeElement === document.body)
      document.querySelector("main")?.focus({ preventScroll: true });
  }
  lastPath = path;
}

// The first pulse asks for the first redraw, so that every answer is known to be no older than it.
document.body.replaceChildren();
onRedraw(draw);
addEventListener("hashchange", redraw);
listenToKeys();
void followPulse();
