// Draws the map on a canvas. All of one colour is one path, and what is out of sight is skipped.
import { CELL } from "./map-layout.js";
import { NO_LINK } from "./map-shades.js";

/** @import { Cable, MapNode } from "./map-fabric.js" */
/** @import { Box, Layout } from "./map-layout.js" */
/**
 * @typedef {object} Scene
 * @property {import("./map-fabric.js").Fabric} fabric
 * @property {Layout} layout
 * @property {import("./map-shades.js").Shades} shades
 * @property {MapNode} [selected]
 * @property {Cable} [selectedCable]
 * @property {MapNode[]} matches Of the search.
 * @property {Cable[]} path
 *
 * @typedef {{ x: number, y: number, scale: number }} Camera The point at the centre, and the zoom.
 * @typedef {(name: string) => string} Palette By a CSS variable's name.
 *
 * @typedef {object} Brush
 * @property {CanvasRenderingContext2D} context
 * @property {Palette} colour
 * @property {number} pixel The size of one, in the layout's units.
 * @property {Box} sight
 * @property {string} font
 */

const LABELS_FROM_SCALE = 0.45;
/** More lines than this are a wash of colour, and slow to draw: an even sample stands for them. */
const MOST_LINES = 1500;

/**
 * @param {Box} a
 * @param {Box} b
 */
function overlap(a, b) {
  return a.x < b.x + b.w && b.x < a.x + a.w && a.y < b.y + b.h && b.y < a.y + a.h;
}

/**
 * Lines fan out along the edge of a wide block, each towards its other end.
 * @param {Box} box
 * @param {Box} other
 */
function footOn(box, other) {
  const [centre, reach] = [box.x + box.w / 2, Math.max(0, box.w / 2 - CELL.w)];
  return centre + reach * Math.tanh((other.x + other.w / 2 - centre) / (box.w + other.w));
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} lower
 * @param {Box} upper
 * @param {boolean} isLevel They are in one tier, so the line arches over it.
 */
function addLine(context, lower, upper, isLevel) {
  const [from, to] = [footOn(lower, upper), footOn(upper, lower)];
  context.moveTo(from, lower.y);
  if (isLevel) {
    const rise = 30 + Math.min(Math.abs(to - from) / 4, 200);
    context.quadraticCurveTo((from + to) / 2, Math.min(lower.y, upper.y) - rise, to, upper.y);
  } else {
    context.lineTo(to, upper.y + upper.h);
  }
}

/**
 * @param {Brush} brush
 * @param {Scene} scene
 */
function paintBundles({ context, colour, pixel, sight }, { layout, shades, selected, path }) {
  const seen = layout.bundles.filter(
    ({ lower, upper }) =>
      Math.min(lower.x, upper.x) < sight.x + sight.w &&
      Math.max(lower.x + lower.w, upper.x + upper.w) > sight.x,
  );
  const share = Math.min(1, MOST_LINES / seen.length);
  const isQuiet = selected || path.length;

  context.globalAlpha = (isQuiet ? 0.5 : 1) * (seen.length > 300 ? 0.4 : 0.85);
  seen.forEach(({ lower, upper, cables }, nth) => {
    let worst = NO_LINK;
    for (const { index } of cables) {
      if (!shades.scale[shades.ofCable[index]]?.standsOut)
        worst = Math.max(worst, shades.ofCable[index]);
    }
    // The golden ratio spreads the sample evenly, whatever the period of the cabling.
    if ((worst === NO_LINK && lower.tier) || (worst < 2 && (nth * 0.618034) % 1 > share)) return;
    const name = shades.scale[worst]?.name ?? "calm";
    context.strokeStyle = colour(name === "calm" || name === "load0" ? "cable" : `shade-${name}`);
    context.lineWidth =
      pixel * (seen.length > 300 ? 1 : Math.min(1 + Math.log2(cables.length) / 6, 2));
    context.setLineDash(name === "unknown" && seen.length <= 300 ? [2 * pixel, 3 * pixel] : []);
    context.beginPath();
    addLine(context, lower, upper, lower.tier === upper.tier);
    context.stroke();
  });
  context.setLineDash([]);
  context.globalAlpha = 1;
}

