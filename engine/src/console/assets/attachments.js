// The files of a message that is being written: chosen with the clip, dropped or pasted.
// They are kept in the browser's database, by the key of the message's draft, until it is sent.

import { button, make, toast } from "./toast.js";

const MAX_FILE_BYTES = 10 << 20;
const lists = new Map();
const database = new Promise((resolve) => {
  const opening = indexedDB.open("silica-attachments");
  opening.onupgradeneeded = () => opening.result.createObjectStore("files");
  opening.onsuccess = () => resolve(opening.result);
});
const inStore = (use) => database.then((opened) => use(opened.transaction("files", "readwrite").objectStore("files")));

export const attached = (form) => lists.get(form.dataset.draft) ?? [];

export function setAttached(key, files) {
  lists.set(key, files);
  inStore((store) => (files.length ? store.put(files, key) : store.delete(key)));
  show();
}

function add(form, files) {
  const fits = (file) => file.size <= MAX_FILE_BYTES || toast(`${file.name} is too large: an attached file has at most 10 MiB.`, true);
  setAttached(form.dataset.draft, [...attached(form), ...[...files].filter(fits)]);
}

function show() {
  const form = document.querySelector(".composer");
  if (!form) return;
  const key = form.dataset.draft;
  const row = (file) => {
    const remove = button("Remove", () => setAttached(key, attached(form).filter((other) => other !== file)), "quiet");
    remove.ariaLabel = `Remove ${file.name}`;
    return make("li", { className: "row" }, make("span", { className: "grow clip" }, file.name), remove);
  };
  form.querySelector(".attached").replaceChildren(...attached(form).map(row));
}

/** Shows the files of the message on this page, if it is another than before. */
function restore() {
  const form = document.querySelector(".composer");
  const key = form?.dataset.draft;
  if (!form || lists.has(key)) return form?.querySelector(".attached:empty") && show();
  lists.set(key, []);
  inStore((store) => (store.get(key).onsuccess = ({ target }) => target.result && setAttached(key, [...target.result, ...lists.get(key)])));
}

function take(event, files) {
  const form = event.target.closest?.(".talk")?.querySelector(".composer");
  if (!form || !files?.length) return;
  event.preventDefault();
  add(form, files);
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".composer [type=file]")) return;
  add(target.form, target.files);
  target.value = "";
});
document.addEventListener("paste", (event) => event.clipboardData.getData("text") || take(event, event.clipboardData.files));
document.addEventListener("dragover", (event) => event.target.closest?.(".talk") && event.preventDefault());
document.addEventListener("drop", (event) => take(event, event.dataTransfer.files));
document.addEventListener("rekeyed", ({ target, detail: oldKey }) => {
  add(target, lists.get(oldKey) ?? []);
  setAttached(oldKey, []);
});
document.addEventListener("refreshed", restore);
restore();
