// Any event that changes what is shown asks for a redraw. Those of one task share one.

let draw = () => {};
let asked = false;

/** @param {() => void} drawEverything */
export function onRedraw(drawEverything) {
  draw = drawEverything;
}

export function redraw() {
  if (asked) return;
  asked = true;
  queueMicrotask(() => {
    asked = false;
    draw();
  });
}
