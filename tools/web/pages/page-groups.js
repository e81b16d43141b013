// The multicast groups, and one with its members.
import { ask } from "./answers.js";
import { h } from "./dom.js";
import { number, portName } from "./format.js";
import { answerTable } from "./table.js";
import { code, facts, heading, link, panel, shown } from "./widgets.js";

/** @typedef {Reports["mcast"]} Group */

/** @param {Group} group */
function partitionLink({ pkey, partition }) {
  return link(["partition", pkey], partition || pkey);
}

/**
 * @param {import("./answers.js").Answer<Group>} answer
 * @param {boolean} isBrief
 */
export function groupsTable(answer, isBrief) {
  /** @type {import("./table.js").Column<Group>[]} */
  const columns = [
    { title: "MGID", of: "mgid", look: "code", cell: ({ mgid }) => link(["group", mgid], mgid) },
    { title: "Members", of: "members", look: "number", cell: ({ members }) => number(members) },
    { title: "MLID", of: "mlid", look: "code" },
    { title: "Partition", of: "partition", cell: partitionLink },
    { title: "Gb/s", of: "gbps", look: "number" },
    { title: "MTU", of: "mtu", look: "number" },
    { title: "SL", of: "sl", look: "number" },
    { title: "Made by", of: "made_by", look: "wide" },
  ];
  return answerTable(
    "Groups",
    answer,
    "No multicast group is known.",
    isBrief ? columns.slice(0, 2) : columns,
    { most: isBrief ? 15 : 100 },
  );
}

export function groupsPage() {
  return {
    title: "Groups",
    content: [heading("", "Multicast groups"), panel("Groups", groupsTable(ask("mcast"), false))],
  };
}

/** @param {Group} group */
function groupView(group) {
  const members = answerTable(
    "Members",
    ask("group", [group.mgid]),
    "No port is known to have joined it.",
    [
      {
        title: "Port",
        of: "name",
        cell: ({ name, node_guid, port }) => link(["node", node_guid], portName(name, port)),
      },
      { title: "GUID", of: "port_guid", look: "code" },
      { title: "Joined as", of: "joined_as", look: "wide" },
    ],
  );
  const about = facts([
    ["MLID", code(group.mlid)],
    ["Others on its MLID", number(group.shared_with)],
    ["Partition", partitionLink(group)],
    ["Rate", `${group.gbps} Gb/s`],
    ["MTU", group.mtu],
    ["SL", group.sl],
    ["Made by", group.made_by],
  ]);
  return [
    heading("Group", group.mgid),
    h("div.columns", {}, panel("Members", members), panel("Facts", about)),
  ];
}

/** @param {string} mgid */
export function groupPage(mgid) {
  const answer = ask("mcast");
  const rows = answer.rows?.filter((row) => row.mgid === mgid.toLowerCase());
  return {
    title: mgid,
    content: shown({ ...answer, rows }, `No group ${mgid} exists at this moment.`, ([group]) =>
      groupView(group),
    ),
  };
}
