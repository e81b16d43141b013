// Chooses the moment that every page answers for: the parameter `at`, as smq's --at.
import { ask, reportPath } from "./answers.js";
import { messageOf, request } from "./api.js";
import { h } from "./dom.js";
import { time } from "./format.js";
import { server, serverNow } from "./pulse.js";
import { redraw } from "./redraw.js";
import { go, hrefWith, param } from "./route.js";
import { timelineBars } from "./timeline.js";
import { button, link, valuesOf } from "./widgets.js";

const PARTS = 200;
/** @type {string | undefined} The time under the slider, while it is held. */
let held;

/** The time that the page is about, in ms. */
export function shownTime() {
  const at = param("at") && ask("moment").rows?.[0]?.at;
  return at ? Date.parse(at) : serverNow();
}

/** @param {string | number | null} at */
function travel(at) {
  go(hrefWith({ at }));
}

/**
 * An age such as "2h ago" goes into the address as a time, so that a link keeps its meaning.
 * @param {Event} event
 */
async function travelToTyped(event) {
  const { at } = valuesOf(event);
  const input = /** @type {HTMLInputElement} */ (document.getElementById("moment"));
  event.preventDefault();
  if (!at || at.toLowerCase() === "now") return travel(null);
  try {
    const [moment] = JSON.parse((await request(reportPath("moment", [], { at }))).text);
    travel(/^\d+$/.test(at) ? at : moment.at);
    input.blur();
  } catch (error) {
    input.setCustomValidity(messageOf(error));
    input.reportValidity();
  }
}

/** @param {Reports["timeline"][]} parts */
function slider(parts) {
  const at = new Date(shownTime()).toISOString();
  const index = param("at") ? parts.findIndex(({ to }) => at <= to) : -1;
  const timeAt = (/** @type {HTMLInputElement} */ input) => parts[input.valueAsNumber]?.to ?? "";

  return h("input", {
    type: "range",
    min: 0,
    max: parts.length,
    value: index < 0 ? parts.length : index,
    "aria-label": "Slide through the history",
    "aria-valuetext": param("at") ? time(at) : "now",
    oninput: (/** @type {{ target: HTMLInputElement }} */ { target }) => {
      held = timeAt(target);
      redraw();
    },
    onchange: (/** @type {{ target: HTMLInputElement }} */ { target }) => {
      held = undefined;
      travel(timeAt(target));
    },
  });
}

/** @param {import("./answers.js").Answer<Reports["moment"]>} answer */
function pastNotice({ rows, error }) {
  const moment = rows?.[0];
  return h(
    "p.notice",
    { role: "status" },
    moment
      ? [
          h("strong", {}, `As it was at ${time(moment.at)} UTC`),
          ", after ",
          link(["change", moment.change], `change ${moment.change}`),
          `: ${moment.cause}`,
        ]
      : (error ?? "Loading…"),
  );
}

export function timePicker() {
  const isPast = Boolean(param("at"));
  const answer = ask("moment");
  const { previous = null, next = null, at = "" } = answer.rows?.[0] ?? {};
  const parts = ask("timeline", [], { at: "", limit: PARTS }).rows ?? [];
  const text = held ?? (isPast ? at : "");
  const isLive = !isPast && !server.trouble && server.pulse?.daemon_alive;

  return h(
    "section.time",
    { "aria-label": "Time", class: isPast && "past" },
    h(
      "form",
      { onsubmit: travelToTyped },
      button("‹", () => travel(previous), {
        id: "previous",
        "aria-label": "The change before",
        title: "The change before",
        disabled: !previous,
      }),
      h("input", {
        id: "moment",
        name: "at",
        value: text && time(text),
        autocomplete: "off",
        "aria-label": "Moment",
        placeholder: "2h ago, a time, a change",
        title:
          "A change's number, an age such as 2h ago, or a time such as 2025-03-01 14:05, in UTC",
        oninput: (/** @type {{ target: HTMLInputElement }} */ { target }) =>
          target.setCustomValidity(""),
      }),
      button("›", () => travel(next), {
        id: "next",
        "aria-label": "The change after",
        title: "The change after",
        disabled: !isPast,
      }),
    ),
    parts.length > 0 && h("span.start", {}, time(parts[0].from).slice(0, -3)),
    h("div.track", {}, parts.length > 0 && [timelineBars(parts), slider(parts)]),
    isPast
      ? button("Back to now", () => travel(null), { id: "now", class: "now" })
      : h(
          "span.now",
          { class: isLive && "live" },
          `${isLive ? "Live" : "Not live"} · ${time(serverNow()).slice(11, 16)} UTC`,
        ),
    isPast && pastNotice(answer),
  );
}
