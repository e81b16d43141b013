// Numbers and times in words. Times are UTC, as in smq.

/** @param {number} count */
export function number(count) {
  return count.toLocaleString("en-US");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun, nouns = `${noun}s`) {
  return `${number(count)} ${count === 1 ? noun : nouns}`;
}

/**
 * Such as 2025-03-01 14:05:09.
 * @param {string | number} at ISO 8601, or ms from 1970.
 */
export function time(at) {
  return new Date(at).toISOString().slice(0, 19).replace("T", " ");
}

/** @param {number} ms */
export function age(ms) {
  const seconds = Math.max(0, ms / 1000);
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800
    ? `${Math.floor(seconds / 3600)} h`
    : `${Math.floor(seconds / 86400)} days`;
}

/** @param {number} gbps */
export function rate(gbps) {
  const [scale, unit] =
    gbps >= 1000
      ? [1e-3, "Tb/s"]
      : gbps >= 1
        ? [1, "Gb/s"]
        : gbps >= 1e-3
          ? [1e3, "Mb/s"]
          : [1e6, "kb/s"];
  return `${Number((gbps * scale).toPrecision(3))} ${unit}`;
}

/**
 * "missing_cable" as "missing cable".
 * @param {string} name
 */
export function words(name) {
  return name.replaceAll("_", " ");
}

/**
 * @param {string} name
 * @param {number | string | null} port
 */
export function portName(name, port) {
  return `${name}/${port}`;
}

/** Puts host2 before host10. */
export const naturally = new Intl.Collator("en", { numeric: true }).compare;
