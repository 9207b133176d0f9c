// Turns forms, buttons and switches into the engine's commands.
//
// An element names a socket method in `data-command`, and has its params in `data-params`. A form adds
// its fields: to the `arguments` of a `call`, or else to the params. The submit button's params
// override both. Then `data-done` is shown, or `data-then` is opened, with `{name}` taken from the result.
// After that, the button whose id is in `data-follow` is pressed.
//
// A form adds something, and is emptied at once for the next entry. With `data-changes` it edits
// something instead, and never overwrites what was stored since the edit began.

import { clashes } from "./conflicts.js";
import { baseOf, discard, keyOf, saved, show, takeEntry } from "./drafts.js";
import { fieldsOf, labelOf, nameOf, paramsOf, sentFields, storedOf, valueOf } from "./fields.js";
import { adviceIn, fetchPage, go, refresh } from "./live.js";
import { beginReport, outcomeOf, outdateReports } from "./reports.js";
import { make, sentence, toast } from "./toast.js";

export { toast };

const TOKEN = "silica-token";
const MOST_SAVES = 3;
const LONGEST_LEAVING_MS = 3000;
/** The last command of each form or control that has one under way. */
const queues = new Map();
/** The forms that were changed since they were last submitted. */
const touched = new WeakSet();

export const keepToken = (token) => localStorage.setItem(TOKEN, token);

/** The command's result. It throws the engine's error, also that of a tool call that failed. */
export async function send(method, params) {
  const headers = { authorization: `Bearer ${localStorage.getItem(TOKEN)}`, "silica-words": "people" };
  const lost = () => Promise.reject(new Error("The engine didn't answer, so this may not have been done."));
  const response = await fetch(`/api/${method}`, { method: "POST", headers, body: JSON.stringify(params) }).catch(lost);
  if (response.status === 401) throw new Error(`Nothing was done. ${await adviceIn(response)}`);
  const answer = await response.json().catch(lost);
  if (!response.ok || answer.ok === false) throw Object.assign(new Error(), answer.error);
  return method === "call" ? answer.result : answer;
}

/** Runs what an element stands for after its earlier commands, and shows why if it fails. */
export async function attempt(element, act) {
  const key = element.matches("form") ? keyOf(element) : element;
  element.ariaBusy = "true";
  element.querySelector(":scope > .problem[data-own]")?.remove();
  const turn = Promise.resolve(queues.get(key)).then(act).catch((error) => explain(element, key, error));
  queues.set(key, turn);
  await turn;
  await refresh({ now: true });
  if (queues.get(key) !== turn) return;
  queues.delete(key);
  element.ariaBusy = null;
  if (element.matches("input")) element.checked = element.defaultChecked;
  show();
}

function explain(element, key, { message }) {
  // The engine knows a field by its name, and the user by its label.
  for (const field of element.matches("form") ? fieldsOf(element) : []) {
    const name = field.name.replace(/\W/g, "");
    const bare = /_|[a-z][A-Z]/.test(name) ? `|\\b${name}\\b` : "";
    message = message.replace(new RegExp(`\`${name}\`${bare}`, "g"), () => `“${labelOf(field)}”`);
  }
  message = sentence(message);
  if (!element.isConnected || !element.matches("form[data-edited]") || keyOf(element) !== key) return toast(message, true);
  const problem = make("p", { className: "problem", role: "alert" }, message);
  problem.dataset.own = key;
  element.querySelector(":scope > .problem[data-own]")?.remove();
  element.append(problem);
}

/** Empties a form and sends its entry with `act`. If that fails, the entry comes back. */
export function enter(form, act) {
  const settle = takeEntry(form);
  return attempt(form, () => act(settle).catch((error) => {
    settle(error);
    throw error;
  }));
}

