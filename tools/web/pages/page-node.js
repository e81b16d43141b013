// A switch or an adapter: its facts, ports, counters and history.
import { ask } from "./answers.js";
import { historyPanel } from "./changes.js";
import { drainButton } from "./command.js";
import { countersPanel } from "./counters.js";
import { h } from "./dom.js";
import { portName } from "./format.js";
import { href } from "./route.js";
import { answerTable } from "./table.js";
import { badge, code, facts, heading, link, panel, shown } from "./widgets.js";

/** @param {Reports["wiring"][]} ports */
function faceplate(ports) {
  const socket = (
    /** @type {Reports["wiring"]} */ { node_guid, port, state, cable, verdict, peer, peer_port },
  ) => {
    const word = verdict === "bad" ? verdict : (cable ?? (state === "down" ? "empty" : state));
    const title = `Port ${port}: ${word}${peer ? `, to ${portName(peer, peer_port)}` : ""}`;
    // The table of ports has the same links for the keyboard.
    return h(
      "a",
      { href: href(["port", node_guid, port]), class: `socket-${word}`, title, tabindex: -1 },
      port,
    );
  };
  return h("div.faceplate", {}, ports.filter(({ port }) => port > 0).map(socket));
}

/** @param {import("./answers.js").Answer<Reports["wiring"]>} wiring */
function portsTable(wiring) {
  return answerTable("Ports", wiring, "None of its ports is known.", [
    {
      title: "Port",
      of: "port",
      look: "number",
      cell: ({ node_guid, port }) => link(["port", node_guid, port], port),
    },
    { title: "State", of: "state", cell: ({ state }) => badge(state) },
    { title: "Link", of: "gbps", cell: (row) => row.link && `${row.link}, ${row.gbps} Gb/s` },
    {
      title: "Far end",
      of: "peer",
      cell: ({ peer, peer_guid, peer_port }) =>
        peer && peer_guid && link(["node", peer_guid], portName(peer, peer_port)),
    },
    {
      title: "Cable",
      of: "cable",
      cell: ({ node_guid, port, cable }) => cable && link(["cable", node_guid, port], badge(cable)),
    },
    {
      title: "Errors",
      of: "verdict",
      cell: ({ verdict, evidence }) => h("span", { title: evidence }, badge(verdict)),
    },
    {
      title: "Notes",
      of: "notes",
      look: "wide",
      cell: (row) =>
        [row.verdict !== "unknown" && row.evidence, row.drain_reason, row.notes]
          .filter(Boolean)
          .join("; "),
    },
  ]);
}

/** @param {string} subject An end port or its node, as smq takes it. */
export function pkeysPanel(subject) {
  return panel(
    "P_Keys",
    answerTable(
      "P_Keys",
      ask("pkeys", [subject]),
      "No P_Key of it is known.",
      [
        { title: "Port", of: "port", look: "number" },
        { title: "Index", of: "idx", look: "number" },
        { title: "P_Key", of: "pkey", look: "code" },
        {
          title: "Partition",
          of: "partition",
          cell: ({ partition, pkey }) => partition && link(["partition", pkey], partition),
        },
        { title: "Member", of: "membership" },
        { title: "State", of: "state", cell: ({ state }) => badge(state) },
      ],
      { most: 15 },
    ),
  );
}

/** @param {string} guid */
function checksPanel(guid) {
  return panel(
    "Checks",
    answerTable(
      "Checks",
      ask("host", [guid]),
      "None of its ports is known.",
      [
        { title: "Port", of: "port", look: "number" },
        { title: "Topic", of: "topic" },
        { title: "State", of: "state", cell: ({ state }) => badge(state) },
        { title: "Detail", of: "detail", look: "wide" },
      ],
      { most: 15 },
    ),
  );
}

/** @param {Reports["node"]} node */
function nodeView(node) {
  const { guid, name, type, state } = node;
  const isSwitch = type === "switch";
  const wiring = ask("wiring", [guid]);
  const about = facts([
    ["GUID", code(guid)],
    ["Description", node.description],
    ["LID", node.lid],
    ["Ports", node.ports],
    ["System GUID", code(node.system_guid)],
    ["Vendor, device", `${node.vendor}, ${node.device_id}`],
    ["Built into", node.built_into && link(["node", node.built_into], code(node.built_into))],
    ["Subnet manager", node.sm],
    ["Drained for", node.drain_reason],
  ]);

  return [
    heading(type === "ca" ? "Adapter" : type, name, badge(state), [
      !node.built_into && h("a.button", { href: href(["map"], { node: guid }) }, "Show on the map"),
      isSwitch && drainButton(name, Boolean(node.drained), [guid]),
    ]),
    h(
      "div.columns",
      {},
      h(
        "div.stack",
        {},
        countersPanel("Counters", guid),
        panel("Ports", [isSwitch && wiring.rows && faceplate(wiring.rows), portsTable(wiring)]),
        !isSwitch && checksPanel(guid),
      ),
      h("div.stack", {}, panel("Facts", about), !isSwitch && pkeysPanel(guid), historyPanel(guid)),
    ),
  ];
}

/** @param {string} subject A name, GUID or LID. A host's name may mean several adapters. */
export function nodePage(subject) {
  const answer = ask("node", [subject]);
  const adapters = (/** @type {Reports["node"][]} */ nodes) => [
    heading("Host", subject),
    panel(
      "Adapters",
      facts(
        nodes.map(({ name, guid, state }) => [
          name,
          [link(["node", guid], code(guid)), " ", badge(state)],
        ]),
      ),
    ),
  ];
  return {
    title: answer.rows?.[0]?.name ?? subject,
    content: shown(answer, "No such node is known.", (nodes) =>
      nodes.length > 1 ? adapters(nodes) : nodeView(nodes[0]),
    ),
  };
}
