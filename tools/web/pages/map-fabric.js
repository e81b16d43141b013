// The rows of `smq layout` as nodes and cables that point at each other.
import { naturally } from "./format.js";

/**
 * @typedef {object} MapNode
 * @property {number} index Its place in `nodes`.
 * @property {string} guid
 * @property {string} name
 * @property {string} label Its short name.
 * @property {number} tier 0 for a host.
 * @property {string} state
 * @property {Cable[]} cables
 * @property {Group} [group] A switch's own, or that of a host's first switch.
 * @property {MapNode[]} hosts Those that are drawn under this switch, by port.
 *
 * @typedef {{ index: number, lower: MapNode, lowerPort: number, upper: MapNode, upperPort: number }} Cable
 * @typedef {{ id: string, tier: number, switches: MapNode[] }} Group Its id is its first switch's GUID.
 *
 * @typedef {object} Fabric
 * @property {MapNode[]} nodes
 * @property {Cable[]} cables
 * @property {Group[]} groups By tier.
 * @property {MapNode[]} strays Hosts that are on no switch.
 * @property {Map<string, MapNode>} byGuid
 */

/**
 * @param {Reports["layout"][]} rows
 * @returns {Fabric}
 */
export function fabricOf(rows) {
  /** @type {Map<number, MapNode>} */
  const byId = new Map();
  /** @type {Map<number, Group>} */
  const groups = new Map();
  /** @type {Cable[]} */
  const cables = [];

  const nodes = rows.map(({ id, guid, name, short_name, tier, box, state }, index) => {
    /** @type {MapNode} */
    const node = {
      index,
      guid,
      name,
      label: short_name ?? name,
      tier,
      state,
      cables: [],
      hosts: [],
      group: undefined,
    };
    if (box !== null) {
      node.group = groups.get(box) ?? { id: guid, tier, switches: [] };
      node.group.switches.push(node);
      groups.set(box, node.group);
    }
    byId.set(id, node);
    return node;
  });
  for (const lower of nodes) {
    for (const [lowerPort, id, upperPort] of JSON.parse(rows[lower.index].cables)) {
      const upper = byId.get(id);
      if (!upper) continue;
      const cable = { index: cables.length, lower, lowerPort, upper, upperPort };
      cables.push(cable);
      lower.cables.push(cable);
      upper.cables.push(cable);
      if (!lower.group && upper.tier) {
        lower.group = upper.group;
        upper.hosts.push(lower);
      }
    }
  }
  for (const { hosts } of nodes)
    hosts.sort((a, b) => a.cables[0].upperPort - b.cables[0].upperPort);
  const byGuid = new Map(nodes.map((node) => [node.guid, node]));
  return {
    nodes,
    cables,
    groups: [...groups.values()],
    strays: nodes.filter(({ group }) => !group),
    byGuid,
  };
}

/**
 * @param {MapNode | undefined} node
 * @param {number | null} port
 */
export function cableAt(node, port) {
  return node?.cables.find(
    ({ lower, lowerPort, upper, upperPort }) =>
      (lower === node && lowerPort === port) || (upper === node && upperPort === port),
  );
}

/** @param {Cable} cable */
export function cableName({ lower, lowerPort, upper, upperPort }) {
  return `${lower.label}/${lowerPort} - ${upper.label}/${upperPort}`;
}

/**
 * The nodes with the text in their name or GUID, the nearest match first.
 * @param {Fabric} fabric
 * @param {string} text
 */
export function nodesLike({ nodes }, text) {
  const wanted = text.trim().toLowerCase();
  if (!wanted) return [];
  return nodes
    .filter(
      ({ name, guid }) =>
        name.toLowerCase().includes(wanted) || (wanted.length > 5 && guid.includes(wanted)),
    )
    .sort((a, b) => a.label.length - b.label.length || naturally(a.label, b.label));
}
