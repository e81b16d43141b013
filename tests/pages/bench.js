// usage: bench.js RADIX
// Times the pages on a live three-level fat tree with a few faults. "Data" is from a page's first
// request for a report to the end of its last reply; "drawn" is from the start of a fresh load to the
// frame that shows it all. "CPU" is the server's, over that load. Each is the median of its runs.
import { readFileSync } from "node:fs";
import { launchBrowser, settled } from "./browser.js";
import { startShell } from "./fabric.js";

const RUNS = 3;
const TICK_MS = 10;
const radix = Number(process.argv[2]);
const [hosts, switches] = [radix ** 3 / 4, (radix ** 2 * 5) / 4];
const uplink = radix / 2 + 1;
const VIEWS = [
  "",
  "map",
  "map?colour=traffic",
  `map?from=host1&to=host${hosts}`,
  "node/leaf3",
  "node/host9",
  `cable/leaf3/${uplink}`,
  "partitions",
  "partition/Default",
  "groups",
  "history",
  "change/1",
  "change/2",
  "diff?from=1",
  "job?hosts=host[1-64]",
  "find?q=host1/1",
  "sql?q=SELECT count(*) FROM links",
  "?at=2",
  "map?at=2",
  "node/leaf3?at=2",
];

const shell = startShell();
const served = await shell.run(
  `patience=1800 simulator_flags=(-N ${hosts + switches + 1} -S ${switches + 1} -P ${2 * hosts + (radix + 3) * switches + 1})`,
  `start_fabric < <(fat_tree 3 ${radix})`,
  "configure host1 'scrub_rate 0' 'sweep_interval 0'",
  "start_daemon host1",
  "await_up host1",
  "perfd host1 --interval 3600 2>/dev/null",
  `converge host1 console 'Unlink "leaf2"[${uplink}]'`,
  `converge host1 console 'Unlink "host${hosts - 1}"[1]'`,
  `plant leaf3 ${uplink} SymbolErrorCounter 4800`,
  "perfd host1 --interval 3600 2>/dev/null",
  "serve_pages host1",
  'echo "$address $password ${daemons[web]}"',
);
const [address, password, server] = served.split(" ");
const browser = await launchBrowser();
const page = await browser.newPage({
  httpCredentials: { username: "admin", password },
  viewport: { width: 1440, height: 900 },
});

/** With that of its workers. */
function serverCpuMs() {
  const ticks = readFileSync(`/proc/${server}/stat`, "utf8").split(" ").slice(13, 17);
  return TICK_MS * ticks.reduce((sum, text) => sum + Number(text), 0);
}

/** @param {number[]} values */
function median(values) {
  return values.sort((a, b) => a - b)[values.length >> 1];
}

/** @param {string} view */
async function load(view) {
  await page.goto("about:blank");
  const cpuBefore = serverCpuMs();
  await page.goto(`${address}/#/${view}`, { waitUntil: "commit" });
  const times = await page.evaluate(async () => {
    do await new Promise(requestAnimationFrame);
    while (
      document.body?.dataset.state !== "loaded" ||
      document.querySelector("canvas:not([data-drawn])")
    );
    await new Promise(requestAnimationFrame);
    const reports = performance
      .getEntriesByType("resource")
      .filter(({ name }) => /api\/(sql|v1\/(?!pulse))/.test(name));
    const data =
      Math.max(...reports.map(({ startTime, duration }) => startTime + duration)) -
      reports[0].startTime;
    return {
      data,
      drawn: performance.now(),
      failure: document.querySelector(".failed")?.textContent,
    };
  });
  if (times.failure) throw new Error(`#/${view}: ${times.failure}`);
  return { ...times, cpu: serverCpuMs() - cpuBefore };
}

/** The mean time of a frame, while zooming in and out again. */
async function zoomFrameMs() {
  await load("map");
  await settled(page);
  return page.evaluate(async () => {
    const [frames, began] = [60, performance.now()];
    for (let frame = 0; frame < frames; frame++) {
      const wheel = { deltaY: frame < frames / 2 ? -30 : 30, clientX: 500, clientY: 600 };
      document.querySelector("canvas")?.dispatchEvent(new WheelEvent("wheel", wheel));
      await new Promise(requestAnimationFrame);
    }
    return (performance.now() - began) / frames;
  });
}

try {
  console.log(`${hosts} hosts, ms\n    data    drawn      CPU`);
  for (const view of VIEWS) {
    const runs = [];
    while (runs.length < RUNS) runs.push(await load(view));
    const columns = [
      runs.map(({ data }) => data),
      runs.map(({ drawn }) => drawn),
      runs.map(({ cpu }) => cpu),
    ];
    console.log(
      `${columns.map((values) => median(values).toFixed(0).padStart(8)).join(" ")}  #/${view}`,
    );
  }
  console.log(
    `${(await zoomFrameMs()).toFixed(0).padStart(17)}           a frame of the map, zooming, with no GPU`,
  );
} finally {
  await Promise.all([browser.close(), shell.end()]);
}
