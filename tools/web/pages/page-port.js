// A port, and the cable that is plugged into one.
import { ask } from "./answers.js";
import { historyPanel } from "./changes.js";
import { drainButton } from "./command.js";
import { countersPanel } from "./counters.js";
import { h } from "./dom.js";
import { number, portName } from "./format.js";
import { pkeysPanel } from "./page-node.js";
import { href, hrefWith, param } from "./route.js";
import { answerTable } from "./table.js";
import { badge, code, empty, facts, heading, link, panel, shown, timestamp } from "./widgets.js";

/** @typedef {Reports["wiring"]} End */

/** @param {End} end */
function cableName({ name, port, peer, peer_port }) {
  return peer ? `${portName(name, port)} - ${portName(peer, peer_port)}` : portName(name, port);
}

/** @param {End} end */
function tools(end) {
  return [
    h(
      "a.button",
      { href: href(["map"], { node: end.node_guid, port: end.port }) },
      "Show on the map",
    ),
    end.cable &&
      drainButton(cableName(end), Boolean(end.drained), [end.node_guid, String(end.port)]),
  ];
}

/** @param {End} end */
function verdictBanner({ verdict, evidence }) {
  const tone = verdict === "bad" ? "critical" : verdict === "slow" ? "warning" : "unknown";
  return (
    verdict &&
    verdict !== "ok" &&
    h(
      "p.banner",
      { class: tone },
      h(
        "strong",
        {},
        verdict === "unknown" ? "Its errors are not known: " : `This cable is ${verdict}: `,
      ),
      evidence,
    )
  );
}

/**
 * @param {End} end
 * @returns {[string, import("./dom.js").Content][]}
 */
function linkFacts(end) {
  return [
    ["Link", end.link && `${end.link}, ${end.gbps} Gb/s`],
    ["MTU", end.mtu],
    ["Data VLs", end.vls],
    [
      "Errors",
      end.verdict && [
        badge(end.verdict),
        end.verdict === "ok" && end.evidence && ` ${end.evidence}`,
      ],
    ],
    ["Notes", end.notes],
  ];
}

/** @param {End} end */
function portView(end) {
  const { node_guid, port, peer, peer_guid, peer_port } = end;
  const subject = portName(node_guid, port);
  const about = facts([
    ["Node", link(["node", node_guid], end.name)],
    ["Port GUID", code(end.port_guid)],
    ["LID", end.lid],
    [
      "Far end",
      peer && peer_guid && link(["port", peer_guid, peer_port ?? 0], portName(peer, peer_port)),
    ],
    [
      "Cable",
      end.cable
        ? [link(["cable", node_guid, port], cableName(end)), " ", badge(end.cable)]
        : "none",
    ],
    ...linkFacts(end),
  ]);
  return [
    heading("Port", portName(end.name, port), badge(end.state), tools(end)),
    verdictBanner(end),
    h(
      "div.columns",
      {},
      h("div.stack", {}, countersPanel("Counters", subject), pkeysPanel(subject)),
      h("div.stack", {}, panel("Facts", about), historyPanel(node_guid, String(port))),
    ),
  ];
}

/** @param {End} end Following every route is costly, so it waits to be asked for. */
function routesPanel({ node_guid, port }) {
  const routes = param("routes")
    ? answerTable(
        "Routes",
        ask("cable", [node_guid, port]),
        "No route between hosts crosses it.",
        [
          { title: "From", of: "from" },
          { title: "To", of: "to" },
          { title: "Destination", of: "destination" },
          { title: "LID", of: "lid", look: "number" },
          {
            title: "Sources",
            of: "sources",
            look: "number",
            cell: ({ sources }) => number(sources),
          },
        ],
        { most: 15 },
      )
    : empty(h("a", { href: hrefWith({ routes: 1 }) }, "List the routes that cross it"));
  return panel("Routes", routes);
}

/** @param {End} end */
function cableView(end) {
  const { node_guid, port, name, peer, peer_guid, peer_port } = end;
  if (!peer || !peer_guid)
    return empty([
      "No cable is known on ",
      link(["port", node_guid, port], portName(name, port)),
      ".",
    ]);
  const about = facts([
    ["One end", link(["port", node_guid, port], portName(name, port))],
    ["Other end", link(["port", peer_guid, peer_port ?? 0], portName(peer, peer_port))],
    ...linkFacts(end),
    ["Best rate", end.best_gbps ? `${end.best_gbps} Gb/s` : null],
    ["Times lost", end.losses],
    ["Last lost", timestamp(end.last_lost_at)],
    ["Avoided until", timestamp(end.damped_until)],
    ["Drained for", end.drain_reason],
  ]);
  return [
    heading("Cable", cableName(end), badge(end.cable), tools(end)),
    verdictBanner(end),
    h(
      "div.columns",
      {},
      h(
        "div.stack",
        {},
        countersPanel(`Counters at ${portName(name, port)}`, portName(node_guid, port)),
        countersPanel(`Counters at ${portName(peer, peer_port)}`, portName(peer_guid, peer_port)),
        routesPanel(end),
      ),
      h("div.stack", {}, panel("Facts", about), historyPanel(node_guid, String(port))),
    ),
  ];
}

/**
 * @param {string} node
 * @param {string} port
 */
export function portPage(node, port) {
  const answer = ask("wiring", [portName(node, port)]);
  return {
    title: portName(answer.rows?.[0]?.name ?? node, port),
    content: shown(answer, "Nothing is known of this port.", ([end]) => portView(end)),
  };
}

/**
 * @param {string} node
 * @param {string} port
 */
export function cablePage(node, port) {
  const answer = ask("wiring", [portName(node, port)]);
  return {
    title: answer.rows?.[0] ? cableName(answer.rows[0]) : "Cable",
    content: shown(answer, "Nothing is known of this port.", ([end]) => cableView(end)),
  };
}
