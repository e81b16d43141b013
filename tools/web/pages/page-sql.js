// The read-only SQL console, with the schema beside it.
import { ask, askSql } from "./answers.js";
import { messageOf, request } from "./api.js";
import { h } from "./dom.js";

import { redraw } from "./redraw.js";
import { go, hrefWith, param } from "./route.js";
import { table } from "./table.js";
import { button, empty, failure, heading, panel, shown, valuesOf } from "./widgets.js";

const EXAMPLES = [
  ["Links by rate", "SELECT mbps / 1000 AS gbps, count(*) AS links\nFROM links GROUP BY mbps"],
  [
    "Cables most often lost",
    "SELECT a.name AS a, a_port, b.name AS b, b_port, losses\nFROM cables\nJOIN known_nodes a ON a.guid = a_guid\nJOIN known_nodes b ON b.guid = b_guid\nWHERE losses ORDER BY losses DESC LIMIT 20",
  ],
  [
    "Errors by counter",
    "SELECT counter, sum(increase) AS increase\nFROM port_errors GROUP BY counter ORDER BY increase DESC",
  ],
];

let runs = 0;
let schemaFilter = "";
let downloadError = "";

function editor() {
  return /** @type {HTMLTextAreaElement} */ (document.getElementById("sql"));
}

/** @param {Event} event */
function run(event) {
  const address = hrefWith({ q: valuesOf(event).q });
  event.preventDefault();
  downloadError = "";
  if (address === location.hash) runs++;
  go(address);
  redraw();
}

/** @param {KeyboardEvent} event */
function runOnControlEnter(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor().form?.requestSubmit();
}

async function download() {
  try {
    const { text } = await request("api/sql", {
      sql: param("q"),
      at: param("at") || undefined,
      format: "csv",
    });
    const url = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href: url, download: "sqlsm.csv" }).click();
    URL.revokeObjectURL(url);
  } catch (error) {
    downloadError = messageOf(error);
    redraw();
  }
}

/** @param {string} text */
function insert(text) {
  editor().setRangeText(text, editor().selectionStart, editor().selectionEnd, "end");
  editor().focus();
}

/** @param {Reports["schema"][]} rows */
function schemaList(rows) {
  const views = rows.filter(({ column }) => column === null);
  const text = schemaFilter.trim().toLowerCase();
  const entry = (/** @type {Reports["schema"]} */ { view, meaning }) => {
    const columns = rows.filter((row) => row.view === view && row.column !== null);
    if (![view, ...columns.map(({ column }) => column)].join(" ").toLowerCase().includes(text))
      return null;
    return h(
      "details",
      { key: view },
      h("summary", {}, h("code", {}, view), h("span", {}, meaning)),
      h(
        "p",
        {},
        h("a", { href: hrefWith({ q: `SELECT * FROM ${view} LIMIT 100` }) }, "Show 100 rows"),
      ),
      h(
        "dl",
        {},
        columns.map((row) => [
          h(
            "dt",
            {},
            button(row.column, () => insert(row.column ?? ""), { title: "Insert it" }),
          ),
          h("dd", {}, row.meaning),
        ]),
      ),
    );
  };
  const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) => {
    schemaFilter = target.value;
    redraw();
  };
  return [
    h(
      "div.filter",
      {},
      h("input", {
        type: "search",
        placeholder: "A view or a column",
        "aria-label": "Filter the schema",
        value: schemaFilter,
        oninput,
      }),
    ),
    h("div.schema", {}, views.map(entry)),
  ];
}

/** @param {string} sql */
function resultPanel(sql) {
  const answer = askSql(sql, runs);
  /** @type {string[]} A row's keys would not do: those that look like numbers change places. */
  const names = JSON.parse(decodeURIComponent(answer.headers?.get("Sqlsm-Columns") ?? "[]"));
  const result = shown(answer, "The query gave no rows.", (rows) =>
    table(
      `Result of ${names}`,
      rows,
      names.map((name) => ({
        title: name,
        of: name,
        look: typeof rows[0][name] === "number" ? "number" : undefined,
        cell: (row) => row[name] ?? h("span.muted", {}, "NULL"),
      })),
    ),
  );
  return panel(
    "Result",
    [downloadError && failure(downloadError), result],
    answer.rows && button("Download CSV", download),
  );
}

export function sqlPage() {
  const sql = param("q");
  const form = h(
    "form.console",
    { onsubmit: run },
    h("textarea", {
      id: "sql",
      name: "q",
      rows: 7,
      required: true,
      value: sql,
      spellcheck: "false",
      "aria-label": "SQL",
      placeholder: "SELECT name, lid FROM nodes WHERE type = 'switch'",
      onkeydown: runOnControlEnter,
    }),
    h(
      "div.tools",
      {},
      h("button.primary", { title: "Ctrl+Enter" }, "Run"),
      h("span.muted", {}, "Ctrl+Enter. It only reads. Try:"),
      EXAMPLES.map(([title, q]) => h("a", { href: hrefWith({ q }) }, title)),
    ),
  );
  return {
    title: "SQL",
    content: [
      heading("", "SQL"),
      h(
        "div.columns",
        {},
        h(
          "div.stack",
          {},
          panel("Query", form),
          sql ? resultPanel(sql) : panel("Result", empty("No query has been run.")),
        ),
        panel("Schema", shown(ask("schema", [], { at: "" }), "No view is known.", schemaList)),
      ),
    ],
  };
}
