// The small parts that every page is made of.
import { h } from "./dom.js";
import { age, time } from "./format.js";
import { serverNow } from "./pulse.js";
import { go, href, hrefWith, param } from "./route.js";

/** @import { Content, Props } from "./dom.js" */
/** @import { Answer } from "./answers.js" */
/** @typedef {{ title: string, content: Content }} Page */

/** @type {Record<string, string>} Any other word looks unknown, and so never looks fine. */
const TONES = Object.fromEntries(
  Object.entries({
    good: ["ok", "up", "live", "active", "master", "installed"],
    plain: ["notice", "standby", "remembered", "down"],
    warning: ["warning", "slow", "damped", "init", "armed", "not installed", "table full"],
    critical: ["critical", "bad", "dead", "missing", "PROBLEM"],
    planned: ["drained", "disabled"],
  }).flatMap(([tone, states]) => states.map((state) => [state, tone])),
);

/** @param {string | null} state */
export function badge(state) {
  return state && h("span.badge", { class: TONES[state] ?? "unknown" }, state.toLowerCase());
}

/**
 * @param {(string | number)[]} path
 * @param {Content} text
 * @param {import("./route.js").Params} [params]
 */
export function link(path, text, params) {
  return h("a", { href: href(path, params) }, text);
}

/**
 * A link to whatever a report names in words, such as "leaf3/5 - spine1/3".
 * @param {string} subject
 */
export function subjectLink(subject) {
  const [, change] = /^change (\d+)$/.exec(subject) ?? [];
  if (change) return link(["change", change], subject);
  if (/^(subnet|every |sqlsm-perfd|the |\/|\d+ )/.test(subject)) return subject;
  return link(["find"], subject, { q: subject });
}

/** @param {string | null} at */
export function timestamp(at) {
  if (!at) return null;
  return h("time", { datetime: at, title: `${age(serverNow() - Date.parse(at))} ago` }, time(at));
}

/**
 * A report's sentence, with its times as the pages write them.
 * @param {string | null} text
 */
export function prose(text) {
  return text
    ?.split(/(\d{4}-\d\d-\d\dT[\d:.]{8,12}Z)/)
    .map((part, nth) => (nth % 2 && Date.parse(part) ? timestamp(part) : part));
}

/** @param {Content} text */
export function code(text) {
  return text !== null && h("code", {}, text);
}

/** @param {Content} text */
export function empty(text) {
  return h("p.state", {}, text);
}

/** @param {string} message */
export function failure(message) {
  return h("p.state.failed", { role: "alert" }, h("strong", {}, "Failed: "), message);
}

/**
 * An answer's rows, or else that it is loading, has failed or is empty.
 * @template Row
 * @param {Answer<Row>} answer
 * @param {Content} ifEmpty
 * @param {(rows: Row[]) => Content} show
 */
export function shown({ rows, error, loading }, ifEmpty, show) {
  if (!rows) {
    return error && !loading
      ? failure(error)
      : h("p.state.loading", { role: "status" }, "Loading…");
  }
  return h(
    "div.answer",
    { "aria-busy": loading && "true", class: error && "stale" },
    error && h("p.note", {}, `Out of date: ${error}`),
    rows.length ? show(rows) : empty(ifEmpty),
  );
}

/**
 * @param {string} title
 * @param {Content} content
 * @param {Content} [tools]
 */
export function panel(title, content, tools) {
  return h(
    "section.panel",
    { "aria-label": title, key: title },
    h("header", {}, h("h2", {}, title), h("div.tools", {}, tools)),
    content,
  );
}

/**
 * @param {string} kind
 * @param {Content} title
 * @param {Content} [badges]
 * @param {Content} [tools]
 */
export function heading(kind, title, badges, tools) {
  return h(
    "div.heading",
    {},
    kind && h("span.kind", {}, kind),
    h("h1", {}, title),
    badges,
    h("div.tools", {}, tools),
  );
}

/** @param {[string, Content][]} pairs Those with no value are left out. */
export function facts(pairs) {
  return h(
    "dl.facts",
    {},
    pairs.map(([name, value]) =>
      value || value === 0 ? [h("dt", {}, name), h("dd", {}, value)] : null,
    ),
  );
}

/**
 * @param {Content} text
 * @param {() => void} onclick
 * @param {Props} [props]
 */
export function button(text, onclick, props) {
  return h("button", { type: "button", onclick, ...props }, text);
}

/**
 * Links that each give a parameter of the address another value.
 * @param {string} name
 * @param {[value: string, text: string][]} options
 */
export function choice(name, options) {
  return h(
    "span.choice",
    { role: "group", "aria-label": name },
    options.map(([value, text]) =>
      h(
        "a",
        { href: hrefWith({ [name]: value }), "aria-current": param(name) === value && "true" },
        text,
      ),
    ),
  );
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Props} [props]
 */
export function field(label, name, props) {
  return h(
    "label.field",
    {},
    h("span", {}, label),
    h("input", { name, value: param(name), autocomplete: "off", spellcheck: "false", ...props }),
  );
}

/** @param {Event} event Of a form, or of one of its fields. */
export function valuesOf(event) {
  const data = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
  return Object.fromEntries([...data].map(([name, value]) => [name, String(value).trim()]));
}

/**
 * A form whose fields become parameters of the address.
 * @param {Content} fields
 * @param {string} action
 * @param {string[]} [path] Of another page.
 */
export function addressForm(fields, action, path) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    go(path ? href(path, valuesOf(event)) : hrefWith(valuesOf(event)));
  };
  return h("form.fields", { onsubmit }, fields, h("button.primary", {}, action));
}
