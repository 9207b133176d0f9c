// Keeps what was typed into forms until it is sent or discarded. A form shows what the engine rendered,
// with its draft on top.
//
// A draft has the `url` and `title` of its page, and `fields`. Each field has its `value`, and the `base`
// that the engine had rendered when the edit began.

import { showConflict } from "./conflicts.js";
import { fieldsOf, labelOf, nameOf, setValue, storedOf, valueOf } from "./fields.js";
import { showTray } from "./tray.js";

const STORE = "silica-drafts";
const drafts = new Map(JSON.parse(sessionStorage.getItem(STORE)));
/** The keys of the entries that this page is sending. */
const sending = new Set();
/** For each form, the key of its last entry. */
const latest = new Map();
/** The fields that have shown a draft, and so no longer follow their default by themselves. */
const filled = new WeakSet();
let shown = new Set();

/** What tells a form from all others, on whichever copy of its page. */
export function keyOf(form, path = location.pathname) {
  if (form.dataset.draft) return form.dataset.draft;
  const ids = [];
  for (let part = form; part; part = part.parentElement) ids.push(part.getAttribute("id"));
  ids[0] ??= fieldsOf(form).map((field) => field.name) + ("changes" in form.dataset ? "" : form.dataset.params);
  return [path, ...ids.filter(Boolean)].join(" ");
}

export const baseOf = (key, name) => drafts.get(key)?.fields[name]?.base;

function record(field) {
  const { form, type } = field;
  if (!form || !field.name || type === "file" || type === "range") return;
  const key = keyOf(form);
  const fields = drafts.get(key)?.fields ?? {};
  for (const one of fieldsOf(form).filter(({ name }) => name === field.name)) {
    const [name, value, stored] = [nameOf(one), valueOf(one), storedOf(one)];
    const isSecret = type === "password" || type === "search" || "private" in form.dataset;
    const isText = !isSecret && one.matches("textarea, input:not([type=checkbox], [type=radio])");
    if (value === stored) delete fields[name];
    else fields[name] = { value, base: fields[name]?.base ?? stored, label: labelOf(one), isSecret, isText };
    filled.add(one);
  }
  const title = (form.closest("section[aria-label], dialog[aria-label]")?.ariaLabel ?? document.title).replace(/^\(\d+\) | · Silica$/g, "");
  drafts.set(key, { url: location.href, title, fields });
  save();
}

function store() {
  for (const [key, { fields }] of drafts) if (!Object.keys(fields).length) drafts.delete(key);
  try {
    sessionStorage.setItem(STORE, JSON.stringify([...drafts], (_, value) => (value?.isSecret ? undefined : value)));
  } catch {
    // The storage is full, so the drafts last only as long as this page.
  }
}

function save() {
  store();
  show();
}

export function discard(key) {
  drafts.delete(key);
  save();
}

/** Empties a form whose entry is being sent. The entry is kept until the returned function is told how it went. */
export function takeEntry(form) {
  const [key, id] = [keyOf(form), `${Date.now()} ${Math.random()}`];
  const entry = drafts.get(key);
  if (entry) drafts.set(id, { ...entry, why: "The page was left before the engine answered, so this may not have been sent." });
  sending.add(id);
  latest.set(key, id);
  form.reset();
  return (error) => {
    sending.delete(id);
    // It comes back only into a form in which nothing was typed since, so that two entries are never joined.
    const isLatest = !drafts.has(key) && latest.get(key) === id;
    if (error && entry && isLatest) drafts.set(key, entry);
    else if (error && entry) drafts.set(`${id} refused`, { ...entry, why: error.message });
    discard(id);
  };
}

/** Ends the edits that were saved with these values. What was typed since then is based on them. */
export function saved(key, edits) {
  const fields = drafts.get(key)?.fields ?? {};
  for (const { name, value } of edits) {
    if (fields[name]?.value === value) delete fields[name];
    else if (fields[name]) fields[name].base = value;
  }
  save();
}

export function show() {
  const before = shown;
  shown = new Set();
  for (const form of document.forms) {
    const key = keyOf(form);
    const draft = drafts.get(key);
    shown.add(key);
    form.toggleAttribute("data-edited", Boolean(draft));
    for (const note of form.querySelectorAll("[data-own]")) if (note.dataset.own !== key) note.remove();
    for (const field of fieldsOf(form)) {
      const edit = draft?.fields[nameOf(field)];
      if (edit) filled.add(field);
      if (!filled.has(field)) continue;
      setValue(field, edit ? edit.value : storedOf(field));
      if ("changes" in form.dataset) showConflict(field, edit, key);
    }
    for (let part = draft && !before.has(key) && form; part; part = part.parentElement.closest("details")) {
      if (part !== form) part.open = true;
    }
  }
  const homeless = [...drafts].filter(([key]) => !shown.has(key) && !sending.has(key));
  showTray(homeless, discard);
}

document.addEventListener("input", ({ target }) => {
  target.form?.querySelector(":scope > .problem[data-own]")?.remove();
  record(target);
});
// A message's box stays when its page goes on to another conversation by itself, and so does its draft.
let box;
document.addEventListener("refreshing", () => {
  const form = document.querySelector("form[data-draft]");
  box = form && { form, key: keyOf(form) };
});
document.addEventListener("refreshed", () => {
  const key = box?.form.isConnected && keyOf(box.form);
  if (key && key !== box.key) box.form.dispatchEvent(new CustomEvent("rekeyed", { bubbles: true, detail: box.key }));
  if (key && !drafts.has(key) && drafts.has(box.key)) {
    drafts.set(key, drafts.get(box.key));
    drafts.delete(box.key);
  }
  save();
});
document.addEventListener("reset", ({ target }) => {
  target.querySelector(":scope > .problem[data-own]")?.remove();
  discard(keyOf(target));
});
// A form without a command puts its fields in the address.
document.addEventListener("submit", ({ target }) => {
  if (target.closest("[data-command]")) return;
  drafts.delete(keyOf(target));
  store();
});

// Something may have been typed before this script ran.
const { activeElement: focused } = document;
if (focused?.form && focused.matches("input, textarea") && valueOf(focused) !== storedOf(focused)) record(focused);
show();
