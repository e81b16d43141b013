// What one change did, and what differs between two moments.
import { ask } from "./answers.js";
import { commandButton } from "./command.js";
import { h } from "./dom.js";
import { number, words } from "./format.js";
import { href, hrefWith, param } from "./route.js";
import { table } from "./table.js";
import {
  addressForm,
  code,
  empty,
  facts,
  field,
  heading,
  link,
  panel,
  shown,
  subjectLink,
  timestamp,
} from "./widgets.js";

/** @typedef {Reports["diff"]} Line */

const LINES_PER_VIEW = 200;

/**
 * A row of buttons for the views that the lines are about, and the lines of the chosen one.
 * @param {Line[]} lines
 */
function linesTable(lines) {
  /** @type {Map<string, number>} */
  const counts = new Map([["", lines.length]]);
  for (const { object } of lines) counts.set(object, (counts.get(object) ?? 0) + 1);
  const chosen = counts.has(param("view")) ? param("view") : "";
  const chip = (/** @type {[string, number]} */ [view, count]) =>
    h(
      "a",
      { href: hrefWith({ view }), "aria-current": view === chosen && "true" },
      `${words(view || "all")} `,
      h("small", {}, number(count)),
    );
  const value = (/** @type {string} */ tag, /** @type {Line["old"]} */ text) =>
    text === null ? h("span.muted", {}, "none") : h(tag, {}, text);

  return [
    h("div.chips", {}, [...counts].map(chip)),
    table("Rows", chosen ? lines.filter(({ object }) => object === chosen) : lines, [
      { title: "View", of: "object", cell: ({ object }) => words(object) },
      { title: "Node", of: "node", cell: ({ node }) => node && subjectLink(node) },
      { title: "What", of: "key" },
      { title: "Before", of: "old", cell: (line) => value("del", line.old) },
      { title: "After", of: "new", look: "wide", cell: (line) => value("ins", line.new) },
    ]),
  ];
}

/**
 * @param {Reports["show"][]} rows
 * @param {number} limit
 */
function changeView(rows, limit) {
  const [{ change, at, cause, sm_guid }] = rows;
  const lines = rows.filter((row) => row.object !== null);
  const isCut = lines.length > 0 && lines.length < rows.length;
  const isOfPolicy = lines.some(({ object }) => object === "policy" || object.endsWith("_edits"));
  const { previous, next, who, why } = ask("moment", [], { at: change }).rows?.[0] ?? {};
  const step = (/** @type {string} */ text, /** @type {number | null | undefined} */ id) =>
    id && h("a.button", { href: href(["change", id]) }, text);
  const about = facts([
    ["Cause", cause],
    ["Asked by", who],
    ["Why", why],
    ["When (UTC)", timestamp(at)],
    ["By the SM on", sm_guid && link(["node", sm_guid], code(sm_guid))],
    [
      "The fabric",
      [
        previous && [link(["map"], "just before", { at: previous }), " · "],
        link(["map"], "just after", { at: change }),
        " · ",
        link(["diff"], "all that has changed since", { from: change, at: null }),
      ],
    ],
  ]);

  return [
    heading("", `Change ${change}`, null, [
      step("‹ Earlier", previous),
      step("Later ›", next),
      isOfPolicy &&
        previous &&
        commandButton("Revert", {
          title: `Revert change ${change}`,
          words: () => ["revert", String(change)],
        }),
    ]),
    h(
      "div.stack",
      {},
      panel("Facts", about),
      panel(
        param("node") ? `Rows of ${lines[0]?.node ?? param("node")}` : "Rows",
        [
          isCut &&
            h(
              "p.note",
              {},
              `It has more: these are the first ${number(limit)} rows or fewer of each view. `,
              h("a", { href: hrefWith({ limit: 10 * limit }) }, "Read more"),
            ),
          lines.length ? linesTable(lines) : empty("It left no row different."),
        ],
        param("node") && h("a", { href: hrefWith({ node: null }) }, "Of all nodes"),
      ),
    ),
  ];
}

/** @param {string} change */
export function changePage(change) {
  const limit = Number(param("limit")) || LINES_PER_VIEW;
  // A change is the same from any later moment, and is not to be hidden by an earlier one.
  const answer = ask("show", param("node") ? [change, param("node")] : [change], { limit, at: "" });
  return {
    title: `Change ${change}`,
    content: shown(answer, "There is no such change.", (rows) => changeView(rows, limit)),
  };
}

export function diffPage() {
  const [from, to] = [param("from"), param("to")];
  const form = addressForm(
    [
      field("From", "from", { required: true, placeholder: "2h ago, a time, a change" }),
      field("To", "to", { placeholder: param("at") ? "the moment shown" : "now" }),
    ],
    "Compare",
  );
  const difference = from
    ? shown(
        ask("diff", to ? [from, to] : [from], to ? { at: "" } : {}),
        "Nothing differs between these two moments.",
        linesTable,
      )
    : empty("Give a moment. What changed and then changed back is left out.");
  return {
    title: "Difference",
    content: [heading("", "Compare two moments"), panel("Difference", [form, difference])],
  };
}
