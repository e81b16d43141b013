// Asks the server every two seconds whether anything has changed, and who we are.
import { messageOf, request } from "./api.js";
import { redraw } from "./redraw.js";

const INTERVAL_MS = 2000;
const PATIENCE_MS = 15_000;

export const server = {
  /** @type {Reports["pulse"] | undefined} The last that was heard. */
  pulse: undefined,
  /** Why the last poll failed, if it did. */
  trouble: "",
  /** @type {{ name: string | null, role: string, version: string } | undefined} */
  user: undefined,
};

/** The time by the server's clock, in ms, as of the last poll. */
export function serverNow() {
  return server.pulse ? Date.parse(server.pulse.now) : Date.now();
}

/** @param {string} path */
async function get(path) {
  return JSON.parse((await request(path, undefined, AbortSignal.timeout(PATIENCE_MS))).text);
}

export async function takePulse() {
  try {
    [server.pulse] = await get("api/v1/pulse");
    if (!server.user || server.trouble) server.user = await get("api/whoami");
    server.trouble = "";
  } catch (error) {
    server.trouble = messageOf(error);
  }
  redraw();
}

/** Never ends. A hidden tab goes on, since its title tells of trouble. */
export async function followPulse() {
  for (;;) {
    await takePulse();
    await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
  }
}