/**
 * @param {Brush} brush
 * @param {Layout} layout
 * @param {Cable[]} cables
 * @param {string} colourName
 * @param {number} width In pixels.
 */
function paintCables({ context, colour, pixel }, { cells, blockOf }, cables, colourName, width) {
  context.strokeStyle = colour(colourName);
  context.lineWidth = width * pixel;
  for (const { lower, upper } of cables) {
    // It stops short of a list of hosts, whose names it would cross.
    const isListed = !lower.tier && !blockOf[lower.index].folded;
    context.beginPath();
    addLine(
      context,
      (isListed ? blockOf : cells)[lower.index],
      cells[upper.index],
      lower.tier === upper.tier,
    );
    context.stroke();
  }
}

/**
 * @param {Brush} brush
 * @param {Scene} scene
 */
function paintMarkedCables(brush, { layout, shades }) {
  shades.scale.forEach(({ name }, shade) => {
    // A host's own cell shows how its cable is.
    const cables = [...shades.remarks.keys()].filter(
      ({ index, lower }) =>
        shades.ofCable[index] === shade && (lower.tier || lower.cables.length > 1),
    );
    const isDead = name === "critical" && shades.remarks.get(cables[0]) === "dead";
    brush.context.setLineDash(isDead ? [6 * brush.pixel, 4 * brush.pixel] : []);
    paintCables(
      brush,
      layout,
      cables.slice(0, MOST_LINES),
      `shade-${name}`,
      cables.length > 100 ? 1 : 2,
    );
  });
  brush.context.setLineDash([]);
}

/**
 * @param {Brush} brush
 * @param {import("./map-layout.js").Block[]} blocks
 */
function paintFrames({ context, colour, pixel }, blocks) {
  context.beginPath();
  for (const { x, y, w, h } of blocks.filter((block) => block.h > CELL.h))
    context.roundRect(x, y, w, h, 6);
  context.fillStyle = colour("panel");
  context.strokeStyle = colour("border");
  context.lineWidth = pixel;
  context.fill();
  context.stroke();
}

/**
 * @param {Brush} brush
 * @param {Scene} scene
 * @param {MapNode[]} nodes
 */
function paintCells({ context, colour, pixel }, { layout, shades }, nodes) {
  shades.scale.forEach(({ name, standsOut }, shade) => {
    // However far away, a fault stays large enough to see.
    const least = standsOut ? 5 * pixel : 0;
    context.fillStyle = colour(name === "unknown" ? "panel" : `shade-${name}`);
    context.strokeStyle = colour("shade-unknown");
    context.lineWidth = Math.min(pixel, 1.5);
    for (const { index } of nodes) {
      if (shades.ofNode[index] !== shade) continue;
      const { x, y, w, h } = layout.cells[index];
      const [wider, taller] = [Math.max(0, least - w), Math.max(0, least - h)];
      if (h < 14 * pixel) {
        if (name === "unknown") context.strokeRect(x, y, w, h);
        else context.fillRect(x - wider / 2, y - taller / 2, w + wider, h + taller);
        continue;
      }
      context.beginPath();
      context.roundRect(x, y, w, h, Math.min(4, h / 4));
      context.fill();
      if (name === "unknown") context.stroke();
    }
  });
}

/** @param {string} label Names differ most at their ends, so the middle goes. */
function shortened(label) {
  return label.length > 22 ? `${label.slice(0, 8)}…${label.slice(-12)}` : label;
}

/**
 * @param {Brush} brush
 * @param {Scene} scene
 * @param {MapNode[]} nodes
 */
function paintLabels({ context, colour, font }, { layout, shades }, nodes) {
  context.font = `500 12px ${font}`;
  context.textAlign = "center";
  for (const { index, label } of nodes) {
    const { x, y, w, h } = layout.cells[index];
    if (w < CELL.w) continue;
    const { name } = shades.scale[shades.ofNode[index]];
    context.fillStyle = colour(/^(calm|unknown|load[01])$/.test(name) ? "text" : "on-shade");
    context.fillText(shortened(label), x + w / 2, y + h / 2 + 0.5, w - 8);
  }
}

