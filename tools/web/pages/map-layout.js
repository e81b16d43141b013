// Where everything goes. A block is one switch, a folded group of them, or the hosts under either;
// the cables between two blocks are one bundle. Tiers are rows, with the hosts at the bottom.
import { plural } from "./format.js";

/** @import { Cable, Fabric, Group, MapNode } from "./map-fabric.js" */
/**
 * @typedef {{ x: number, y: number, w: number, h: number }} Box
 * @typedef {Box & { nodes: MapNode[], tier: number, title: string, folded?: Group, columns: number }} Block
 * @typedef {{ lower: Block, upper: Block, cables: Cable[] }} Bundle
 *
 * @typedef {object} Layout
 * @property {Block[]} blocks
 * @property {Bundle[]} bundles
 * @property {Box[]} cells By a node's index.
 * @property {Block[]} blockOf Likewise.
 * @property {{ title: string, y: number, h: number }[]} rows
 * @property {Box} bounds
 */

export const CELL = { w: 108, h: 22 };
const SPACE = 3;
const PAD = 5;
const GAP = 14;
/** The heights, in cells, that blocks are tried at. */
const BLOCK_ROWS = [18, 12, 9, 6, 4];
const SCREEN_SHAPE = 0.56;
const LEAST_TIER_GAP = 150;
const MOST_TIER_GAP = 500;
const STEP = { x: CELL.w + SPACE, y: CELL.h + SPACE };

/**
 * @param {MapNode[]} nodes
 * @param {number} tier
 * @param {number} mostRows
 * @param {Group} [folded]
 * @returns {Block}
 */
function newBlock(nodes, tier, mostRows, folded) {
  const columns = Math.ceil(nodes.length / mostRows);
  const pad = nodes.length > 1 || !tier ? PAD : 0;
  const w = columns * STEP.x - SPACE + 2 * pad;
  const h = Math.ceil(nodes.length / columns) * STEP.y - SPACE + 2 * pad;
  return { x: 0, y: 0, w, h, nodes, tier, title: "", folded, columns };
}

/**
 * @param {Block} block
 * @param {number} nth
 * @returns {Box}
 */
function cellIn({ x, y, w, columns, nodes }, nth) {
  const pad = (w - (columns * STEP.x - SPACE)) / 2;
  const rows = Math.ceil(nodes.length / columns);
  return {
    x: x + pad + Math.floor(nth / rows) * STEP.x,
    y: y + pad + (nth % rows) * STEP.y,
    ...CELL,
  };
}

/**
 * Under a folded group, a switch's hosts share one cell, in the place that the switch has above.
 * @param {Box} cell
 * @param {MapNode[]} hosts
 * @param {Box[]} cells
 */
function placeDots(cell, hosts, cells) {
  const rows = Math.ceil(Math.sqrt(hosts.length / 5));
  const columns = Math.ceil(hosts.length / rows);
  const w = Math.min(STEP.x / columns, STEP.y + 3);
  const h = STEP.y / rows;
  hosts.forEach(({ index }, nth) => {
    cells[index] = {
      x: cell.x + (nth % columns) * w,
      y: cell.y + Math.floor(nth / columns) * h,
      w: w - 2,
      h: h - 2,
    };
  });
}

/**
 * @param {Block} above A block of switches.
 * @param {number} mostRows
 */
function hostBlock(above, mostRows) {
  const hosts = above.nodes.flatMap((node) => node.hosts);
  if (!hosts.length) return undefined;
  const isDots = above.folded && above.tier === 1;
  return isDots
    ? { ...above, tier: 0, nodes: hosts, title: plural(hosts.length, "host") }
    : newBlock(hosts, 0, mostRows);
}

/** @param {Block[]} blocks */
function tallest(blocks) {
  return blocks.reduce((most, { h }) => Math.max(most, h), 0);
}

