// A turn's provisional state: the reply so far, and the model's progress in loading.
// Either can arrive before the page has an element for it.

import { make } from "./toast.js";

const MOST_WAITING = 32;
/** Pending updates, each an element's id and a function. A newer update replaces one with the same key. */
const waiting = new Map();

export function listen(source) {
  const on = (name, take) => source.addEventListener(name, ({ data }) => {
    const [key, id, show] = take(JSON.parse(data));
    waiting.delete(key);
    waiting.set(key, [id, show]);
    if (waiting.size > MOST_WAITING) waiting.delete(waiting.keys().next().value);
    showWaiting();
  });
  // The engine rendered it, just as it will the whole reply.
  on("draft", ({ request, html }) => [request, `draft-${request}`, (place) => (place.innerHTML = html)]);
  on("notice", ({ turn, text }) => [`${turn} ${text}`, `preparing-${turn}`, (place) => {
    place.firstChild.append(make("p", {}, text));
    place.lastChild.hidden = true;
  }]);
  on("preparing", ({ turn, what, done, total }) => [turn, `preparing-${turn}`, (place) => {
    const share = done / Math.max(total, 1);
    place.lastChild.hidden = false;
    place.querySelector("span").textContent = `${what}: ${Math.floor(100 * share)}%`;
    place.querySelector("progress").value = share;
  }]);
}

function showWaiting() {
  for (const [key, [id, show]] of waiting) {
    const place = document.getElementById(id);
    if (!place) continue;
    show(place);
    waiting.delete(key);
  }
}

document.addEventListener("refreshed", showWaiting);
