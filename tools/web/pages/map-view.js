// The canvas of the map, and its camera: dragging, the wheel, pinching, and what is under the pointer.
import { boundsOf } from "./map-layout.js";
import { paint } from "./map-paint.js";
import { theme } from "./theme.js";

/** @import { MapNode } from "./map-fabric.js" */
/** @import { Box } from "./map-layout.js" */
/** @import { Camera, Scene } from "./map-paint.js" */
/**
 * @typedef {object} Listener
 * @property {(node: MapNode | undefined) => void} select
 * @property {(node: MapNode) => void} toggleFold
 * @property {(camera: Camera | undefined) => void} rest The camera has stopped; with none, it fits all.
 */

const CLOSEST = 3;
const MARGIN = 36;
const DRAG_FROM_PIXELS = 4;
const REST_MS = 300;

export class MapView {
  /** @type {Scene | undefined} */
  #scene;
  /** @type {Camera | undefined} None while it fits the whole map. */
  #camera;
  /** @type {Map<number, { x: number, y: number }>} The pointers that are down. */
  #pointers = new Map();
  /** @type {Map<string, string>} */
  #colours = new Map();
  #dragged = 0;
  #frame = 0;
  #restTimer = 0;
  #theme = "";
  #listener;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Listener} listener
   */
  constructor(canvas, listener) {
    this.canvas = canvas;
    this.#listener = listener;
    new ResizeObserver(() => this.#repaint()).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, { x: event.offsetX, y: event.offsetY });
      this.#dragged = 0;
    };
    canvas.onpointerup = canvas.onpointercancel = ({ pointerId }) =>
      this.#pointers.delete(pointerId);
    canvas.onpointermove = (event) => this.#onMove(event);
    canvas.onclick = (event) =>
      this.#dragged < DRAG_FROM_PIXELS && listener.select(this.#nodeAt(event));
    canvas.ondblclick = (event) => {
      const node = this.#nodeAt(event);
      if (node) listener.toggleFold(node);
      else this.zoom(2, event);
    };
  }

  /** @param {Scene} scene */
  show(scene) {
    if (scene === this.#scene && theme() === this.#theme) return;
    this.#scene = scene;
    this.#theme = theme();
    this.#colours.clear();
    this.#repaint();
  }

  get camera() {
    return (
      this.#camera ?? this.#framing(this.#scene?.layout.bounds ?? { x: 0, y: 0, w: 1, h: 1 }, 1.4)
    );
  }

  /** @param {Camera | undefined} camera */
  moveTo(camera) {
    this.#camera = camera;
    this.#repaint();
    clearTimeout(this.#restTimer);
    this.#restTimer = window.setTimeout(
      () => this.canvas.isConnected && this.#listener.rest(camera),
      REST_MS,
    );
  }

  /**
   * Brings nodes into sight, as large as they fit but no larger than life.
   * @param {MapNode[]} nodes
   */
  frame(nodes) {
    const cells = this.#scene?.layout.cells ?? [];
    const camera = this.#framing(boundsOf(nodes.map(({ index }) => cells[index])), 0.9);
    this.#camera = undefined;
    this.moveTo(camera.scale > 1.5 * this.camera.scale ? camera : undefined);
  }

  /**
   * Moves no further than it must to have the node in sight.
   * @param {MapNode} node
   */
  reveal({ index }) {
    const { x, y, scale } = this.camera;
    const cell = this.#scene?.layout.cells[index];
    if (!cell) return;
    const isOut = (/** @type {number} */ distance, /** @type {number} */ size) =>
      Math.abs(distance) * scale > size / 2 - MARGIN / 2;
    const centre = { x: cell.x + cell.w / 2, y: cell.y + cell.h / 2 };
    const wanted = {
      x: isOut(centre.x - x, this.canvas.clientWidth) ? centre.x : x,
      y: isOut(centre.y - y, this.canvas.clientHeight) ? centre.y : y,
      scale,
    };
    if (wanted.x !== x || wanted.y !== y) this.moveTo(wanted);
  }

  /**
   * @param {number} right In pixels.
   * @param {number} down
   */
  pan(right, down) {
    const { x, y, scale } = this.camera;
    this.moveTo({ x: x + right / scale, y: y + down / scale, scale });
  }

  /**
   * @param {number} factor
   * @param {MouseEvent} [event] The point under it stays where it is.
   */
  zoom(factor, event) {
    const { x, y, scale } = this.camera;
    const widest = this.#scene ? this.#framing(this.#scene.layout.bounds, 1).scale / 2 : scale;
    const next = Math.max(widest, Math.min(scale * factor, CLOSEST));
    const fixed = event ? this.#pointOf(event) : { x, y };
    this.moveTo({
      x: fixed.x + ((x - fixed.x) * scale) / next,
      y: fixed.y + ((y - fixed.y) * scale) / next,
      scale: next,
    });
  }

  /**
   * @param {Box} box
   * @param {number} closest
   */
  #framing({ x, y, w, h }, closest) {
    const { clientWidth, clientHeight } = this.canvas;
    const scale = Math.max(
      1e-4,
      Math.min((clientWidth - MARGIN) / w, (clientHeight - 2 * MARGIN) / h, closest),
    );
    return { x: x + w / 2, y: y + h / 2, scale };
  }

