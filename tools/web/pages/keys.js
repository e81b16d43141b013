// The keys that work on every page, and the dialog that lists them.
import { h } from "./dom.js";
import { go, href } from "./route.js";
import { SECTIONS } from "./sections.js";
import { facts } from "./widgets.js";

/** @type {Map<string, [id: string, meaning: string]>} Each works a control of the frame. */
const CONTROLS = new Map([
  ["/", ["search", "Find a node, partition or group"]],
  ["t", ["moment", "Type a moment"]],
  ["[", ["previous", "The change before"]],
  ["]", ["next", "The change after"]],
  ["n", ["now", "Back to now"]],
]);

export function showHelp() {
  /** @type {HTMLDialogElement} */ (document.getElementById("help")).showModal();
}

export function helpDialog() {
  return h(
    "dialog",
    { id: "help", "aria-label": "Keys" },
    h("h2", {}, "Keys"),
    facts([...CONTROLS].map(([key, [, meaning]]) => [key, meaning])),
    facts(SECTIONS.map(({ key, title }) => [`g ${key}`, title])),
    h("h2", {}, "On the map"),
    facts([
      ["Arrows", "Select a neighbour; with Shift, move the map"],
      ["+ − 0", "Zoom in, out, or to fit"],
      ["f", "Fold or unfold the selected group"],
      ["p", "Start or end a path here"],
      ["Enter", "Open the selected node"],
    ]),
    h("form.actions", { method: "dialog" }, h("button", {}, "Close")),
  );
}

export function listenToKeys() {
  let afterG = false;

  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const target = /** @type {Element} */ (event.target);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (target.closest("input:not([type=range]), textarea, select, dialog")) return;

    const section = afterG && SECTIONS.find(({ key }) => key === event.key);
    const control = document.getElementById(CONTROLS.get(event.key)?.[0] ?? "");
    afterG = !section && event.key === "g";
    if (section) go(href([section.path]));
    else if (control instanceof HTMLInputElement) control.select();
    else if (control) control.click();
    else if (event.key === "?") showHelp();
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("keydown", onkeydown, { capture: true });
}
