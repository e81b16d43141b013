// What can be done on the map, by pointer or by key. Each action changes the address.
import { go, href, hrefWith, param, replace } from "./route.js";

/** @import { Fabric, Group, MapNode } from "./map-fabric.js" */
/** @import { Scene } from "./map-paint.js" */

/** No more leaves than this fit across a screen, unfolded and legible. */
const OPEN_UP_TO_LEAVES = 14;
const PAN_PIXELS = 120;

/**
 * The ids of the unfolded groups. `open` is a list of them, or "none", or empty for the default.
 * @param {Fabric} fabric
 */
export function openGroups({ groups }) {
  const leaves = groups.flatMap(({ tier, switches }) => (tier === 1 ? switches : []));
  if (param("open")) return new Set(param("open").split(","));
  return new Set(
    leaves.length > OPEN_UP_TO_LEAVES
      ? []
      : groups.filter(({ switches }) => switches.length > 1).map(({ id }) => id),
  );
}

/**
 * @param {Fabric} fabric
 * @param {MapNode} node
 */
export function toggleFold(fabric, { group, guid }) {
  if (!group || group.switches.length === 1) return;
  const open = openGroups(fabric);
  open.delete("none");
  if (!open.delete(group.id)) open.add(group.id);
  replace(hrefWith({ open: [...open].join() || "none", node: guid, port: null }));
}

/** @param {MapNode | undefined} node */
export function select(node) {
  const endsPath =
    node && !node.tier && param("from") && !param("to") && node.name !== param("from");
  replace(hrefWith({ node: node?.guid, port: null, ...(endsPath && { to: node.name }) }));
}

/**
 * The first call starts a path, and the second ends it.
 * @param {MapNode} node
 */
export function pickForPath({ name }) {
  replace(hrefWith(param("from") && !param("to") ? { to: name } : { from: name, to: null }));
}

/**
 * Left and right go along a tier; up and down go along a cable, to the nearest node.
 * @param {Scene} scene
 * @param {string} key
 */
function neighbour({ fabric, layout, selected }, key) {
  if (!selected) return fabric.nodes[0];
  const { cells } = layout;
  if (key === "ArrowLeft" || key === "ArrowRight") {
    const blocks = layout.blocks
      .filter(({ tier }) => tier === selected.tier)
      .sort((a, b) => a.x - b.x);
    const row = blocks.flatMap(({ nodes }) => nodes);
    return row[row.indexOf(selected) + (key === "ArrowLeft" ? -1 : 1)] ?? selected;
  }
  const distance = (/** @type {MapNode} */ { index }) =>
    Math.hypot(cells[index].x - cells[selected.index].x, cells[index].y - cells[selected.index].y);
  const ends = selected.cables.map(({ lower, upper }) => (key === "ArrowUp" ? upper : lower));
  return (
    ends.filter((node) => node !== selected).sort((a, b) => distance(a) - distance(b))[0] ??
    selected
  );
}

/**
 * @param {KeyboardEvent} event
 * @param {Scene} scene
 * @param {import("./map-view.js").MapView} view
 */
export function onMapKey(event, scene, view) {
  const { key } = event;
  const { selected } = scene;
  const along = (/** @type {string} */ less, /** @type {string} */ more) =>
    PAN_PIXELS * (Number(key === more) - Number(key === less));

  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key.startsWith("Arrow") && event.shiftKey)
    view.pan(along("ArrowLeft", "ArrowRight"), along("ArrowUp", "ArrowDown"));
  else if (key.startsWith("Arrow")) select(neighbour(scene, key));
  else if (key === "+" || key === "=") view.zoom(1.5);
  else if (key === "-") view.zoom(1 / 1.5);
  else if (key === "0") view.moveTo(undefined);
  else if (key === "Escape") replace(hrefWith({ node: null, port: null, from: null, to: null }));
  else if (key === "f" && selected) toggleFold(scene.fabric, selected);
  else if (key === "p" && selected) pickForPath(selected);
  else if (key === "Enter" && selected) go(href(["node", selected.guid]));
  else return;
  event.preventDefault();
}
