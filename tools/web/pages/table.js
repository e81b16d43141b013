// A table that sorts, filters, and shows a long answer a part at a time.
import { h } from "./dom.js";
import { naturally, number, plural } from "./format.js";
import { redraw } from "./redraw.js";
import { button, empty, prose, shown } from "./widgets.js";

/** @import { Content } from "./dom.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {keyof Row} of What it sorts by, and shows unless there is a `cell`.
 * @property {(row: Row) => Content} [cell]
 * @property {"number" | "wide" | "code"} [look] Only a wide one wraps.
 */

/** @typedef {{ filter: string, sortedBy: number, descending: boolean, most: number }} Choices */

const FILTER_FROM_ROWS = 16;
/** @type {Map<string, Choices>} By the table's name. */
const choicesOf = new Map();
/** @type {WeakMap<object, { key: string, rows: unknown[] }>} */
const arranged = new WeakMap();

export function forgetTables() {
  choicesOf.clear();
}

/**
 * @param {unknown} a
 * @param {unknown} b
 */
function compare(a, b) {
  if (typeof a === "number" && typeof b === "number") return a - b;
  return naturally(String(a ?? ""), String(b ?? ""));
}

/**
 * @template {object} Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {Choices} choices
 */
function arrange(rows, columns, { filter, sortedBy, descending }) {
  const key = `${sortedBy} ${descending} ${filter}`;
  const known = arranged.get(rows);
  if (known?.key === key) return /** @type {Row[]} */ (known.rows);

  const text = filter.trim().toLowerCase().replaceAll("_", " ");
  const matches = (/** @type {Row} */ row) =>
    Object.values(row).join("\n").toLowerCase().replaceAll("_", " ").includes(text);
  const kept = text ? rows.filter(matches) : [...rows];
  const by = columns[sortedBy]?.of;
  if (by !== undefined) kept.sort((a, b) => (descending ? -1 : 1) * compare(a[by], b[by]));
  arranged.set(rows, { key, rows: kept });
  return kept;
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {number} index
 * @param {Choices} choices
 */
function headCell(column, index, choices) {
  const isSorted = choices.sortedBy === index;
  const sort = () => {
    choices.sortedBy = isSorted && choices.descending ? -1 : index;
    choices.descending = isSorted && !choices.descending;
    redraw();
  };
  const order = isSorted && (choices.descending ? "descending" : "ascending");
  const props = { scope: "col", class: column.look, "aria-sort": order };
  return h("th", props, column.title && button(column.title, sort));
}

/**
 * @param {string} name
 * @param {Choices} choices
 * @param {string} count
 */
function filterBar(name, choices, count) {
  const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) => {
    choices.filter = target.value;
    redraw();
  };
  return h(
    "div.filter",
    {},
    h("input", {
      type: "search",
      placeholder: "Filter",
      "aria-label": `Filter ${name}`,
      oninput,
      value: choices.filter,
    }),
    h("span.muted", {}, count),
  );
}

/**
 * @template {object} Row
 * @param {string} name Tells it from the page's other tables.
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {{ most?: number, filter?: boolean }} options
 */
export function table(name, rows, columns, { most = 100, filter = true } = {}) {
  const choices = choicesOf.get(name) ?? { filter: "", sortedBy: -1, descending: false, most };
  const kept = arrange(rows, columns, choices);
  const left = kept.length - choices.most;
  const showMore = () => {
    choices.most += Math.max(choices.most, 100);
    redraw();
  };
  const line = (/** @type {Row} */ row) =>
    h(
      "tr",
      { key: Object.values(row).slice(0, 3).join() },
      columns.map(({ of, cell, look }) =>
        h(
          "td",
          { class: look },
          cell ? cell(row) : (look === "wide" ? prose : String)(String(row[of] ?? "")),
        ),
      ),
    );
  const count = `${choices.filter && `${number(kept.length)} of `}${plural(rows.length, "row")}`;

  choicesOf.set(name, choices);
  return [
    ((filter && rows.length >= FILTER_FROM_ROWS) || choices.filter) &&
      filterBar(name, choices, count),
    h(
      "div.scroller",
      {},
      h(
        "table",
        { "aria-label": name },
        h(
          "thead",
          {},
          h(
            "tr",
            {},
            columns.map((column, index) => headCell(column, index, choices)),
          ),
        ),
        h("tbody", {}, kept.slice(0, choices.most).map(line)),
      ),
    ),
    kept.length === 0 && empty("No row matches the filter."),
    left > 0 && h("p.more", {}, button(`Show more (${number(left)} left)`, showMore)),
  ];
}

/**
 * @template {object} Row
 * @param {string} name
 * @param {import("./answers.js").Answer<Row>} answer
 * @param {Content} ifEmpty
 * @param {Column<Row>[]} columns
 * @param {{ most?: number, filter?: boolean }} [options]
 */
export function answerTable(name, answer, ifEmpty, columns, options) {
  return shown(answer, ifEmpty, (rows) => table(name, rows, columns, options));
}
