// The table of `smq problems` and of `smq job`.
import { words } from "./format.js";
import { answerTable } from "./table.js";
import { badge, subjectLink } from "./widgets.js";

/**
 * @param {string} name
 * @param {import("./answers.js").Answer<Finding>} answer
 * @param {string} ifEmpty
 */
export function findingsTable(name, answer, ifEmpty) {
  return answerTable(
    name,
    answer,
    ifEmpty,
    [
      { title: "Level", of: "level", cell: ({ level }) => badge(level) },
      { title: "Kind", of: "kind", cell: ({ kind }) => words(kind) },
      { title: "Subject", of: "subject", cell: ({ subject }) => subject && subjectLink(subject) },
      { title: "Detail", of: "detail", look: "wide" },
    ],
    { most: 25 },
  );
}
