// An admin's commands, which are smctl's. None can be confirmed until its dry run has been shown.
import { Failure, messageOf, request } from "./api.js";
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
 * @typedef {{ outcome: string, change: number | null, message: string, notes: string[] }} Result
 * @typedef {Result & { rows: Effect[], disruptive: boolean }} Preview It is disruptive if a guard objects.
 *
 * @typedef {object} Attempt The command with one set of words. Editing a field starts another.
 * @property {string[]} words
 * @property {"previewing" | "previewed" | "sending" | "done" | "failed"} state
 * @property {Preview} [dryRun]
 * @property {Result} [result]
 * @property {string} [error]
 */

/** @type {{ command: Command, attempt?: Attempt } | undefined} */
let open;

/**
 * @param {Attempt} attempt
 * @param {{ dry_run?: boolean, force?: boolean, why?: string }} flags
 */
async function send(attempt, flags) {
  const body = { words: attempt.words, ...flags };
  const isDryRun = flags.dry_run;
  attempt.state = isDryRun ? "previewing" : "sending";
  redraw();
  try {
    attempt[isDryRun ? "dryRun" : "result"] = JSON.parse((await request("api/command", body)).text);
    attempt.state = isDryRun ? "previewed" : "done";
  } catch (error) {
    const { status, body: said } = error instanceof Failure ? error : {};
    // A command may be stored and in force, though the fabric has not confirmed all of it.
    if (said?.change) attempt.result = /** @type {Result} */ (said);
    else attempt.error = messageOf(error);
    if (!isDryRun && status === 0) attempt.error += "; the history will show whether it was done";
    attempt.state = attempt.result ? "done" : "failed";
  }
  redraw();
  if (!isDryRun) await takePulse();
}

/** @param {string[]} commandWords */
function preview(commandWords) {
  if (!open) return;
  open.attempt = { words: commandWords, state: "previewing" };
  void send(open.attempt, { dry_run: true });
}

/**
 * A viewer gets no button, and the past cannot be changed.
 * @param {string} text
 * @param {Command} command
 */
export function commandButton(text, command) {
  const start = () => {
    open = { command };
    if (!command.fields) preview(command.words({}));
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

/** @param {Preview} dryRun */
function previewOf({ outcome: verdict, rows, message, disruptive }) {
  const effects = rows.filter(({ item }) => item !== "outcome" && item !== "command");
  const none = effects.filter(({ value, detail }) => value === 0 && !detail);
  return [
    disruptive
      ? h("p.banner.warning", {}, h("strong", {}, "This needs --force: "), message)
      : h(
          "p.banner",
          { class: verdict === "done" ? "first" : "warning" },
          h("strong", {}, "Dry run, nothing is changed yet: "),
          message,
        ),
    table(
      "Preview",
      effects.filter((effect) => !none.includes(effect)),
      [
        { title: "Effect", of: "item", cell: ({ item }) => words(item) },
        { title: "Count", of: "value", look: "number" },
        { title: "Detail", of: "detail", look: "wide" },
      ],
      { filter: false },
    ),
    none.length > 0 && h("p.muted", {}, `Zero: ${none.map(({ item }) => words(item)).join(", ")}.`),
    disruptive &&
      h(
        "label.flag",
        {},
        h("input", { type: "checkbox", name: "force", required: true }),
        "Do it all the same",
      ),
  ];
}

/** @param {Attempt} attempt */
function outcome({ words: commandWords, state, dryRun, result, error }) {
  const quote = (/** @type {string} */ word) =>
    /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return [
    h("pre", {}, `smctl ${commandWords.map(quote).join(" ")}`),
    state === "previewing" && h("p.state.loading", {}, "Working out what it would do…"),
    state === "previewed" && dryRun && previewOf(dryRun),
    state === "sending" && h("p.state.loading", {}, "Waiting for the fabric to confirm it…"),
    error && failure(error),
    result &&
      h(
        "p.banner",
        { class: result.outcome === "done" ? "good" : "warning" },
        result.change
          ? [
              result.outcome === "done" ? "Done, as " : "Not confirmed, but stored as ",
              link(["change", result.change], `change ${result.change}`),
            ]
          : "Nothing changed",
        `: ${result.message}`,
      ),
    (result ?? dryRun)?.notes.map((note) => h("p.note", {}, note)),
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

    if (state === "previewed" && attempt)
      void send(attempt, { why: values.why, force: Boolean(values.force) });
    else if (state === "done") close();
    else if (!state || state === "failed") preview(command.words(values));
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
