// What the page on show has asked for. A page asks at every redraw, and gets what is known so far;
// an answer is fetched when it is new or out of date, and forgotten once nobody asks for it.
import { Failure, messageOf, request } from "./api.js";
import { server, serverNow } from "./pulse.js";
import { redraw } from "./redraw.js";
import { param, queryOf } from "./route.js";

/**
 * @template Row
 * @typedef {object} Answer
 * @property {Row[]} [rows] The same array for as long as the answer is the same.
 * @property {Headers} [headers]
 * @property {string} [error] With rows, it is why they could not be brought up to date.
 * @property {boolean} loading There are no rows yet, or they are another moment's.
 */

/**
 * @typedef {Answer<never> & { text?: string, at?: string, stamp?: string, restUntil: number,
 *   asked: boolean, fetching?: AbortController }} Entry
 */

/** These depend on the history alone: not on counters, the daemon or the clock. */
const OF_HISTORY = new Set(
  "cable census changes diff group layout mcast members node partition partitions path pkeys schema show".split(
    " ",
  ),
);
const OLDEST_MS = 15_000;
/** On a busy fabric, a page takes no more than a quarter of one of the server's workers. */
const REST_FACTOR = 3;

/** @type {Map<string, Entry>} */
const entries = new Map();

/**
 * What must stay the same for an answer to hold.
 * @param {string} report
 * @param {string} at
 */
function stampOf(report, at) {
  const { change, changed_at } = server.pulse ?? {};
  if (at && report !== "moment") return "past";
  if (OF_HISTORY.has(report)) return `${change} ${changed_at}`;
  return JSON.stringify({ ...server.pulse, now: Math.floor(serverNow() / OLDEST_MS) });
}

/**
 * An integer too large for JavaScript keeps its digits, as text.
 * @param {string} text
 */
function parse(text) {
  /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
  const keepDigits = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
  return JSON.parse(text, /":-?\d{16}/.test(text) ? keepDigits : undefined);
}

/**
 * @param {Entry} entry
 * @param {(signal: AbortSignal) => ReturnType<typeof request>} send
 */
async function refresh(entry, send) {
  const fetching = new AbortController();
  const began = performance.now();
  entry.fetching?.abort();
  entry.fetching = fetching;
  try {
    const { text, headers } = await send(fetching.signal);
    if (fetching.signal.aborted) return;
    if (text !== entry.text) entry.rows = parse(text);
    Object.assign(entry, { text, headers, error: undefined });
  } catch (error) {
    if (fetching.signal.aborted) return;
    const mayPass = error instanceof Failure && (error.status === 0 || error.status >= 500);
    if (!mayPass || entry.loading) entry.rows = entry.text = undefined;
    if (mayPass) entry.stamp = undefined;
    entry.error = messageOf(error);
  }
  const restMs = Math.max(REST_FACTOR * (performance.now() - began), entry.stamp ? 0 : 2000);
  Object.assign(entry, {
    fetching: undefined,
    loading: false,
    restUntil: performance.now() + restMs,
  });
  redraw();
}

/**
 * @param {string} key
 * @param {string} at
 * @param {string} stamp
 * @param {(signal: AbortSignal) => ReturnType<typeof request>} send
 */
function follow(key, at, stamp, send) {
  const entry = entries.get(key) ?? { loading: true, restUntil: 0, asked: true };
  const isNew = entry.at !== at;
  const isDue = entry.stamp !== stamp && !entry.fetching && performance.now() >= entry.restUntil;

  entries.set(key, entry);
  entry.asked = true;
  if (isNew || (isDue && !server.trouble)) {
    Object.assign(entry, { at, stamp, loading: isNew });
    void refresh(entry, send);
  }
  return entry;
}

/**
 * @param {keyof Reports} report
 * @param {(string | number)[]} args
 * @param {import("./route.js").Params} options
 */
export function reportPath(report, args = [], options = {}) {
  const query = queryOf(options);
  for (const arg of args) query.append("arg", String(arg));
  return `api/v1/${report}?${query}`;
}

/**
 * One of smq's reports, as of the time picker's moment unless `options.at` gives another.
 * @template {keyof Reports} Name
 * @param {Name} report
 * @param {(string | number)[]} args
 * @param {import("./route.js").Params} options
 * @returns {Answer<Reports[Name]>}
 */
export function ask(report, args = [], options = {}) {
  const at = String(options.at ?? param("at"));
  return follow(
    reportPath(report, args, options) + ("at" in options),
    at,
    stampOf(report, at),
    (signal) => request(reportPath(report, args, { ...options, at }), undefined, signal),
  );
}

/**
 * @param {string} sql
 * @param {number} run Another number asks afresh.
 * @returns {Answer<Record<string, string | number | null>>}
 */
export function askSql(sql, run) {
  const at = param("at");
  return follow(`${run} ${sql}`, at, stampOf("sql", at), (signal) =>
    request("api/sql", at ? { sql, at } : { sql }, signal),
  );
}

/** Call it after each redraw. Returns whether all that the page asked for has been answered. */
export function forgetUnasked() {
  for (const [key, entry] of entries) {
    if (!entry.asked) {
      entry.fetching?.abort();
      entries.delete(key);
    }
    entry.asked = false;
  }
  return [...entries.values()].every((entry) => !entry.loading);
}
