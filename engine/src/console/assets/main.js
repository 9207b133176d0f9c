// Starts the page: takes the token from the link, and keeps links and filters within the page.

import "./board.js";
import "./card.js";
import "./chat.js";
import "./clicks.js";
import "./moves.js";
import "./seen.js";
import { keepToken } from "./commands.js";
import { zone } from "./fields.js";
import { go, start } from "./live.js";

const here = new URL(location);
if (here.searchParams.has("token")) {
  keepToken(here.searchParams.get("token").trim());
  here.searchParams.delete("token");
  history.replaceState(null, "", here);
}

document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.firstElementChild.contains(event.target);
  if (event.target.closest("[data-print]")) return print();
  if (event.target.closest("[data-back]")) return history.back();
  const link = event.target.closest("a[data-soft]");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
});

document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape") target.closest(".menu[open]")?.querySelector("summary").click();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("form[data-filter] select")) target.form.requestSubmit();
});

// A time in a filter is meant in the browser's zone, in which the page shows times.
const hasTime = (part) => [...part.querySelectorAll("[data-zoned]")].some((field) => field.value);
document.addEventListener("formdata", ({ target, formData }) => hasTime(target) && formData.set("zone", zone()));
if (hasTime(document) && !here.searchParams.has("zone")) {
  here.searchParams.set("zone", zone());
  go(here, { replace: true });
}

// On a narrow screen, scroll to the open chat and to the middle of the graph.
document.querySelector(".partners [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
const frame = document.querySelector(".graph")?.parentElement;
if (frame) frame.scrollLeft = (frame.scrollWidth - frame.clientWidth) / 2;

start();
