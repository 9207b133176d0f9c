// Marks a message in a chat as read once it has been on the screen. `data-unread` is its notice.

import { send } from "./commands.js";

const watcher = new IntersectionObserver((entries) => {
  const seen = entries.filter(({ isIntersecting, target }) => isIntersecting && target.dataset.unread);
  if (document.hidden || !seen.length) return;
  // If it fails, they stay unread, and are tried again when the page next changes.
  send("inbox.read", { ids: seen.map(({ target }) => Number(target.dataset.unread)) }).catch(() => {});
});

function watch() {
  watcher.disconnect();
  for (const message of document.querySelectorAll("[data-unread]")) watcher.observe(message);
}

document.addEventListener("refreshed", watch);
watch();
