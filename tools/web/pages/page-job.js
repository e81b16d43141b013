// A job's diagnosis, from its host list.
import { ask } from "./answers.js";
import { findingsTable } from "./findings.js";
import { param } from "./route.js";
import { addressForm, empty, field, heading, panel } from "./widgets.js";

export function jobPage() {
  const hosts = param("hosts");
  const form = addressForm(
    [
      field("Hosts, as Slurm lists them", "hosts", {
        required: true,
        placeholder: "gpu[001-128],login1",
        size: 40,
      }),
      field("From", "from", { placeholder: "as things stand" }),
      field("To", "to", { placeholder: param("at") ? "the moment shown" : "now" }),
    ],
    "Diagnose",
  );
  const findings = hosts
    ? findingsTable(
        "Findings",
        ask("job", [hosts], { from: param("from"), to: param("to") }),
        "Nothing touched these hosts or their routes, and nothing was unknown.",
      )
    : empty(
        "Give a job's hosts, to see what touched them and the routes between them, worst first.",
      );
  return {
    title: "Job",
    content: [heading("", "Why is my job slow?"), panel("Findings", [form, findings])],
  };
}
