// The address of a view: #/PAGE/ARGUMENT...?NAME=VALUE. Links keep `at`, the moment being shown.
import { redraw } from "./redraw.js";

/** @typedef {Record<string, string | number | null | undefined>} Params Empty ones are left out. */

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

let parsed = { hash: "", path: [""], params: new URLSearchParams() };

export function route() {
  if (parsed.hash !== location.hash) {
    const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
    const params = new URLSearchParams(query.join("?"));
    parsed = { hash: location.hash, path: path.split("/").map(decode), params };
  }
  return parsed;
}

/** @param {string} name */
export function param(name) {
  return route().params.get(name) ?? "";
}

/** @param {Params} params */
export function queryOf(params) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (value || value === 0) query.set(name, String(value));
  }
  return query;
}

/**
 * @param {(string | number)[]} path
 * @param {Params} params
 */
export function href(path, params = {}) {
  const query = String(queryOf({ at: param("at"), ...params }));
  return `#/${path.map(encodeURIComponent).join("/")}${query && "?"}${query}`;
}

/**
 * The present view with some parameters changed.
 * @param {Params} params
 */
export function hrefWith(params) {
  return href(route().path, { ...Object.fromEntries(route().params), ...params });
}

/** @param {string} address */
export function go(address) {
  location.hash = address;
}

/**
 * Like `go`, for a step too small for the Back button.
 * @param {string} address
 */
export function replace(address) {
  history.replaceState(null, "", address);
  redraw();
}
