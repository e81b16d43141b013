// The rows of `smq timeline` as bars.
import { h } from "./dom.js";

/** @param {Reports["timeline"][]} parts */
export function timelineBars(parts) {
  const most = Math.max(1, ...parts.map(({ changes }) => changes));
  // By the root, so that one change still shows beside a storm of them.
  const bar = (/** @type {Reports["timeline"]} */ { changes, in_gap }, /** @type {number} */ x) => {
    const height = 0.15 + 0.85 * Math.sqrt(changes / most);
    return [
      in_gap ? h("rect.gap", { x, y: 0, width: 1, height: 1 }) : null,
      changes ? h("rect", { x: x + 0.15, y: 1 - height, width: 0.7, height }) : null,
    ];
  };
  const props = {
    viewBox: `0 0 ${parts.length} 1`,
    preserveAspectRatio: "none",
    "aria-hidden": "true",
  };
  return h("svg.bars", props, parts.map(bar));
}
