// The partitions, and one with its members.
import { ask } from "./answers.js";
import { commandButton } from "./command.js";
import { h } from "./dom.js";
import { number, portName } from "./format.js";
import { groupsTable } from "./page-groups.js";
import { param } from "./route.js";
import { answerTable } from "./table.js";
import {
  badge,
  choice,
  code,
  facts,
  field,
  heading,
  link,
  panel,
  shown,
  timestamp,
} from "./widgets.js";

/** @param {boolean} required */
function membersField(required) {
  const props = {
    name: "members",
    rows: 3,
    required,
    spellcheck: "false",
    placeholder: "gpu[001-016]",
  };
  return h(
    "label.field.whole",
    {},
    h("span", {}, "Members, one a line: a node, a port GUID or a host list"),
    h("textarea", props),
  );
}

/**
 * @param {string} name One of smctl's flags.
 * @param {string} label
 */
function flagField(name, label) {
  return h("label.flag", {}, h("input", { type: "checkbox", name }), label);
}

/** @param {Record<string, string>} values */
function editWords(values) {
  const members = (values.members ?? "")
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  const flags = ["limited", "index0", "ipoib"]
    .filter((name) => values[name])
    .map((name) => `--${name}`);
  const settings = ["pkey", "sl"].flatMap((name) =>
    values[name] ? [`--${name}`, values[name]] : [],
  );
  return [...settings, ...flags, ...members];
}

function newPartitionButton() {
  return commandButton("New partition", {
    title: "New partition",
    words: (values) => ["partition", "add", values.name, ...editWords(values)],
    fields: [
      field("Name", "name", { value: "", required: true }),
      field("P_Key", "pkey", { value: "", placeholder: "any free", size: 8 }),
      field("SL", "sl", { value: "", placeholder: "0", size: 3 }),
      membersField(false),
      flagField("limited", "Limited members"),
      flagField("index0", "At index 0"),
      flagField("ipoib", "IPoIB"),
    ],
  });
}

/** @param {string} name */
function editButtons(name) {
  return [
    commandButton("Add members", {
      title: `Add members to ${name}`,
      words: (values) => ["partition", "add", name, ...editWords(values)],
      fields: [
        membersField(true),
        flagField("limited", "Limited members"),
        flagField("index0", "At index 0"),
      ],
    }),
    commandButton("Remove members", {
      title: `Remove members from ${name}`,
      // With no member, smctl would remove the whole partition.
      words: (values) => [
        "partition",
        "remove",
        name,
        ...(values.members ? editWords(values) : [""]),
      ],
      fields: membersField(true),
    }),
    commandButton("Remove partition", {
      title: `Remove the partition ${name}`,
      words: () => ["partition", "remove", name],
    }),
  ];
}

export function partitionsPage() {
  const partitions = answerTable("Partitions", ask("partitions"), "No partition is known.", [
    {
      title: "Name",
      of: "name",
      cell: ({ name, pkey }) => link(["partition", pkey], name || pkey),
    },
    { title: "P_Key", of: "pkey", look: "code" },
    { title: "Full", of: "full", look: "number", cell: ({ full }) => number(full) },
    { title: "Limited", of: "limited", look: "number", cell: ({ limited }) => number(limited) },
    { title: "SL", of: "sl", look: "number" },
    { title: "IPoIB", of: "ipoib", look: "wide" },
  ]);
  return {
    title: "Partitions",
    content: [heading("", "Partitions", null, newPartitionButton()), panel("In force", partitions)],
  };
}

/** @param {string} pkey */
function membersTable(pkey) {
  return answerTable("Members", ask("partition", [pkey]), "It has no members.", [
    {
      title: "Port",
      of: "name",
      cell: ({ name, node_guid, port }) =>
        name && node_guid && link(["node", node_guid], portName(name, port)),
    },
    { title: "Port GUID", of: "port_guid", look: "code" },
    { title: "Membership", of: "membership" },
    {
      title: "Index",
      of: "idx",
      look: "number",
      cell: ({ idx, name }) => idx ?? (name && badge("table full")),
    },
    { title: "State", of: "state", cell: ({ state }) => badge(state) },
  ]);
}

/** @param {string} pkey */
function spellsTable(pkey) {
  return answerTable("Members over time", ask("members", [pkey]), "It has never had a member.", [
    { title: "Node", of: "node" },
    { title: "Membership", of: "membership" },
    {
      title: "From (UTC)",
      of: "from",
      cell: (row) => row.from && link(["change", row.from_change], timestamp(row.from)),
    },
    {
      title: "To (UTC)",
      of: "to",
      cell: (row) => row.to_change && link(["change", row.to_change], timestamp(row.to)),
    },
    { title: "Granted by", of: "by_load", look: "wide" },
    { title: "Ended by", of: "ended_by", look: "wide" },
  ]);
}

/** @param {Reports["partitions"]} partition */
function partitionView({ name, pkey, full, limited, sl, ipoib }) {
  const groups = ask("mcast");
  const about = facts([
    ["P_Key", code(pkey)],
    ["Full members", number(full)],
    ["Limited members", number(limited)],
    ["SL", sl],
    ["IPoIB", ipoib ?? "no"],
  ]);
  return [
    heading("Partition", name || pkey, null, editButtons(name || pkey)),
    h(
      "div.columns",
      {},
      panel(
        "Members",
        param("members") ? spellsTable(pkey) : membersTable(pkey),
        choice("members", [
          ["", "In force"],
          ["ever", "Over time"],
        ]),
      ),
      h(
        "div.stack",
        {},
        panel("Facts", about),
        panel(
          "Multicast groups",
          groupsTable(
            { ...groups, rows: groups.rows?.filter((row) => row.partition === name) },
            true,
          ),
        ),
      ),
    ),
  ];
}

/** @param {string} subject A name, or a P_Key with or without its membership bit. */
export function partitionPage(subject) {
  const answer = ask("partitions");
  const rows = answer.rows?.filter(
    ({ name, pkey }) => name === subject || Number(pkey) === (Number(subject) & 0x7fff),
  );
  return {
    title: rows?.[0]?.name ?? subject,
    content: shown(
      { ...answer, rows },
      `No partition ${subject} is in force at this moment.`,
      ([partition]) => partitionView(partition),
    ),
  };
}
