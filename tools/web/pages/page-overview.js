// Health, the pair, problems worst first, and recent changes.
import { ask } from "./answers.js";
import { changesTable } from "./changes.js";
import { h } from "./dom.js";
import { findingsTable } from "./findings.js";
import { number, plural } from "./format.js";
import { server } from "./pulse.js";
import { href, param } from "./route.js";
import { answerTable } from "./table.js";
import { badge, link, panel, prose, shown } from "./widgets.js";

/** @import { Answer } from "./answers.js" */

/** By the verdict of `smq status`, which is its exit code. */
const VERDICTS = [
  { tone: "good", text: "Healthy" },
  { tone: "warning", text: "Warning" },
  { tone: "critical", text: "Critical" },
  { tone: "unknown", text: "Unknown" },
];
/** These rows of `smq status` have a tile or a panel of their own. */
const SHOWN_ELSEWHERE = new Set(["nodes", "links", "last change"]);

/**
 * @param {string} title
 * @param {string} value
 * @param {string} remark
 * @param {{ tone?: string, path?: string }} options
 */
function tile(title, value, remark, { tone, path }) {
  const props = {
    class: tone,
    href: path && href([path]),
    "aria-label": `${title}: ${value}, ${remark}`,
    role: !path && "status",
  };
  return h(
    path ? "a.tile" : "div.tile.health",
    props,
    h("span", {}, title),
    h("b", {}, value),
    h("small", {}, remark),
  );
}

/** @param {Answer<Reports["status"]>} status */
function verdictOf(status) {
  if (!status.rows && !status.error) return { tone: "unknown", text: "Loading…" };
  const isCurrent = !status.error && !server.trouble;
  return VERDICTS[isCurrent ? Number(status.headers?.get("Sqlsm-Verdict") ?? 3) : 3];
}

/** @param {Answer<Reports["problems"]>} problems */
function problemCounts({ rows }) {
  if (!rows) return "problems not known";
  const counts = ["critical", "warning", "notice"].flatMap((level) => {
    const count = rows.filter((row) => row.level === level).length;
    return count ? [plural(count, level, level === "critical" ? level : undefined)] : [];
  });
  return counts.join(", ") || "no problems";
}

/** @param {Answer<Reports["census"]>} census */
function censusTiles({ rows, error }) {
  return ["Adapters", "Switches", "Cables"].map((title) => {
    const row = rows?.find(({ item }) => item === title.toLowerCase());
    if (!row) return tile(title, "–", error ? "not known" : "loading…", { path: "map" });
    const remark = row.missing ? `${number(row.missing)} missing` : "none missing";
    return tile(title, number(row.up), remark, { path: "map", tone: row.missing ? "lacking" : "" });
  });
}

/**
 * @param {Reports["status"][]} rows
 * @param {Reports["problems"][]} problems
 */
function statusList(rows, problems) {
  const kinds = new Set(problems.map(({ kind }) => kind.replaceAll("_", " ")));
  const own = rows.filter(({ item }) => !SHOWN_ELSEWHERE.has(item) && !kinds.has(item));
  if (!rows.some(({ item }) => item === "counters")) {
    own.push({
      item: "counters",
      level: "unknown",
      value: "none have been read, so errors and traffic are not known",
    });
  }
  return h(
    "ul.status",
    {},
    own.map(({ item, level, value }) =>
      h("li", { key: item }, h("b", {}, item), h("span", {}, prose(value)), badge(level)),
    ),
  );
}

export function overviewPage() {
  const [status, problems] = [ask("status"), ask("problems")];
  const verdict = verdictOf(status);
  const managers = answerTable("Subnet managers", ask("managers"), "No subnet manager is known.", [
    {
      title: "Node",
      of: "name",
      cell: ({ name, node_guid, guid }) => (node_guid ? link(["node", node_guid], name) : guid),
    },
    { title: "State", of: "state", cell: ({ state }) => badge(state) },
    { title: "Priority", of: "priority", look: "number" },
    { title: "Pair", of: "pair", look: "wide" },
  ]);

  return {
    title: `${verdict.text} · Overview`,
    content: [
      h("h1.unseen", {}, "Overview"),
      h(
        "div.tiles",
        {},
        tile(
          param("at") ? "Health then" : "Health",
          verdict.text,
          problemCounts(problems),
          verdict,
        ),
        censusTiles(ask("census")),
      ),
      h(
        "div.columns",
        {},
        h(
          "div.stack",
          {},
          panel("Problems", findingsTable("Problems", problems, "No problem is known.")),
          panel(
            "Recent changes",
            changesTable(ask("changes", [], { limit: 12 })),
            link(["history"], "All"),
          ),
        ),
        h(
          "div.stack",
          {},
          panel(
            "Status",
            shown(status, "Nothing is known.", (rows) => statusList(rows, problems.rows ?? [])),
          ),
          panel("Subnet managers", managers),
        ),
      ),
    ],
  };
}
