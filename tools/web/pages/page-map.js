// The map: it asks for the reports, and makes the scene from them and from the address.
import { ask } from "./answers.js";
import { h } from "./dom.js";
import { onMapKey, openGroups, select, toggleFold } from "./map-actions.js";
import { cableAt, fabricOf, nodesLike } from "./map-fabric.js";
import { layOut } from "./map-layout.js";
import { shadeByErrors, shadeByState, shadeByTraffic } from "./map-shades.js";
import { sidePanels, swatch } from "./map-side.js";
import { MapView } from "./map-view.js";
import { hrefWith, param, replace, route } from "./route.js";
import { button, choice, shown } from "./widgets.js";

/** @import { Scene } from "./map-paint.js" */

/** Returns a function that makes its value again only when one of the inputs is another. */
function remembering() {
  /** @type {{ inputs: unknown[], value: unknown } | undefined} */
  let last;
  /**
   * @template Value
   * @param {unknown[]} inputs
   * @param {() => Value} make
   */
  return (inputs, make) => {
    if (!last || inputs.some((input, nth) => input !== last?.inputs[nth]))
      last = { inputs, value: make() };
    return /** @type {Value} */ (last.value);
  };
}

const kept = {
  fabric: remembering(),
  layout: remembering(),
  shades: remembering(),
  matches: remembering(),
  scene: remembering(),
};
/** @type {{ view: MapView, scene: Scene, camera: string, node: string, open: string } | undefined} As last shown. */
let onShow;

/**
 * @param {import("./map-fabric.js").Fabric} fabric
 * @param {Reports["path"][]} hops
 */
function cablesOf({ nodes }, hops) {
  return hops.flatMap(
    ({ from, port }) =>
      cableAt(
        nodes.find(({ name }) => name === from),
        port,
      ) ?? [],
  );
}

/**
 * @param {Reports["layout"][]} rows
 * @param {Reports["faults"][]} faults
 * @param {Reports["traffic"][]} traffic
 * @param {Reports["path"][] | undefined} hops
 * @returns {Scene}
 */
function sceneOf(rows, faults, traffic, hops) {
  const colour = param("colour");
  const fabric = kept.fabric([rows], () => fabricOf(rows));
  const layout = kept.layout([fabric, param("open")], () => {
    const open = openGroups(fabric);
    return layOut(fabric, ({ id }) => open.has(id));
  });
  const shades = kept.shades([fabric, colour, colour === "traffic" ? traffic : faults], () =>
    colour === "traffic"
      ? shadeByTraffic(fabric, traffic)
      : (colour === "errors" ? shadeByErrors : shadeByState)(fabric, faults),
  );
  const matches = kept.matches([fabric, param("q")], () => nodesLike(fabric, param("q")));
  const selected = fabric.byGuid.get(param("node"));
  const selectedCable = cableAt(selected, Number(param("port")));
  return kept.scene([layout, shades, matches, selected, selectedCable, hops], () => ({
    fabric,
    layout,
    shades,
    matches,
    selected,
    selectedCable,
    path: cablesOf(fabric, hops ?? []),
  }));
}

/** @param {HTMLCanvasElement} canvas */
function newView(canvas) {
  return new MapView(canvas, {
    select,
    toggleFold: (node) => onShow && toggleFold(onShow.scene.fabric, node),
    rest(camera) {
      if (!onShow || route().path[0] !== "map") return;
      onShow.camera = camera
        ? `${Math.round(camera.x)}_${Math.round(camera.y)}_${camera.scale.toPrecision(3)}`
        : "";
      replace(hrefWith({ view: onShow.camera }));
    },
  });
}

/**
 * Moves the camera if the address has, or to keep what is newly selected, traced or unfolded in sight.
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
function showScene(canvas, scene) {
  const before = onShow?.view.canvas === canvas ? onShow : undefined;
  const view = before?.view ?? newView(canvas);
  const { selected, path } = scene;
  const [x, y, scale] = param("view").split("_").map(Number);

  onShow = { view, scene, camera: param("view"), node: param("node"), open: param("open") };
  view.show(scene);
  if (onShow.camera !== before?.camera && scale > 0 && Number.isFinite(x + y))
    view.moveTo({ x, y, scale });
  else if (before && path.length && !before.scene.path.length) view.moveTo(undefined);
  else if (selected && before && onShow.open !== before.open)
    view.frame([selected, ...selected.hosts]);
  else if (selected && before && onShow.node !== before.node) view.reveal(selected);
  else if (before && onShow.camera !== before.camera) view.moveTo(undefined);
}

function searchForm() {
  const onsubmit = (/** @type {Event} */ event) => {
    const first = onShow?.scene.matches[0];
    event.preventDefault();
    if (!first) return;
    replace(hrefWith({ node: first.guid, port: null }));
    onShow?.view.frame([first]);
  };
  const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) =>
    replace(hrefWith({ q: target.value }));
  return h(
    "form",
    { onsubmit },
    h("input", {
      type: "search",
      placeholder: "Search the map",
      "aria-label": "Search the map",
      value: param("q"),
      oninput,
    }),
  );
}

function toolbar() {
  const zoom = (/** @type {number} */ factor) => () => onShow?.view.zoom(factor);
  return h(
    "div.heading",
    {},
    h("h1", {}, "Map"),
    choice("colour", [
      ["", "State"],
      ["errors", "Errors"],
      ["traffic", "Traffic"],
    ]),
    searchForm(),
    h(
      "div.tools",
      {},
      param("open") &&
        h("a.button", { href: hrefWith({ open: null, view: null }) }, "Reset folding"),
      button("−", zoom(1 / 1.5), { "aria-label": "Zoom out" }),
      button("+", zoom(1.5), { "aria-label": "Zoom in" }),
      button("Fit", () => onShow?.view.moveTo(undefined)),
    ),
  );
}

/** @param {Scene} scene */
function picture(scene) {
  const { scale, unknown } = scene.shades;
  return h(
    "div.panel.picture",
    {},
    unknown && h("p.note", {}, `Not known: ${unknown}`),
    h("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": "Map of the fabric. The arrows select a node, and ? lists the keys.",
      ref: (/** @type {HTMLCanvasElement} */ canvas) => showScene(canvas, scene),
      onkeydown: (/** @type {KeyboardEvent} */ event) =>
        onShow && onMapKey(event, scene, onShow.view),
    }),
    h(
      "div.legend",
      {},
      scale.map(({ name, meaning }) => h("span", {}, swatch(name), meaning)),
      h("span.hint", {}, "Drag, scroll to zoom, double-click to unfold"),
    ),
  );
}

export function mapPage() {
  const layout = ask("layout");
  const traffic = param("colour") === "traffic" ? ask("traffic") : undefined;
  const faults = ask("faults");
  const path = param("from") && param("to") ? ask("path", [param("from"), param("to")]) : undefined;
  const colours = traffic ?? faults;
  const answer = {
    rows: faults.rows && (colours.rows || colours.loading) ? layout.rows : undefined,
    error: layout.error ?? colours.error ?? faults.error,
    loading: layout.loading || colours.loading,
  };
  const content = shown(answer, "No node is known yet.", (rows) => {
    const scene = sceneOf(rows, faults.rows ?? [], traffic?.rows ?? [], path?.rows);
    return [picture(scene), sidePanels(scene, path)];
  });
  return { title: "Map", content: [toolbar(), content] };
}
