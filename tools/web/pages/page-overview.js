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

/** @param {Answer<Finding>} status */
function verdictOf(status) {
  if (!status.rows && !status.error) return { tone: "unknown", text: "Loading…" };
  const isCurrent = !status.error && !server.trouble;
  return VERDICTS[isCurrent ? Number(status.headers?.get("Sqlsm-Verdict") ?? 3) : 3];
}

/** @param {Answer<Finding>} problems */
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

/** @param {Finding[]} rows */
function statusList(rows) {
  const own = rows.filter(({ kind }) => !SHOWN_ELSEWHERE.has(kind));
  if (!rows.some(({ kind }) => kind === "counters")) {
    own.push({
      level: "unknown",
      kind: "counters",
      subject: null,
      detail: "none have been read, so errors and traffic are not known",
    });
  }
  const line = (/** @type {Finding} */ { level, kind, detail }) =>
    h("li", { key: kind }, h("b", {}, kind), h("span", {}, prose(detail)), badge(level));
  return h("ul.status", {}, own.map(line));
}

export function overviewPage() {
  const overview = ask("overview");
  const status = { ...overview, rows: overview.rows?.filter(({ subject }) => subject === null) };
  const problems = { ...overview, rows: overview.rows?.filter(({ subject }) => subject !== null) };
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
          panel("Status", shown(status, "Nothing is known.", statusList)),
          panel("Subnet managers", managers),
        ),
      ),
    ],
  };
}
