// Lists the drafts whose forms are not on the page, and the entries that could not be sent.

import { button, make } from "./toast.js";

let listed = "";

export function showTray(drafts, discard) {
  const textsOf = ({ fields }) => Object.values(fields).filter(({ isText, value }) => isText && value.trim());
  const worthShowing = drafts.filter(([, draft]) => textsOf(draft).length).reverse();
  const keys = worthShowing.map(([key]) => key).join("\n");
  if (keys === listed) return;
  const tray = document.getElementById("drafts");
  // It opens by itself if the user didn't leave the form: it was taken away, or its entry was refused.
  const isNews = ([key, { url, why }]) => !listed.includes(key) && (why || url === location.href);
  tray.open = worthShowing.some(isNews) || (tray.open && Boolean(keys));
  tray.hidden = !keys;
  listed = keys;
  tray.firstElementChild.textContent = `${worthShowing.length} unsent ${worthShowing.length === 1 ? "draft" : "drafts"}`;
  tray.lastElementChild.replaceChildren(...worthShowing.map(([key, draft]) => {
    const why = draft.why ?? (draft.url === location.href && "What this was written for is no longer on the page.");
    const text = ({ label, value }) => make("label", {}, label, make("textarea", { readOnly: true, dir: "auto" }, value));
    return make("li", { className: "stack" },
      make("p", { className: "between" }, make("a", { href: draft.url }, draft.title), button("Discard", () => discard(key), "quiet danger")),
      why ? make("p", { className: "finding warning small" }, why) : "",
      ...textsOf(draft).map(text));
  }));
}
