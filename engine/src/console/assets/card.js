// The view of one card: its focus, its due date and its picture.

import { showChat } from "./board.js";
import { attempt, send } from "./commands.js";

const LONGEST_SIDE_PIXELS = 1280;
/** The id of the card or panel that was last open. */
let open;

const detail = () => document.querySelector(".detail");

/** Changes the open card with the fields that `read` gives. */
function change(control, read) {
  const card = { project_id: document.getElementById("columns").dataset.project, cardId: detail().dataset.card };
  return attempt(control, async () => send("call", { tool: "update_card", arguments: { ...card, ...(await read()) } }));
}

/** Fills in the due date as it is in the browser's zone. */
function showDue() {
  const form = document.getElementById("due");
  if (!form) return;
  const [at, date] = [form.dataset.keep, new Date(form.dataset.keep)];
  const local = at.includes("T") ? new Date(date - date.getTimezoneOffset() * 60_000).toISOString() : at;
  for (const [field, stored] of [[form.elements.day, local.slice(0, 10)], [form.elements.time, local.slice(11, 16)]]) {
    if (field.defaultValue === stored) continue;
    field.defaultValue = stored;
    if (!form.matches("[data-edited]")) field.value = stored;
  }
}

function update() {
  showDue();
  const [was, isFree] = [open, !document.activeElement?.closest("#beside, input, textarea")];
  open = detail()?.id;
  if (open === was) return;
  document.body.classList.remove("asking");
  if (isFree) (detail() ?? document.getElementById(was?.replace("detail:", "open:")))?.focus();
}

document.addEventListener("refreshed", update);
update();

document.addEventListener("click", ({ target }) => {
  if (target.closest("#columns .card")) document.body.classList.remove("asking");
  if (!target.closest("#ask-card")) return;
  // On a narrow screen the card covers the chat, so it is hidden and stays selected.
  document.body.classList.add("asking");
  showChat(true);
});

const close = () => detail()?.querySelector("[data-close]").click();

document.addEventListener("pointerdown", ({ target }) => {
  if (target.id !== "sheet") return;
  // Leaving a title saves it, which needs the card's address.
  document.activeElement.blur();
  close();
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape" && !target.closest(".menu[open], #beside")) close();
  if (key !== "Enter" || event.isComposing || !target.matches("#worktop textarea")) return;
  const isLine = target.matches("#comment *, .rename *") && !event.shiftKey && !matchMedia("(pointer: coarse)").matches;
  if (!isLine && !event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  target.form.requestSubmit();
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "due") return;
  event.preventDefault();
  const { day, time } = event.target.elements;
  const due = time.value ? new Date(`${day.value}T${time.value}`).toISOString() : day.value;
  change(event.target, () => ({ due }));
});

/** A picture as a small JPEG, which the board stores itself. */
async function shrunk(file) {
  const bitmap = await createImageBitmap(file).catch(() => Promise.reject(new Error(`${file.name} can't be read as a picture.`)));
  const scale = Math.min(1, LONGEST_SIDE_PIXELS / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale)];
  const context = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.drawImage(bitmap, 0, 0, width, height);
  return context.canvas.toDataURL("image/jpeg", 0.8);
}

document.addEventListener("change", ({ target }) => {
  const file = target.id === "pick" && target.files[0];
  if (file) change(target, async () => ({ image: await shrunk(file) })).then(() => (target.value = ""));
});

// A conflict or a refusal may appear below a long text.
new MutationObserver((changes) => {
  const note = changes.flatMap(({ addedNodes }) => [...addedNodes]).find((node) => node.matches?.(".detail :is(.conflict, .problem)"));
  note?.scrollIntoView({ block: "nearest" });
}).observe(document.body, { childList: true, subtree: true });
