// A board's titles, filter, history slider, chat and printing.

import { go } from "./live.js";

const NO_CHAT = "silica-no-chat";
const byId = (id) => document.getElementById(id);
/** The form that last added a card or a column, and the item that was then the last of its list. */
let added;

document.body.classList.toggle("no-chat", localStorage.getItem(NO_CHAT) === "true");

/** Shows or hides the chat beside the board. On a narrow screen it is below the board, and always there. */
export function showChat(isShown) {
  const isBelow = getComputedStyle(byId("desk")).display !== "grid";
  if (!isBelow) localStorage.setItem(NO_CHAT, document.body.classList.toggle("no-chat", !isShown));
  if (isShown || isBelow) byId("message")?.focus();
}

document.addEventListener("click", (event) => {
  if (event.target.closest("#toggle-chat")) showChat(!byId("beside").checkVisibility());
  const details = event.target.closest(":is(.rename, .editing) > summary")?.parentElement;
  if (!details || event.defaultPrevented) return;
  event.preventDefault();
  details.open = true;
  const field = details.querySelector("input, textarea");
  field.focus();
  if (field.matches("input")) field.select();
  else field.setSelectionRange(field.value.length, field.value.length);
});

// A title is saved when it is left.
document.addEventListener("focusout", ({ target: { form } }) => {
  if (!form?.matches(".rename[open] > form") || form.querySelector(".conflict, .problem")) return;
  if (form.checkValidity()) form.requestSubmit();
  else form.reset();
});

// The focus returns to a title whose field is gone.
document.addEventListener("toggle", ({ target }) => {
  const isLost = target.contains(document.activeElement) || document.activeElement === document.body;
  if (target.matches(".rename, .editing") && !target.open && isLost) target.firstElementChild.focus({ preventScroll: true });
}, true);

document.addEventListener("reset", ({ target }) => target.closest(".rename, .editing")?.removeAttribute("open"));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape" && target.closest?.(".rename[open]")) {
    event.stopImmediatePropagation();
    target.form?.reset();
  }
  const isShortcut = (event.ctrlKey || event.metaKey) && !event.shiftKey && !event.altKey;
  const isTyping = target.matches?.("textarea, input:not([type=checkbox])");
  const control = isShortcut && byId({ z: !isTyping && "undo", p: "print" }[key]);
  if (!control) return;
  event.preventDefault();
  control.click();
});

// The filter and the slider are kept in the address.
document.addEventListener("input", ({ target }) => {
  if (!target.dataset.param) return;
  const next = new URL(location);
  if (target.id === "slider") next.searchParams.delete("at");
  if (target.value) next.searchParams.set(target.dataset.param, target.value);
  else next.searchParams.delete(target.dataset.param);
  go(next, { replace: true });
});

const lastIn = (form) => [...form.parentElement.querySelectorAll(form.id === "new-column" ? ".column" : ".card")].at(-1);

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.id === "filter") event.preventDefault();
  if (!form.matches("#columns .adding")) return;
  added = { form, last: lastIn(form) };
  // The new card must appear, whatever the filter.
  if (byId("unfilter")) go(byId("unfilter").href, { replace: true });
});

function localise(part) {
  for (const time of part.querySelectorAll("time[data-at]:not([title])")) {
    const isDay = time.dataset.at.length === "2027-03-01".length;
    const date = new Date(time.dataset.at + (isDay ? "T00:00" : ""));
    if (Number.isNaN(date.getTime())) continue;
    const year = date.getFullYear() !== new Date().getFullYear() || time.closest(".paper") ? "numeric" : undefined;
    time.textContent = date.toLocaleString([], { year, month: "short", day: "numeric", ...(isDay ? {} : { hour: "numeric", minute: "2-digit" }) });
    time.title = date.toLocaleString([], { dateStyle: "full", timeStyle: isDay ? undefined : "long" });
  }
}

function update() {
  localise(document);
  const { searchParams } = new URL(location);
  for (const field of document.querySelectorAll("[data-param]")) {
    const value = searchParams.get(field.dataset.param) ?? field.defaultValue ?? "";
    if (field.value !== value) field.value = value;
  }
  if (!added?.form.contains(document.activeElement) || lastIn(added.form) === added.last) return;
  added.last = lastIn(added.form);
  for (const part of [added.last, added.form]) part?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

document.addEventListener("refreshed", update);
update();

// The document prints by itself once its pictures are there, unless some wait for consent.
addEventListener("load", () => {
  if (location.hash !== "#now" || !byId("paper")) return;
  history.replaceState(null, "", location.href.split("#")[0]);
  if (!byId("withheld")) print();
});

// Printing the board from the browser's menu gives the document too. This event can't wait, so the request blocks.
addEventListener("beforeprint", () => {
  if (!byId("print")) return;
  const request = new XMLHttpRequest();
  request.open("GET", `${byId("print").href.split("#")[0]}&pictures=none`, false);
  request.send();
  const paper = new DOMParser().parseFromString(request.responseText, "text/html").getElementById("paper");
  if (!paper) return;
  localise(paper);
  document.body.append(paper);
  addEventListener("afterprint", () => paper.remove(), { once: true });
});
