// Starts the page: takes the token from the link, and keeps links and filters within the page.

import "./board.js";
import "./chat.js";
import { keepToken } from "./commands.js";
import { go, start } from "./live.js";

const here = new URL(location);
if (here.searchParams.has("token")) {
  keepToken(here.searchParams.get("token").trim());
  here.searchParams.delete("token");
  history.replaceState(null, "", here);
}

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-print]")) return print();
  if (event.target.closest("[data-back]")) return history.back();
  const link = event.target.closest("a[data-soft]");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("form[data-filter] select")) target.form.requestSubmit();
});

start();
