// The colour of each node and cable, by state, errors or traffic. SQL has judged each cable; a node
// or a bundle takes the shade of its worst.
import { cableAt } from "./map-fabric.js";

/** @import { Cable, Fabric } from "./map-fabric.js" */
/**
 * @typedef {object} Shade
 * @property {string} name The CSS variable of its colour is --shade-NAME.
 * @property {string} meaning
 * @property {boolean} [standsOut] Such a cable is drawn by itself, over its bundle.
 *
 * @typedef {object} Shades
 * @property {Shade[]} scale The worst comes last. The arrays below hold indices into it.
 * @property {Int8Array} ofCable Or NO_LINK.
 * @property {Int8Array} ofNode
 * @property {Map<Cable, string>} remarks About those that stand out.
 * @property {string} [unknown] Why the whole map is unknown.
 * @property {boolean} [lacksErrors] So a cable may be bad, and not be marked.
 */

export const NO_LINK = -1;
const UNKNOWN = { name: "unknown", meaning: "not known" };
const STATES = [
  { name: "calm", meaning: "up" },
  { name: "planned", meaning: "drained", standsOut: true },
  { name: "warning", meaning: "slow, flapping, bad, or lacks a cable", standsOut: true },
  { name: "critical", meaning: "down", standsOut: true },
];
/** @type {Shade[]} */
const ERRORS = [
  { name: "calm", meaning: "none in a day" },
  UNKNOWN,
  { name: "slight", meaning: "few, or excused", standsOut: true },
  { name: "warning", meaning: "slow", standsOut: true },
  { name: "critical", meaning: "bad", standsOut: true },
];
const TRAFFIC_FROM_PERCENT = [0, 5, 25, 50, 75];
const TRAFFIC = [
  UNKNOWN,
  ...TRAFFIC_FROM_PERCENT.map((from, nth) => ({
    name: `load${nth}`,
    meaning: nth ? `from ${from}%` : `under ${TRAFFIC_FROM_PERCENT[1]}%`,
  })),
];

/**
 * @param {Fabric} fabric
 * @param {Shade[]} scale
 * @param {number} usual
 * @returns {Shades}
 */
function plain({ cables, nodes }, scale, usual) {
  return {
    scale,
    ofCable: new Int8Array(cables.length).fill(usual),
    ofNode: new Int8Array(nodes.length),
    remarks: new Map(),
  };
}

/**
 * @param {Fabric} fabric
 * @param {Shades} shades
 */
function shadeNodesByCables({ nodes }, shades) {
  for (const { index, cables } of nodes) {
    const worst = cables.reduce(
      (most, cable) => Math.max(most, shades.ofCable[cable.index]),
      NO_LINK,
    );
    shades.ofNode[index] = worst === NO_LINK ? shades.scale.indexOf(UNKNOWN) : worst;
  }
  return shades;
}

/**
 * @param {Fabric} fabric
 * @param {Reports["faults"][]} faults
 */
function faultsByCable({ byGuid }, faults) {
  return faults.flatMap((fault) => {
    const cable = cableAt(byGuid.get(fault.a_guid ?? ""), fault.a_port);
    return cable ? [{ ...fault, cable }] : [];
  });
}

/**
 * @param {Fabric} fabric
 * @param {Reports["faults"][]} faults
 */
export function shadeByState(fabric, faults) {
  const [CALM, PLANNED, WARNING, CRITICAL] = STATES.keys();
  const shades = plain(fabric, STATES, CALM);

  for (const { cable, state, verdict } of faultsByCable(fabric, faults)) {
    if (state === "live" && verdict !== "bad") continue;
    const shade = state === "dead" ? CRITICAL : state === "drained" ? PLANNED : WARNING;
    shades.ofCable[cable.index] = shade;
    shades.remarks.set(cable, state === "live" ? "bad" : (state ?? ""));
    // A host that is switched off is no fault of its leaf's.
    const ends =
      shade === CRITICAL && !cable.lower.tier ? [cable.lower] : [cable.lower, cable.upper];
    for (const { index } of shade === PLANNED ? [] : ends) shades.ofNode[index] = WARNING;
  }
  for (const { index, state } of fabric.nodes) {
    if (state !== "up") shades.ofNode[index] = state === "missing" ? CRITICAL : PLANNED;
  }
  return { ...shades, lacksErrors: faults.some(({ a_guid }) => a_guid === null) };
}

/**
 * @param {Fabric} fabric
 * @param {Reports["faults"][]} faults
 */
export function shadeByErrors(fabric, faults) {
  const unknown = faults.find(({ a_guid }) => a_guid === null)?.evidence ?? undefined;
  const shades = plain(fabric, ERRORS, unknown ? 1 : 0);

  for (const { cable, state, verdict, evidence } of faultsByCable(fabric, faults)) {
    const shade = ["unknown", "ok", "slow", "bad"].indexOf(verdict ?? "") + 1;
    if (shade || state === "dead") shades.ofCable[cable.index] = shade || NO_LINK;
    if (ERRORS[shade].standsOut) shades.remarks.set(cable, evidence ?? "");
  }
  return shadeNodesByCables(fabric, { ...shades, unknown });
}

/**
 * @param {Fabric} fabric
 * @param {Reports["traffic"][]} traffic
 */
export function shadeByTraffic(fabric, traffic) {
  const shades = plain(fabric, TRAFFIC, 0);

  for (const { guid, percents } of traffic) {
    const node = fabric.byGuid.get(guid);
    /** @type {Record<number, number>} */
    const byPort = JSON.parse(percents);
    for (const { index, upper, upperPort, lowerPort } of node?.cables ?? []) {
      const percent = byPort[upper === node ? upperPort : lowerPort] ?? -1;
      const shade = TRAFFIC_FROM_PERCENT.filter((from) => percent >= from).length;
      shades.ofCable[index] = Math.max(shades.ofCable[index], shade);
    }
  }
  shades.unknown = traffic.length
    ? undefined
    : "the counters have not been read twice, or are stale";
  return shadeNodesByCables(fabric, shades);
}
