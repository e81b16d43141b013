// The plots and the error counters of a node or a port.
import { ask } from "./answers.js";
import { h } from "./dom.js";
import { number, rate, time } from "./format.js";
import { plot } from "./plot.js";
import { server } from "./pulse.js";
import { param } from "./route.js";
import { answerTable } from "./table.js";
import { shownTime } from "./time-picker.js";
import { choice, panel, shown, timestamp } from "./widgets.js";

/** @type {[string, string][]} */
const PERIODS = [
  ["1", "Hour"],
  ["", "Day"],
  ["168", "Week"],
  ["720", "Month"],
];

/** smq counts an age back from now, so in the past the period's start is given as a time. */
function since() {
  const hours = Number(param("hours"));
  if (!(hours > 0 && hours < 1e5)) return null;
  return param("at") ? new Date(shownTime() - hours * 3_600_000).toISOString() : `${hours}h ago`;
}

/** @param {Reports["readings"][]} readings */
function plots(readings) {
  const lastMs = Date.parse(readings[readings.length - 1].at);
  const isStale = Boolean((param("at") ? ask("pulse").rows?.[0] : server.pulse)?.counters_stale);
  const endMs = isStale ? Math.max(lastMs, shownTime()) : lastMs;
  return [
    isStale
      ? h("p.note", {}, `Stale: no counters have been read since ${time(lastMs)} UTC.`)
      : null,
    h(
      "div.plots",
      {},
      plot(
        "Traffic",
        readings,
        [
          { name: "sent", of: "xmit_gbps", tone: "first" },
          { name: "received", of: "rcv_gbps", tone: "second" },
        ],
        { format: rate, least: 1e-6, endMs },
      ),
      plot(
        "Errors",
        readings,
        [
          { name: "physical", of: "errors", tone: "critical" },
          { name: "discards", of: "discards", tone: "warning" },
        ],
        { format: number, least: 10, endMs },
      ),
      plot(
        "Waiting to send",
        readings,
        [{ name: "share of time", of: "wait_percent", tone: "planned" }],
        {
          format: (percent) => `${percent}%`,
          least: 1,
          endMs,
        },
      ),
    ),
  ];
}

/**
 * @param {string} title
 * @param {string} subject A node or a port, as smq takes it.
 */
export function countersPanel(title, subject) {
  const readings = ask("readings", [subject], { since: since() });
  const rises = ask("rises", [subject], { since: since() });
  const none =
    "No counters were read here in this period, so its traffic and errors are not known. sqlsm-perfd reads them.";

  return panel(
    title,
    [
      shown(readings, none, plots),
      Boolean(readings.rows?.length) &&
        answerTable(
          title,
          rises,
          "No error counter was seen to rise in this period.",
          [
            { title: "Port", of: "port", look: "number" },
            { title: "Counter", of: "counter" },
            {
              title: "Rose by",
              of: "increase",
              look: "number",
              cell: (row) => `${row.at_least ? "≥ " : ""}${number(row.increase)}`,
            },
            { title: "Last (UTC)", of: "last_at", cell: ({ last_at }) => timestamp(last_at) },
            { title: "Excuse", of: "excuse", look: "wide" },
          ],
          { most: 10 },
        ),
    ],
    choice("hours", PERIODS),
  );
}
