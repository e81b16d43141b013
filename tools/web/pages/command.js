// An admin's commands, which are smctl's. None can be confirmed until its dry run has been shown.
import { messageOf, request } from "./api.js";
import { h } from "./dom.js";
import { words } from "./format.js";
import { server, takePulse } from "./pulse.js";
import { redraw } from "./redraw.js";
import { param } from "./route.js";
import { table } from "./table.js";
import { button, failure, field, link, valuesOf } from "./widgets.js";

/**
 * @typedef {object} Command
 * @property {string} title
 * @property {(values: Record<string, string>) => string[]} words
 * @property {import("./dom.js").Content} [fields] Without any, the dry run starts at once.
 *
 * @typedef {{ item: string, value: string | number | null, detail: string | null }} Effect
 *
 * @typedef {object} Attempt The command with one set of words. Editing a field starts another.
 * @property {string[]} words
 * @property {boolean} force
 * @property {"previewing" | "previewed" | "sending" | "done" | "failed"} state
 * @property {{ rows: Effect[], disruptive: boolean }} [preview]
 * @property {{ change: number | null, message?: string }} [result]
 * @property {string} [error]
 */

/** @type {{ command: Command, attempt?: Attempt, why: string } | undefined} */
let open;

/**
 * @param {Attempt} attempt
 * @param {boolean} isDryRun
 */
async function send(attempt, isDryRun) {
  const body = {
    words: attempt.words,
    force: attempt.force,
    dry_run: isDryRun,
    why: open?.why || undefined,
  };
  attempt.state = isDryRun ? "previewing" : "sending";
  redraw();
  try {
    attempt[isDryRun ? "preview" : "result"] = JSON.parse(
      (await request("api/command", body)).text,
    );
    attempt.state = isDryRun ? "previewed" : "done";
  } catch (error) {
    attempt.error = messageOf(error);
    attempt.state = "failed";
  }
  await takePulse();
}

/**
 * @param {string[]} commandWords
 * @param {boolean} force
 */
function preview(commandWords, force) {
  if (!open) return;
  open.attempt = { words: commandWords, force, state: "previewing" };
  void send(open.attempt, true);
}

/**
 * A viewer gets no button, and the past cannot be changed.
 * @param {string} text
 * @param {Command} command
 */
export function commandButton(text, command) {
  const start = () => {
    open = { command, why: "" };
    if (!command.fields) preview(command.words({}), false);
    redraw();
  };
  const isPast = Boolean(param("at"));
  return (
    server.user?.role === "admin" &&
    button(`${text}…`, start, {
      disabled: isPast,
      title: isPast && "Go back to now to change anything",
    })
  );
}

/**
 * @param {string} name
 * @param {boolean} isDrained
 * @param {string[]} target A node's GUID, and a port if it is a cable.
 */
export function drainButton(name, isDrained, target) {
  const verb = isDrained ? "Undrain" : "Drain";
  return commandButton(verb, {
    title: `${verb} ${name}`,
    words: () => [verb.toLowerCase(), ...target],
  });
}

/** @param {Attempt} attempt */
function outcome({ words: commandWords, force, state, preview: dryRun, result, error }) {
  const quoted = commandWords.map((word) =>
    /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`,
  );
  return [
    h("pre", {}, `smctl ${force ? "--force " : ""}${quoted.join(" ")}`),
    state === "previewing" && h("p.state.loading", {}, "Working out what it would do…"),
    dryRun &&
      !result && [
        dryRun.disruptive
          ? h("p.banner.warning", {}, "A running job could notice this.")
          : h("p.banner.good", {}, "No running job would notice this."),
        table(
          "Preview",
          dryRun.rows,
          [
            { title: "Item", of: "item", cell: ({ item }) => words(item) },
            { title: "Value", of: "value", look: "number" },
            { title: "Detail", of: "detail", look: "wide" },
          ],
          { filter: false },
        ),
      ],
    state === "sending" && h("p.state.loading", {}, "Waiting for the fabric to confirm it…"),
    error && failure(error),
    result &&
      h(
        "p.banner.good",
        {},
        result.change
          ? ["Done, as ", link(["change", result.change], `change ${result.change}`), ". "]
          : "Done. ",
        result.message,
      ),
  ];
}

function close() {
  document.querySelector("dialog[open]")?.closest("dialog")?.close();
}

/** @param {NonNullable<typeof open>} dialog */
function form(dialog) {
  const { command, attempt } = dialog;
  const state = attempt?.state;
  const onsubmit = (/** @type {Event} */ event) => {
    const values = valuesOf(event);
    event.preventDefault();
    dialog.why = values.why ?? "";
    if (state === "previewed" && attempt) void send(attempt, false);
    else if (state === "done") close();
    else if (!state || state === "failed") preview(command.words(values), false);
  };
  const oninput = () => {
    dialog.attempt = undefined;
    redraw();
  };
  const isSent = state === "sending" || state === "done";
  const action = state === "done" ? "Close" : !state || state === "failed" ? "Preview" : "Confirm";

  return h(
    "form",
    { onsubmit },
    h("h2", {}, command.title),
    command.fields && h("fieldset.fields", { oninput, disabled: isSent }, command.fields),
    h("div.outcome", { "aria-live": "polite" }, attempt && outcome(attempt)),
    state !== "done" &&
      field("Why, for the history", "why", {
        value: "",
        maxlength: 200,
        autofocus: !command.fields,
      }),
    h(
      "div.actions",
      {},
      !isSent && button("Cancel", close),
      attempt?.error?.includes("--force") &&
        !attempt.force &&
        button("Preview with --force", () => preview(attempt.words, true)),
      h(
        "button.primary",
        { "aria-disabled": (state === "previewing" || state === "sending") && "true" },
        action,
      ),
    ),
  );
}

export function commandDialog() {
  const onclose = () => {
    open = undefined;
    redraw();
  };
  const ref = (/** @type {HTMLDialogElement} */ element) => element.open || element.showModal();
  return (
    open && h("dialog.command", { "aria-label": open.command.title, ref, onclose }, form(open))
  );
}

addEventListener("hashchange", close);
