// Starts the page: takes the token from the link, and keeps links and filters within the page.

import "./board.js";
import "./chat.js";
import "./clicks.js";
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
  const menu = document.querySelector(".menu[open]");
  if (menu && !menu.firstElementChild.contains(event.target)) menu.open = false;
  if (event.target.closest("[data-print]")) return print();
  if (event.target.closest("[data-back]")) return history.back();
  const link = event.target.closest("a[data-soft]");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const from = link.closest(".detail")?.id.replace("detail:", "open:");
  // With the keyboard (`detail` is 0), focus moves to the selected card, which comes after all others in the tab order.
  const next = () => (from ? document.getElementById(from) : link.closest(".card") && document.querySelector(".detail"));
  go(link.href).then(() => event.detail || next()?.focus());
});

document.addEventListener("keydown", ({ key, target }) => {
  if (key !== "Escape") return;
  target.closest(".menu[open]")?.querySelector("summary").click();
  const detail = target.closest(".detail");
  if (detail && !detail.querySelector("form[data-edited]")) detail.querySelector("[data-close]").click();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("form[data-filter] select")) target.form.requestSubmit();
});

// A time in a filter is meant in the browser's zone, in which the page shows times.
document.addEventListener("formdata", ({ target, formData }) => target.querySelector("[data-zoned]")?.value && formData.set("zone", zone()));
if (document.querySelector("[data-zoned]")?.defaultValue && !here.searchParams.has("zone")) {
  here.searchParams.set("zone", zone());
  go(here, { replace: true });
}

// On a narrow screen, scroll to the open chat and to the middle of the graph.
document.querySelector(".partners [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
const frame = document.querySelector(".graph")?.parentElement;
if (frame) frame.scrollLeft = (frame.scrollWidth - frame.clientWidth) / 2;

start();
