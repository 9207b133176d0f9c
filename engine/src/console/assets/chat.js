// The box in which a message is written, and sending it with Enter.

import { attached, setAttached } from "./attachments.js";
import { enter, send } from "./commands.js";
import { go } from "./live.js";
import { toast } from "./toast.js";

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(";base64,")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} can't be read.`));
    reader.readAsDataURL(file);
  });
}

function post(form) {
  const [typed, files] = [form.elements.message.value.trim(), attached(form)];
  if (!typed && !files.length) return;
  const [{ to, draft }, { command, params }] = [form.dataset, form.parentElement.dataset];
  setAttached(draft, []);
  enter(form, async (settle) => {
    try {
      const lines = [];
      for (const file of files) {
        const { path } = await send("attach", { to, name: file.name, base64: await base64(file) });
        lines.push(`Attached file: ${path}`);
      }
      const whole = JSON.parse(params);
      (whole.arguments ?? whole).message = [typed, lines.join("\n")].filter(Boolean).join("\n\n");
      const { note } = await send(command, whole);
      if (note) toast(note);
    } catch (error) {
      setAttached(draft, [...files, ...attached(form)]);
      throw error;
    }
    settle();
    showLatest(form);
  });
}

function showLatest(form) {
  form.closest(".talk")?.querySelector(".transcript").scrollTo(0, 0);
  const here = new URL(location);
  if (!here.searchParams.has("before")) return;
  here.searchParams.delete("before");
  go(here);
}

// Another page of messages is read from its end.
let page = new URL(location).searchParams.get("before");
document.addEventListener("refreshed", () => {
  const before = new URL(location).searchParams.get("before");
  if (before !== page) document.querySelector(".transcript")?.scrollTo(0, 0);
  page = before;
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches(".composer")) return;
  event.preventDefault();
  post(event.target);
});

document.addEventListener("keydown", (event) => {
  const isTouch = matchMedia("(pointer: coarse)").matches;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || isTouch) return;
  if (!event.target.matches(".composer textarea")) return;
  event.preventDefault();
  event.target.form.requestSubmit();
});

document.addEventListener("click", ({ target }) => {
  const suggestion = target.closest("[data-suggest]");
  const box = suggestion?.closest(".talk").querySelector(".composer textarea");
  if (!box) return;
  box.value = [box.value.trim(), suggestion.textContent].filter(Boolean).join("\n");
  box.dispatchEvent(new Event("input", { bubbles: true }));
  box.focus();
});
