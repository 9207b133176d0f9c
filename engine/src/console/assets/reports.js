// Shows what some commands have to say beyond being done, in the element that `data-report` names.

import { make, sentence } from "./toast.js";

/** For each command, the findings in its result: a condition and a text. */
const reports = {
  doctor: ({ items }) => items.map(({ condition, message, advice }) => [condition, sentence([message, advice ?? ""].join("\n"))]),
  "models.list": ({ items }) => {
    document.getElementById("models").replaceChildren(...items.map((name) => new Option(name)));
    return [["ok", `Its models: ${items.join(", ") || "none"}`]];
  },
  forget: ({ dry_run, events, kinds, stores, files, unsalted, warnings }) => {
    const tally = Object.entries(kinds).map(([kind, count]) => `${count} ${kind}`).join(", ");
    const erased = events ? `${dry_run ? "Would erase" : "Erased"} it from: ${tally}.` : "No event holds it.";
    const left = files.length ? [`These files hold it too, and are yours to change:\n${files.join("\n")}`] : [];
    const old = unsalted ? ["An earlier version stored some of it without a salt. Such an event's hash can confirm a guess of all of it."] : [];
    return [["ok", [erased, ...stores].join("\n")], ...[...left, ...old, ...warnings].map((line) => ["warning", line])];
  },
  "skills.add": ({ items, broken }) => [
    ...items.map(({ name, description, files }) => ["ok", [name, description, files.join(", ")].join("\n")]),
    ...broken.map(({ folder, fault }) => ["warning", `${folder} is left out: ${fault}`]),
  ],
  "audit.verify": ({ checked, head_hash }) => [["ok", `All ${checked} events are as they were written.\nHead: ${head_hash}`]],
};

/** For the commands that can succeed without doing what was meant, what is to be said then. */
const shortfalls = {
  init: ({ outranked, model_instead: other }) =>
    (outranked || other) && `Saved, but not in use: the engine was started with ${outranked ? "another provider" : `the model ${other}`}, which goes first. Restart it without that variable or flag.`,
  "secrets.set": ({ name, outranked }) => outranked && `Stored, but not in use: the engine was started with another value for ${name}, which goes first.`,
  undo: ({ event, items }) => {
    const left = items.filter(({ fate }) => fate === "refused" || fate === "irreversible").length;
    if (!event || !items.some(({ fate }) => fate === "reversed")) return "Nothing was taken back.";
    return left && `Taken back in part: ${left} of ${items.length} changes ${left === 1 ? "stays" : "stay"}.`;
  },
};

/** What to tell the user when a command has returned, and whether it is bad news. */
export function outcomeOf(command, result, done) {
  const shortfall = shortfalls[command]?.(result);
  const remark = result?.note ?? result?.warning ?? result?.notes?.join(" ");
  return shortfall ? [shortfall, true] : [[done, sentence(remark ?? "")].join(" ").trim(), false];
}

/** Says that a command runs, and returns the function that shows its result. */
export function beginReport(id, command) {
  const waiting = make("p", {}, "Checking…");
  document.getElementById(id).replaceChildren(waiting);
  return (result) => {
    // It is gone if what the report is about has changed meanwhile.
    const findings = result && waiting.isConnected ? reports[command](result) : [];
    waiting.replaceWith(...findings.map(([condition, text]) => make("p", { className: `finding ${condition}` }, text)));
  };
}

/** Removes the reports but this one, since a command may have changed what they are about. */
export function outdateReports(id) {
  for (const place of document.querySelectorAll(".report")) if (place.id !== id) place.replaceChildren();
}

// A report is about the fields as they were.
document.addEventListener("input", ({ target: { form } }) => {
  for (const { dataset } of form ? [form, ...form.elements] : []) document.getElementById(dataset.report)?.replaceChildren();
});
