// Shows both versions of a field whose stored value changed while it was edited.

import { labelOf, setValue, storedOf } from "./fields.js";
import { button, make } from "./toast.js";

const notes = new WeakMap();
const differ = (one, other) => String(one).trim() !== String(other).trim();

/** Whether saving this edit would overwrite a value that its user has not seen. */
export const clashes = ({ value, base }, stored) => differ(stored, base) && differ(stored, value);

export function showConflict(field, edit, key) {
  const { form } = field;
  const stored = storedOf(field);
  // While a form is saved, what changes under it may be its own edit.
  if (!edit || !clashes(edit, stored) || (form.ariaBusy && !notes.get(field)?.isConnected)) return notes.get(field)?.remove();
  if (!notes.get(field)?.isConnected) {
    const version = (title) => make("div", {}, make("b", {}, title), make("pre", { tabIndex: 0, dir: "auto" }));
    const note = make("div", { className: "conflict stack", role: "alert" },
      make("p", {}, `“${labelOf(field)}” was changed while you edited it. Choose a version, or work theirs into yours first.`),
      make("div", { className: "halves" }, version("Theirs, as it is stored now"), version("Yours")),
      make("p", { className: "row" }, button("Keep mine and save"), button("Take theirs")));
    Object.assign(note.dataset, { own: key, readFirst: "" });
    (field.closest("label") ?? field).after(note);
    notes.set(field, note);
  }
  const [theirs, mine, keep, take] = notes.get(field).querySelectorAll("pre, button");
  const words = (value) => [...(field.options ?? [])].find((option) => option.value === value)?.text ?? String(value);
  if (theirs.textContent !== words(stored)) theirs.textContent = words(stored);
  mine.textContent = words(edit.value);
  const record = () => field.dispatchEvent(new Event("input", { bubbles: true }));
  keep.onclick = () => {
    edit.base = stored;
    record();
    if (!form.querySelector(".conflict")) form.requestSubmit();
  };
  take.onclick = () => {
    setValue(field, stored);
    record();
  };
}
