// Turns forms, buttons and switches into the engine's commands.
//
// An element names a socket method in `data-command`, and has its params in `data-params`. A form adds
// its fields: to the `arguments` of a `call`, or else to the params. The submit button's params
// override both. Then `data-done` is shown, or `data-then` is opened, with `{name}` taken from the result.
// After that, the button whose id is in `data-follow` is pressed.

import { go, refresh } from "./live.js";

const TOKEN = "silica-token";

export const keepToken = (token) => localStorage.setItem(TOKEN, token);

/** The command's result. It throws the engine's message, also that of a tool call that failed. */
export async function send(method, params) {
  const headers = { authorization: `Bearer ${localStorage.getItem(TOKEN)}` };
  const lost = () => Promise.reject(new Error("The engine didn't answer, so this may not have been done."));
  const response = await fetch(`/api/${method}`, { method: "POST", headers, body: JSON.stringify(params) }).catch(lost);
  if (response.status === 401) throw new Error("To change anything, open the link that silica serve printed.");
  const answer = await response.json().catch(lost);
  if (!response.ok || answer.ok === false) throw new Error(answer.error.message);
  return method === "call" ? answer.result : answer;
}

export function toast(text, isError = false) {
  const note = Object.assign(document.createElement("p"), { textContent: text, className: isError ? "bad" : "" });
  document.getElementById("toasts").append(note);
  note.onclick = () => note.remove();
  setTimeout(note.onclick, isError ? 12000 : 4000);
}

/** Runs what an element stands for, one at a time, and shows why if it fails. */
export async function attempt(element, act) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  element.querySelector(":scope > .problem")?.remove();
  try {
    await act();
  } catch ({ message }) {
    if (element.dataset.switch) element.checked = element.defaultChecked;
    if (!element.matches("form[data-edited]") || !element.isConnected) return toast(message, true);
    element.append(Object.assign(document.createElement("p"), { className: "problem", role: "alert", textContent: message }));
  } finally {
    element.ariaBusy = null;
    refresh();
  }
}

async function fieldsOf(form) {
  const fields = {};
  for (const field of form.elements) {
    const { name, value, type, dataset } = field;
    if (!name || field.disabled || field.matches("button") || (type === "radio" && !field.checked)) continue;
    const shown = field.matches("select") ? [...field.options].find((it) => it.defaultSelected)?.value : field.defaultValue;
    if ("changes" in form.dataset && value === (shown ?? "").replaceAll("\r\n", "\n")) continue;
    if (type === "checkbox") fields[name] = [...(fields[name] ?? []), ...(field.checked ? [value] : [])];
    else if (type === "file") fields[name] = await textOf(field.files[0]);
    else if (dataset.kind === "list") fields[name] = value.split(",").map((item) => item.trim()).filter(Boolean);
    else if (dataset.kind === "links") fields[name] = value.split("\n").filter((line) => line.trim()).map(link);
    // Times are shown in the browser's zone, which needn't be the engine's.
    else if (dataset.kind === "zone") fields[name] = value || Intl.DateTimeFormat().resolvedOptions().timeZone;
    else if (value !== "") fields[name] = type === "number" ? Number(value) : value;
    else if ("empty" in dataset) fields[name] = dataset.empty;
  }
  return fields;
}

/** Unlike `file.text()`, it heeds the byte order mark of UTF-16. */
async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${file.name} is not text in UTF-8 or UTF-16.`);
  }
}

function link(line) {
  const [url, ...title] = line.trim().split(/\s+/);
  return { url, title: title.join(" ") || url };
}

/** What some commands have to say beyond being done. */
const reports = {
  doctor: ({ items }) => items.map(({ condition, message, advice }) => [condition, [message, advice ?? ""].join("\n")]),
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

async function run(element, button) {
  const { command, confirm: question, done, then, report, follow } = { ...element.dataset, ...button?.dataset };
  if (question && !confirm(question)) return;
  const params = JSON.parse(element.dataset.params ?? "{}");
  const given = command === "call" ? params.arguments : params;
  if (element.matches("form")) Object.assign(given, await fieldsOf(element), JSON.parse(button?.dataset.params ?? "{}"));
  if (element.dataset.switch) given.tools = { [element.dataset.switch]: element.checked };
  const place = report && document.getElementById(report);
  place?.replaceChildren("Checking…");
  const result = await send(command, params).finally(() => place?.replaceChildren());
  for (const [condition, textContent] of place ? reports[command](result) : []) {
    place.append(Object.assign(document.createElement("p"), { className: `finding ${condition}`, textContent }));
  }
  // A form's second button only reports, and leaves what was typed.
  if (button?.dataset.report) return;
  const remark = result?.note ?? result?.warning ?? result?.notes?.join(" ");
  if (done || remark) toast([done, remark].join(" ").trim());
  if (element.matches("form")) {
    delete element.dataset.edited;
    if ("fold" in element.dataset) element.closest("details").open = false;
  }
  const next = then && new URL(then.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(result[name])), location);
  if (next && !follow && next.pathname !== location.pathname) return location.assign(next);
  await (next ? go(next) : refresh());
  if (element.matches("form:not([data-edited])")) element.reset();
  if (follow) document.getElementById(follow)?.click();
}

document.addEventListener("input", ({ target }) => {
  if (target.form && target.type !== "range") target.form.dataset.edited = "";
});

document.addEventListener("reset", ({ target }) => {
  delete target.dataset.edited;
  target.querySelector(":scope > .problem")?.remove();
});

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.command) return;
  event.preventDefault();
  attempt(event.target, () => run(event.target, event.submitter));
});

document.addEventListener("click", (event) => {
  const { target, detail: clicks } = event;
  // The second click of two could land on the next question, which has moved up meanwhile.
  if (clicks > 1 && target.closest(".question button")) return event.preventDefault();
  const control = target.closest("button[type=button][data-command], input[data-command]");
  if (control) attempt(control, () => run(control));
});
