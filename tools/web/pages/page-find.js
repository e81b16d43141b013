// What a text names. If that is one thing, its page opens instead.
import { ask } from "./answers.js";
import { href, param, replace } from "./route.js";
import { answerTable } from "./table.js";
import { heading, link, panel } from "./widgets.js";

const MOST = 200;

/** @param {Reports["find"]} found */
function pathOf({ kind, id, port }) {
  if (port !== null) return [kind, id, port];
  return [kind === "partition" || kind === "group" ? kind : "node", id];
}

export function findPage() {
  const text = param("q");
  const answer = ask("find", [text], { limit: MOST });
  const rows = answer.rows ?? [];
  const best = rows[0]?.exact ? rows.filter(({ exact }) => exact) : rows;

  if (best.length === 1 && !answer.loading) replace(href(pathOf(best[0])));
  const matches = answerTable(
    "Matches",
    answer,
    "No node, port, partition or group matches at this moment.",
    [
      { title: "Name", of: "name", cell: (found) => link(pathOf(found), found.name) },
      { title: "Kind", of: "kind" },
      { title: "GUID or key", of: "id", look: "code" },
      { title: "Detail", of: "detail", look: "wide" },
    ],
  );
  return {
    title: text,
    content: [
      heading("Find", text),
      panel(rows.length === MOST ? `The first ${MOST} matches` : "Matches", matches),
    ],
  };
}