/**
 * Text of a fixed size on screen, on a plate.
 * @param {Brush} brush
 * @param {string} text
 * @param {{ x: number, y: number }} at
 * @param {[ink: string, plate: string]} colours
 * @param {CanvasTextAlign} align
 */
function paintTag({ context, colour, pixel, font }, text, { x, y }, [ink, plate], align) {
  context.save();
  context.translate(x, y);
  context.scale(pixel, pixel);
  context.font = `600 11px ${font}`;
  context.textAlign = align;
  const { width } = context.measureText(text);
  context.fillStyle = colour(plate);
  context.beginPath();
  context.roundRect(
    (align === "center" ? -width / 2 : align === "right" ? -width : 0) - 5,
    -9,
    width + 10,
    18,
    4,
  );
  context.fill();
  context.fillStyle = colour(ink);
  context.fillText(text, 0, 0.5);
  context.restore();
}

/**
 * @param {Brush} brush
 * @param {Layout} layout
 * @param {MapNode[]} nodes
 * @param {boolean} areNamed Even where their cells are too small for it.
 */
function paintRings(brush, { cells }, nodes, areNamed) {
  const { context, colour, pixel, sight } = brush;
  context.strokeStyle = colour("accent");
  context.lineWidth = (nodes.length > 500 ? 1 : 2) * pixel;
  for (const { index, label } of nodes) {
    const { x, y, w, h } = cells[index];
    if (!overlap(cells[index], sight)) continue;
    context.beginPath();
    context.roundRect(x - pixel, y - pixel, w + 2 * pixel, h + 2 * pixel, Math.min(5, h / 4));
    context.stroke();
    if (areNamed && (w < CELL.w || pixel > 1 / LABELS_FROM_SCALE)) {
      paintTag(
        brush,
        label,
        { x: x + w / 2, y: y + h + 13 * pixel },
        ["on-accent", "accent"],
        "center",
      );
    }
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Scene} scene
 * @param {Camera} camera
 * @param {Palette} colour
 */
export function paint(context, scene, { x, y, scale }, colour) {
  const { canvas } = context;
  const { layout, selected, selectedCable, matches, path } = scene;
  const [w, h] = [canvas.clientWidth / scale, canvas.clientHeight / scale];
  const sight = { x: x - w / 2, y: y - h / 2, w, h };
  const brush = {
    context,
    colour,
    pixel: 1 / scale,
    sight,
    font: getComputedStyle(canvas).fontFamily,
  };
  const zoom = scale * devicePixelRatio;
  const blocks = layout.blocks.filter((block) => overlap(block, sight));
  const nodes = blocks.flatMap((block) => block.nodes);
  const traced = selectedCable ? [selectedCable, ...path] : path;

  context.setTransform(zoom, 0, 0, zoom, -sight.x * zoom, -sight.y * zoom);
  context.clearRect(sight.x, sight.y, w, h);
  context.textBaseline = "middle";
  paintBundles(brush, scene);
  paintFrames(brush, blocks);
  paintCells(brush, scene, nodes);
  if (selected && !traced.length) {
    const cables = selected.cables.filter(
      (cable) => !scene.shades.remarks.has(cable) && (cable.lower.tier || !selected.tier),
    );
    paintCables(brush, layout, cables, "accent", 1);
  }
  paintCables(brush, layout, traced, "accent", selectedCable ? 5 : 3);
  paintMarkedCables(brush, scene);
  if (scale >= LABELS_FROM_SCALE) paintLabels(brush, scene, nodes);
  for (const block of blocks) {
    if (block.title && block.w * scale > 170)
      paintTag(
        brush,
        block.title,
        { x: block.x + block.w - 5 / scale, y: block.y - 10 / scale },
        ["muted", "ground"],
        "right",
      );
  }
  for (const row of layout.rows) {
    paintTag(
      brush,
      row.title,
      { x: sight.x + 14 / scale, y: row.y - 14 / scale },
      ["muted", "ground"],
      "left",
    );
  }
  paintRings(brush, layout, matches, matches.length <= 8);
  paintRings(
    brush,
    layout,
    [
      ...new Set([
        ...(selected ? [selected] : []),
        ...traced.flatMap(({ lower, upper }) => [lower, upper]),
      ]),
    ],
    true,
  );
}
