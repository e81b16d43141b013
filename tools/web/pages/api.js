// The requests to sqlsm-web.

export class Failure extends Error {
  /**
   * @param {string} message
   * @param {number} status Of HTTP, or 0 for no reply.
   * @param {Record<string, unknown>} [body]
   */
  constructor(message, status, body) {
    super(message);
    this.body = body;
    this.status = status;
  }
}

const PATIENCE_MS = 180_000;

/**
 * @param {string} path
 * @param {object} [body] Makes it a POST.
 * @param {AbortSignal} [signal]
 * @returns {Promise<{ text: string, headers: Headers }>}
 */
export async function request(path, body, signal = AbortSignal.timeout(PATIENCE_MS)) {
  // Not relative to the document, whose address may hold a password, which fetch refuses.
  const url = new URL(path, location.origin + location.pathname);
  const post = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  let reply, text;
  try {
    reply = await fetch(url, { ...post, signal });
    text = await reply.text();
  } catch {
    throw new Failure("sqlsm-web does not answer", 0);
  }
  if (reply.ok) return { text, headers: reply.headers };
  const isJson = reply.headers.get("Content-Type")?.includes("json");
  const said = isJson ? JSON.parse(text) : {};
  throw new Failure(said.error ?? `HTTP ${reply.status}`, reply.status, said);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