/** Saves an edit with the params of the newest copy of its form, which may name a version. */
async function saveEdit(key, url, edits, sendWith) {
  for (let tries = 1; ; tries += 1) {
    const forms = (await fetchPage(url)).page.forms;
    const copy = [...forms].find((form) => keyOf(form, url.pathname) === key);
    if (!copy) throw new Error("This can no longer be changed, so nothing was saved. Your text is kept as a draft.");
    const stored = new Map(fieldsOf(copy).map((field) => [nameOf(field), storedOf(field)]));
    if (edits.some(({ name, value, base }) => clashes({ value, base: baseOf(key, name) ?? base }, stored.get(name)))) {
      throw new Error("Not saved yet: choose between the two versions.");
    }
    try {
      return await sendWith(copy.dataset.params);
    } catch (error) {
      if (error.code !== "conflict" || tries === MOST_SAVES) throw error;
    }
  }
}

/** A confirmation has a fingerprint of what its page shows in `data-shows`, and acts only while that still holds. */
async function checkShown(id, shows, url) {
  if (!shows || (await fetchPage(url)).page.getElementById(id)?.dataset.shows === shows) return;
  throw new Error("Nothing was done, because this has changed since it was shown. Please look at it again.");
}

/** Reads all that the command needs at once, since the page may change before its turn comes. */
function run(element, button) {
  const { command, confirm: question, done, then, report, follow, shows } = { ...element.dataset, ...button?.dataset };
  const { id } = element;
  if (question && !confirm(question)) return;
  const [form, url, rendered] = [element.matches("form") && element, new URL(location), element.dataset.params];
  const fields = form ? sentFields(form) : [];
  const [typed, pressed] = [paramsOf(fields), JSON.parse(button?.dataset.params ?? "{}")];
  if (element.dataset.switch) pressed.tools = { [element.dataset.switch]: element.checked };
  const sendWith = async (json) => {
    const params = JSON.parse(json ?? "{}");
    Object.assign(command === "call" ? params.arguments : params, await typed, pressed);
    const showReport = report && beginReport(report, command);
    let result;
    try {
      return (result = await send(command, params));
    } finally {
      if (showReport) showReport(result);
    }
  };
  const finish = async (result) => {
    const [outcome, isBad] = outcomeOf(command, result, done);
    if (outcome) toast(outcome, isBad);
    outdateReports(report);
    if ("discards" in element.dataset) discard(keyOf(element.form));
    if (form && "fold" in form.dataset && !touched.has(form)) form.closest("details")?.removeAttribute("open");
    const next = then && new URL(then.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(result[name])), url);
    // The element stays busy until the other page is there.
    if (next && !follow && next.pathname !== location.pathname) return new Promise(() => location.assign(next));
    if (next) await go(next);
    if (follow) run(document.getElementById(follow));
  };
  // A form's second button only reports, and leaves what was typed.
  if (form && button?.dataset.report) return attempt(form, () => sendWith(rendered));
  if (!form) return attempt(element, () => checkShown(id, shows, url).then(() => sendWith(rendered)).then(finish));
  if (!("changes" in form.dataset)) {
    return enter(form, (settle) => sendWith(rendered).then((result) => {
      settle();
      return finish(result);
    }));
  }
  const key = keyOf(form);
  const edits = fields.map((field) => ({ name: nameOf(field), value: valueOf(field), base: storedOf(field) }));
  if (!edits.length && !button?.dataset.params) return "fold" in form.dataset ? form.closest("details")?.removeAttribute("open") : toast("Nothing was changed.");
  return attempt(form, async () => {
    const result = await saveEdit(key, url, edits, sendWith);
    await refresh({ now: true });
    saved(key, edits);
    await finish(result);
  });
}

document.addEventListener("input", ({ target }) => target.form && touched.add(target.form));

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!form.dataset.command) return;
  event.preventDefault();
  if (touched.delete(form) || !form.ariaBusy) run(form, submitter);
});

document.addEventListener("click", (event) => {
  const control = event.target.closest("button[type=button][data-command], input[data-command]");
  if (control && !run(control)) event.preventDefault();
  // Leaving the page would cut off the entries that wait for their turn.
  const link = event.target.closest("a[href]:not([data-soft], [target], [download])");
  const entries = [...queues].filter(([key]) => typeof key === "string").map(([, last]) => last);
  if (!link || !entries.length || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { href } = link;
  const timeout = new Promise((resolve) => setTimeout(resolve, LONGEST_LEAVING_MS));
  Promise.race([Promise.all(entries), timeout]).then(() => location.assign(href));
});
