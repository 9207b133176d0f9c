// Short messages that float over the page, and a way to make the elements that scripts add.

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const button = (label, onclick, className = "") => make("button", { type: "button", className, onclick }, label);

/** One of the engine's messages, with a capital letter and with quotation marks for its backticks. */
export const sentence = (text) => text.replace(/`([^`]*)`/g, "“$1”").replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());

export function toast(text, isError = false) {
  const note = make("p", { className: isError ? "bad" : "", onclick: () => note.remove() }, text);
  document.getElementById("toasts").append(note);
  setTimeout(note.onclick, isError ? 12000 : 4000);
}