/** @param {number[]} values */
function mean(values) {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/**
 * Puts each block as near its wanted centre as it can go, keeping `gap` between them. Blocks that
 * would overlap move as one run, whose place is the mean of what its members want.
 * @param {{ block: Block, centre: number }[]} wishes
 * @param {number} gap
 */
function spread(wishes, gap) {
  /** @type {{ blocks: Block[], left: number, width: number }[]} */
  const runs = [];
  for (const { block, centre } of wishes.sort(
    (a, b) => Math.round(a.centre) - Math.round(b.centre),
  )) {
    let run = { blocks: [block], left: centre - block.w / 2, width: block.w + gap };
    for (let last = runs.at(-1); last && last.left + last.width > run.left; last = runs.at(-1)) {
      const blocks = [...last.blocks, ...run.blocks];
      const left =
        (last.left * last.blocks.length + (run.left - last.width) * run.blocks.length) /
        blocks.length;
      run = { blocks, left, width: last.width + run.width };
      runs.pop();
    }
    runs.push(run);
  }
  for (let { blocks, left } of runs) {
    for (const block of blocks) {
      block.x = left;
      left += block.w + gap;
    }
  }
}

/**
 * @param {Block[][]} tiers
 * @param {Block[]} blockOf
 * @param {Map<Block, Block>} hostsOf
 */
function placeAcross(tiers, blockOf, hostsOf) {
  let width = 0;
  for (const block of tiers[1] ?? []) {
    const room = Math.max(block.w, hostsOf.get(block)?.w ?? 0);
    block.x = width + (room - block.w) / 2;
    width += room + GAP;
  }
  for (const blocks of tiers.slice(2)) {
    const wishes = blocks.map((block) => {
      const below = block.nodes
        .flatMap(({ cables }) => cables)
        .filter(({ lower }) => lower.tier && lower.tier < block.tier);
      const centres = [...new Set(below.map(({ lower }) => blockOf[lower.index]))].map(
        ({ x, w }) => x + w / 2,
      );
      // Those that reach most of the tier below stay in the order of their names.
      const isLocal = centres.length && 2 * centres.length <= tiers[block.tier - 1].length;
      return { block, centre: isLocal ? mean(centres) : width / 2 };
    });
    const spare = width / blocks.length - mean(blocks.map(({ w }) => w));
    spread(wishes, Math.max(GAP, Math.min(0.7 * spare, 4 * CELL.w)));
  }
  // Hosts that hang from a higher switch, or from none, go to the right of the leaves' hosts.
  const leafOf = new Map(
    [...hostsOf].filter(([above]) => above.tier === 1).map(([above, hosts]) => [hosts, above]),
  );
  for (const block of tiers[0]) {
    const leaf = leafOf.get(block);
    block.x = leaf ? leaf.x + (leaf.w - block.w) / 2 : width;
    width += leaf ? 0 : block.w + GAP;
  }
}

/**
 * The gaps between tiers grow until the whole has about the shape of a screen.
 * @param {Block[][]} tiers
 * @param {number} width
 */
function placeDown(tiers, width) {
  const heights = tiers.map(tallest);
  const spare = SCREEN_SHAPE * width - mean(heights) * tiers.length;
  const gap = Math.max(
    LEAST_TIER_GAP,
    Math.min(spare / Math.max(tiers.length - 1.6, 1), 0.22 * width, MOST_TIER_GAP),
  );
  const rows = [];
  let y = 0;
  for (let tier = tiers.length - 1; tier >= 0; tier--) {
    const count = tiers[tier].reduce((sum, { nodes }) => sum + nodes.length, 0);
    const title =
      tier === 0
        ? plural(count, "host")
        : tier === 1
          ? plural(count, "leaf", "leaves")
          : `Tier ${tier}: ${plural(count, "switch", "switches")}`;
    for (const block of tiers[tier]) block.y = y;
    if (count) rows.push({ title, y, h: heights[tier] });
    y += heights[tier] + (tier === 1 ? 0.4 * gap : gap);
  }
  return rows;
}

/**
 * @param {Cable[]} cables
 * @param {Block[]} blockOf
 */
function bundlesOf(cables, blockOf) {
  /** @type {Map<number, Bundle>} */
  const bundles = new Map();
  for (const cable of cables) {
    const [lower, upper] = [blockOf[cable.lower.index], blockOf[cable.upper.index]];
    const key = lower.nodes[0].index * blockOf.length + upper.nodes[0].index;
    const bundle = bundles.get(key);
    if (bundle) bundle.cables.push(cable);
    else bundles.set(key, { lower, upper, cables: [cable] });
  }
  return [...bundles.values()].filter(({ lower, upper }) => lower !== upper);
}

/**
 * @param {Box[]} boxes
 * @returns {Box}
 */
export function boundsOf(boxes) {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const { x, y, w, h } of boxes) {
    [left, top, right, bottom] = [
      Math.min(left, x),
      Math.min(top, y),
      Math.max(right, x + w),
      Math.max(bottom, y + h),
    ];
  }
  return { x: left, y: top, w: right - left, h: bottom - top };
}

