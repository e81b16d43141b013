// The timeline, and the changes of a period.
import { ask } from "./answers.js";
import { changesTable } from "./changes.js";
import { h } from "./dom.js";
import { plural, time } from "./format.js";
import { href, hrefWith, param } from "./route.js";
import { timelineBars } from "./timeline.js";
import { addressForm, field, heading, panel, shown } from "./widgets.js";

const PAGE_OF_CHANGES = 50;

/** @param {Reports["timeline"][]} parts */
function timeline(parts) {
  const zoom = (/** @type {Reports["timeline"]} */ { from, to, changes, in_gap }) => {
    const title = `${time(from)}: ${plural(changes, "change")}${in_gap ? "; part of this time has no record" : ""}`;
    return h("a", { href: changes ? hrefWith({ from, to, limit: null }) : null, title });
  };
  return h(
    "div.timeline",
    {},
    h("div.track", {}, timelineBars(parts), h("div.parts", {}, parts.map(zoom))),
    h(
      "div.axis",
      {},
      h("span", {}, time(parts[0].from)),
      h("span", {}, "A bar opens its time"),
      h("span", {}, time(parts[parts.length - 1].to)),
    ),
  );
}

export function historyPage() {
  const [node, from, to] = [param("node"), param("from"), param("to")];
  const limit = Number(param("limit")) || PAGE_OF_CHANGES;
  const changes = ask("changes", node ? [node] : [], { from, to, limit });
  const hasMore = changes.rows?.length === limit;
  const moment = { placeholder: "2h ago, a time, a change" };

  return {
    title: "History",
    content: [
      heading(
        "",
        "History",
        null,
        h("a.button", { href: href(["diff"], { from, to }) }, "Compare two moments"),
      ),
      h(
        "div.stack",
        {},
        panel(
          "Timeline",
          shown(ask("timeline", [], { from, to }), "No change is on record.", timeline),
          (from || to) && h("a", { href: hrefWith({ from: null, to: null }) }, "Whole history"),
        ),
        panel("Changes", [
          addressForm(
            [
              field("Node or port", "node", { placeholder: "any" }),
              field("From", "from", moment),
              field("To", "to", moment),
            ],
            "Show",
          ),
          changesTable(changes, node.replace(/\/\d+$/, "")),
          hasMore &&
            h("p.more", {}, h("a", { href: hrefWith({ limit: 2 * limit }) }, "Show older changes")),
        ]),
      ),
    ],
  };
}
