// A page describes its elements afresh at each redraw, and only what differs is changed, so that
// focus, scroll and typed text outlast an update. Text only ever becomes text nodes.

/**
 * @typedef {{ tag: string, props: Props, children: Content[] }} Tag
 * @typedef {Tag | string | number | boolean | null | undefined | ContentList} Content
 * @typedef {{ length: number, [index: number]: Content }} ContentList
 * @typedef {Record<string, unknown>} Props Attributes, and: `key`, which tells it from its
 *   siblings; `style`, an object; `onNAME`, a listener; `ref`, called with the element when drawn.
 * @typedef {{ node: Element | Text, props: Props, tag: string }} Drawn
 */

const SVG_TAGS = new Set(["svg", "path", "rect", "line"]);
/** @type {WeakMap<Element, Map<string, Drawn>>} */
const drawnIn = new WeakMap();
/** @type {(() => void)[]} */
let refs = [];

/**
 * @param {string} selector A tag with its classes, as in "td.number".
 * @param {Props} props
 * @param {Content[]} children
 * @returns {Tag}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children };
}

/**
 * Names each child by its key, or else by its place among the nested lists.
 * @param {Content} content
 * @param {string} place
 * @param {Map<string, Tag | string>} out
 */
function flatten(content, place, out) {
  if (Array.isArray(content)) {
    content.forEach((child, index) => flatten(child, `${place}.${index}`, out));
  } else if (typeof content === "string" || typeof content === "number") {
    out.set(place, String(content));
  } else if (content && typeof content === "object" && "tag" in content) {
    const key = content.props.key === undefined ? place : `#${content.props.key}`;
    out.set(out.has(key) ? place : key, content);
  }
  return out;
}

/**
 * @param {Element} element
 * @param {string} name
 * @param {unknown} value
 */
function setProp(element, name, value) {
  if (name === "style") {
    for (const [property, text] of Object.entries(value ?? {})) {
      /** @type {HTMLElement} */ (element).style.setProperty(property, text);
    }
  } else if (name.startsWith("on") || name === "value" || name === "checked") {
    Reflect.set(element, name, value ?? (name === "value" ? "" : null));
  } else if (value === false || value === null || value === undefined) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? "" : String(value));
  }
}

/**
 * @param {Drawn} drawn
 * @param {Tag | string} wanted
 */
function update(drawn, wanted) {
  const { node, props } = drawn;
  if (typeof wanted === "string" || node instanceof Text) {
    if (node.nodeValue !== wanted) node.nodeValue = String(wanted);
    return;
  }
  updateChildren(node, wanted.children);
  const { ref } = wanted.props;
  for (const name of Object.keys({ ...props, ...wanted.props })) {
    if (name !== "key" && name !== "ref" && props[name] !== wanted.props[name]) {
      setProp(node, name, wanted.props[name]);
    }
  }
  drawn.props = wanted.props;
  if (typeof ref === "function") refs.push(() => ref(node));
}

/** @param {string} tag */
function create(tag) {
  if (!tag) return new Text();
  return SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
}

/**
 * @param {Element} parent
 * @param {Content} content
 */
function updateChildren(parent, content) {
  const wanted = flatten(content, "", new Map());
  /** @type {Map<string, Drawn>} */
  const children = drawnIn.get(parent) ?? new Map();
  const tagOf = (/** @type {Tag | string} */ child) => (typeof child === "string" ? "" : child.tag);

  drawnIn.set(parent, children);
  // Removing comes first, as an element that had to be moved would lose the focus.
  for (const [key, drawn] of children) {
    const child = wanted.get(key);
    if (child === undefined || tagOf(child) !== drawn.tag) {
      drawn.node.remove();
      children.delete(key);
    }
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const drawn = children.get(key) ?? { node: create(tagOf(child)), props: {}, tag: tagOf(child) };
    children.set(key, drawn);
    update(drawn, child);
    if (drawn.node === next) next = next.nextSibling;
    else parent.insertBefore(drawn.node, next);
  }
}

/**
 * @param {Element} parent
 * @param {Content} content
 */
export function render(parent, content) {
  refs = [];
  updateChildren(parent, content);
  for (const call of refs) call();
}
