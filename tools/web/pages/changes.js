// The table of `smq changes`.
import { ask } from "./answers.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { answerTable } from "./table.js";
import { link, panel, timestamp } from "./widgets.js";

/**
 * @param {import("./answers.js").Answer<Reports["changes"]>} answer
 * @param {string} [node] The only one whose rows a change's page is to show.
 */
export function changesTable(answer, node) {
  return answerTable(
    "Changes",
    answer,
    "No change is on record.",
    [
      {
        title: "Change",
        of: "change",
        look: "number",
        cell: ({ change }) => link(["change", change], change, { node }),
      },
      { title: "When (UTC)", of: "at", cell: ({ at }) => timestamp(at) },
      {
        title: "Cause",
        of: "cause",
        look: "wide",
        cell: ({ change, cause, who, why }) => [
          link(["change", change], cause, { node }),
          [who, why].map(
            (text) => text && !cause.includes(text) && h("span.muted", {}, ` · ${text}`),
          ),
        ],
      },
      { title: "Nodes", of: "nodes", look: "number", cell: ({ nodes }) => number(nodes) },
    ],
    { most: Infinity },
  );
}

/**
 * @param {string} node
 * @param {string} [port]
 */
export function historyPanel(node, port) {
  const subject = port ? `${node}/${port}` : node;
  return panel(
    "History",
    changesTable(ask("changes", [subject], { limit: 10 }), node),
    link(["history"], "All", { node: subject }),
  );
}