  /** @param {MouseEvent} event */
  #pointOf({ offsetX, offsetY }) {
    const { x, y, scale } = this.camera;
    return {
      x: x + (offsetX - this.canvas.clientWidth / 2) / scale,
      y: y + (offsetY - this.canvas.clientHeight / 2) / scale,
    };
  }

  /** @param {MouseEvent} event */
  #nodeAt(event) {
    const { x, y } = this.#pointOf(event);
    const distance = (/** @type {Box} */ box) =>
      Math.max(box.x - x, x - box.x - box.w, box.y - y, y - box.y - box.h);
    const { blocks = [], cells = [] } = this.#scene?.layout ?? {};
    const near = blocks
      .filter((block) => distance(block) < 3 / this.camera.scale)
      .flatMap(({ nodes }) => nodes);
    return near.sort((a, b) => distance(cells[a.index]) - distance(cells[b.index])).at(0);
  }

  /** @param {WheelEvent} event */
  #onWheel(event) {
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    event.preventDefault();
    this.zoom(Math.exp(-pixels / (event.ctrlKey ? 100 : 400)), event);
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    const last = this.#pointers.get(event.pointerId);
    const now = { x: event.offsetX, y: event.offsetY };
    if (!last) {
      const node = this.#nodeAt(event);
      const { scale = [], ofNode = [] } = this.#scene?.shades ?? {};
      this.canvas.title = node ? `${node.name}: ${scale[ofNode[node.index]].meaning}` : "";
      this.canvas.style.cursor = node ? "pointer" : "";
      return;
    }
    const other = [...this.#pointers.values()].find((pointer) => pointer !== last);
    const span = (/** @type {typeof now} */ from, /** @type {typeof now} */ to) =>
      Math.hypot(from.x - to.x, from.y - to.y);
    this.#dragged += span(now, last);
    this.#pointers.set(event.pointerId, now);
    if (other) this.zoom(span(now, other) / (span(last, other) || 1));
    else if (this.#dragged >= DRAG_FROM_PIXELS) this.pan(last.x - now.x, last.y - now.y);
  }

  /**
   * A canvas cannot read light-dark(), so the browser resolves each colour on the element.
   * @param {string} name
   */
  #colour(name) {
    let colour = this.#colours.get(name);
    if (!colour) {
      this.canvas.style.color = `var(--${name})`;
      colour = getComputedStyle(this.canvas).color;
      this.#colours.set(name, colour);
    }
    return colour;
  }

  #repaint() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => {
      const { canvas } = this;
      const context = canvas.getContext("2d");
      const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) =>
        Math.round(size * devicePixelRatio),
      );
      if (!context || !this.#scene || !width) return;
      if (canvas.width !== width || canvas.height !== height)
        Object.assign(canvas, { width, height });
      paint(context, this.#scene, this.camera, (name) => this.#colour(name));
      canvas.dataset.drawn = "";
    });
  }
}