/**
 * @param {Fabric} fabric
 * @param {(group: Group) => boolean} isOpen
 * @param {number} mostRows
 */
function makeBlocks({ groups, strays }, isOpen, mostRows) {
  /** @type {Block[][]} */
  const tiers = [strays.length ? [newBlock(strays, 0, mostRows)] : []];
  /** @type {Map<Block, Block>} */
  const hostsOf = new Map();

  for (const group of groups) {
    const { switches, tier } = group;
    const isFolded = switches.length > 1 && !isOpen(group);
    for (const nodes of isFolded ? [switches] : switches.map((node) => [node])) {
      const block = newBlock(nodes, tier, mostRows, isFolded ? group : undefined);
      const hosts = hostBlock(block, mostRows);
      if (isFolded) block.title = plural(switches.length, "switch", "switches");
      (tiers[tier] ??= []).push(block);
      if (!hosts) continue;
      tiers[0].push(hosts);
      hostsOf.set(block, hosts);
    }
  }
  // About how wide a screen must be to hold it all.
  const widths = tiers.map((blocks) => blocks.reduce((sum, { w }) => sum + w + GAP, 0));
  const height = tiers.reduce(
    (sum, blocks) => sum + tallest(blocks) + LEAST_TIER_GAP,
    -LEAST_TIER_GAP,
  );
  return { tiers, hostsOf, size: Math.max(...widths, height / SCREEN_SHAPE) };
}

/**
 * @param {Fabric} fabric
 * @param {(group: Group) => boolean} isOpen
 * @returns {Layout}
 */
export function layOut(fabric, isOpen) {
  const [{ tiers, hostsOf }] = BLOCK_ROWS.map((rows) => makeBlocks(fabric, isOpen, rows)).sort(
    (a, b) => a.size - b.size,
  );
  /** @type {Block[]} */
  const blockOf = new Array(fabric.nodes.length);
  /** @type {Box[]} */
  const cells = new Array(fabric.nodes.length);
  const blocks = tiers.flat();
  for (const block of blocks) for (const { index } of block.nodes) blockOf[index] = block;
  placeAcross(tiers, blockOf, hostsOf);
  const rows = placeDown(tiers, boundsOf(blocks).w);

  for (const block of blocks) {
    if (block.tier || !block.folded)
      block.nodes.forEach(({ index }, nth) => (cells[index] = cellIn(block, nth)));
  }
  for (const [above, { y, folded }] of hostsOf) {
    if (folded)
      above.nodes.forEach((leaf, nth) =>
        placeDots(cellIn({ ...above, y }, nth), leaf.hosts, cells),
      );
  }
  return {
    blocks,
    bundles: bundlesOf(fabric.cables, blockOf),
    cells,
    blockOf,
    rows,
    bounds: boundsOf(blocks),
  };
}
