// The panels beside the map: what is selected, found, traced or marked. They say in text what the
// canvas shows in colour.
import { h } from "./dom.js";
import { number, plural, portName } from "./format.js";
import { pickForPath, toggleFold } from "./map-actions.js";
import { cableName } from "./map-fabric.js";
import { href, hrefWith, param } from "./route.js";
import {
  addressForm,
  badge,
  button,
  code,
  empty,
  facts,
  field,
  link,
  panel,
  shown,
} from "./widgets.js";

/** @import { Cable, MapNode } from "./map-fabric.js" */
/** @import { Scene } from "./map-paint.js" */

const LISTED = 30;

/** @param {string} shade */
export function swatch(shade) {
  return h("i.swatch", { class: shade, style: { "--shade": `var(--shade-${shade})` } });
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => import("./dom.js").Content} line
 */
function list(items, line) {
  return h(
    "ul.list",
    {},
    items.slice(0, LISTED).map(line),
    items.length > LISTED && h("li.muted", {}, `and ${number(items.length - LISTED)} more`),
  );
}

/**
 * @param {Scene} scene
 * @param {Cable[]} cables
 */
function markedList({ shades }, cables) {
  const worstFirst = cables.sort(
    (a, b) => shades.ofCable[b.index] - shades.ofCable[a.index] || b.lower.tier - a.lower.tier,
  );
  return list(worstFirst, (cable) =>
    h(
      "li",
      { key: cableName(cable) },
      swatch(shades.scale[shades.ofCable[cable.index]].name),
      h(
        "a",
        { href: hrefWith({ node: cable.lower.guid, port: cable.lowerPort }) },
        cableName(cable),
      ),
      h("span.muted", {}, shades.remarks.get(cable)),
    ),
  );
}

/**
 * @param {Scene} scene
 * @param {MapNode} node
 */
function selectedPanel(scene, node) {
  const { fabric, layout, shades, selectedCable } = scene;
  const marked = node.cables.filter((cable) => shades.remarks.has(cable));
  const inGroup = node.group?.switches.length ?? 1;
  return panel(
    "Selected",
    [
      facts([
        [
          node.tier ? "Switch" : "Host",
          [link(["node", node.guid], node.name), " ", badge(node.state)],
        ],
        ["GUID", code(node.guid)],
        ["Cables", node.cables.length],
        [
          "Cable",
          selectedCable && link(["cable", node.guid, param("port")], cableName(selectedCable)),
        ],
      ]),
      marked.length > 0 && markedList(scene, marked),
      h(
        "div.tools",
        {},
        button(param("from") && !param("to") ? "Path to here" : "Path from here", () =>
          pickForPath(node),
        ),
        inGroup > 1 &&
          button(
            `${layout.blockOf[node.group?.switches[0].index ?? 0].folded ? "Unfold" : "Fold"} ${inGroup} switches`,
            () => toggleFold(fabric, node),
          ),
      ),
    ],
    h("a", { href: hrefWith({ node: null, port: null }) }, "Clear"),
  );
}

/** @param {import("./answers.js").Answer<Reports["path"]> | undefined} path */
function pathPanel(path) {
  const hop = (/** @type {Reports["path"]} */ { from, port, to, to_port, link: rate, note }) => [
    h(
      "li",
      {},
      h(
        "a",
        { href: href(["cable", from, port ?? 0]) },
        `${portName(from, port ?? "?")} → ${to ? portName(to, to_port) : "nowhere"}`,
      ),
      h("span.muted", {}, rate),
    ),
    note && h("li.verdict", { class: note.startsWith("BROKEN") && "critical" }, note),
  ];
  const form = addressForm(
    [
      field("From", "from", { required: true, placeholder: "a host" }),
      field("To", "to", { required: true, placeholder: "another" }),
    ],
    "Trace",
  );
  return panel(
    "Path",
    [
      form,
      path
        ? shown(path, "The two are one port.", (hops) => h("ol.list", {}, hops.map(hop)))
        : param("from") && empty("Pick the other host on the map, or type it."),
    ],
    param("from") && h("a", { href: hrefWith({ from: null, to: null }) }, "Clear"),
  );
}

/**
 * @param {Scene} scene
 * @param {import("./answers.js").Answer<Reports["path"]> | undefined} path
 */
export function sidePanels(scene, path) {
  const { selected, matches, shades } = scene;
  const match = (/** @type {MapNode} */ { index, guid, name }) =>
    h(
      "li",
      { key: guid },
      swatch(shades.scale[shades.ofNode[index]].name),
      h("a", { href: hrefWith({ node: guid, port: null, view: null }) }, name),
    );
  const marked = [...shades.remarks.keys()];

  return h(
    "div.stack.side",
    {},
    h("div.unseen", { role: "status" }, selected && `${selected.name}, ${selected.state}`),
    selected && selectedPanel(scene, selected),
    param("q") &&
      panel(
        "Found",
        matches.length ? list(matches, match) : empty("No node matches."),
        h("span.muted", {}, plural(matches.length, "node")),
      ),
    pathPanel(path),
    param("colour") !== "traffic" &&
      panel(
        "Marked cables",
        [
          marked.length
            ? markedList(scene, marked)
            : empty(shades.unknown || shades.lacksErrors ? "None is known." : "None."),
          shades.lacksErrors &&
            h("p.more.muted", {}, "With no fresh counters, a bad cable may be unmarked."),
        ],
        marked.length > 0 && h("span.muted", {}, number(marked.length)),
      ),
  );
}
