// Readings against time. Each is a step as wide as the time that it covers; what was not read is
// hatched, so that it cannot be taken for zero.
import { h } from "./dom.js";
import { time } from "./format.js";
import { redraw } from "./redraw.js";

/**
 * @typedef {Reports["readings"]} Reading
 * @typedef {{ name: string, of: "xmit_gbps" | "rcv_gbps" | "wait_percent" | "errors" | "discards", tone: string }} Series
 * @typedef {{ from: number, to: number, reading: Reading }} Step Its ends are from 0 to WIDTH.
 */

const WIDTH = 1000;
/** @type {number | undefined} Where the pointer is, on all plots at once. */
let pointed;

/**
 * The next round number.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/**
 * @param {Step[]} steps
 * @param {Series} series
 * @param {number} top
 */
function trace(steps, { of, tone }, top) {
  let [line, area, isJoined] = ["", "", false];
  for (const { from, to, reading } of steps) {
    const value = reading[of];
    const y = 100 - (100 * (value ?? 0)) / top;
    if (value !== null) {
      line += `${isJoined ? "L" : "M"}${from} ${y}H${to}`;
      area += `M${from} 100V${y}H${to}V100Z`;
    }
    isJoined = value !== null;
  }
  return [h("path.area", { d: area, class: tone }), h("path.line", { d: line, class: tone })];
}

/** @param {PointerEvent} event */
function point(event) {
  const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
  pointed =
    event.type === "pointerleave" ? undefined : (WIDTH * (event.clientX - box.left)) / box.width;
  redraw();
}

/**
 * @param {string} title
 * @param {Reading[]} readings Not empty, and oldest first.
 * @param {Series[]} allSeries
 * @param {{ format: (value: number) => string, least: number, endMs: number }} axes
 */
export function plot(title, readings, allSeries, { format, least, endMs }) {
  const startMs = Date.parse(readings[0].at) - 1000 * readings[0].seconds;
  const place = (/** @type {number} */ ms) =>
    Math.round((10 * WIDTH * (ms - startMs)) / (endMs - startMs)) / 10;
  const steps = readings.map((reading) => {
    const ms = Date.parse(reading.at);
    return { from: place(ms - 1000 * reading.seconds), to: place(ms), reading };
  });
  const known = steps.filter(({ reading }) => allSeries.some(({ of }) => reading[of] !== null));
  const top = roundUp(
    readings.reduce(
      (most, reading) => Math.max(most, ...allSeries.map(({ of }) => reading[of] ?? 0)),
      least,
    ),
  );
  const reading = steps.find(({ to }) => (pointed ?? WIDTH) <= to)?.reading;
  const legend = allSeries.map(({ name, of, tone }) => {
    const value = reading?.[of] ?? null;
    const text = value === null ? "not known" : `${reading?.at_least ? "≥ " : ""}${format(value)}`;
    return h("span.key", { class: tone }, `${name} `, h("b", {}, text));
  });

  return h(
    "figure.plot",
    { "aria-label": title },
    h("figcaption", {}, h("b", {}, title), legend),
    h(
      "div.canvas",
      { onpointermove: point, onpointerleave: point },
      h(
        "svg",
        { viewBox: `0 0 ${WIDTH} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
        h("path.known", {
          d: known.map(({ from, to }) => `M${from - 1} 0H${to + 1}V100H${from - 1}Z`).join(""),
        }),
        h("path.grid", { d: `M0 0H${WIDTH}M0 50H${WIDTH}M0 100H${WIDTH}` }),
        allSeries.map((series) => trace(steps, series, top)),
        pointed !== undefined && h("path.pointer", { d: `M${pointed} 0V100` }),
      ),
      known.length > 0 && h("span.top-value", {}, format(top)),
    ),
    h(
      "div.axis",
      {},
      h("span", {}, time(startMs).slice(5)),
      pointed !== undefined && reading && h("b", {}, time(reading.at).slice(11)),
      h("span", {}, time(endMs).slice(5)),
    ),
  );
}
