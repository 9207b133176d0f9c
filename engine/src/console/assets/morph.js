// Makes a part of the page look like its new version, changing only what differs, so that focus,
// selection, scrolling and whatever the user has unfolded stay as they are.
//
// Scripts fill an element with `data-keep`, whose content stays until that attribute's value changes.
// They mark an element that they add elsewhere with `data-own`.

const SCRIPTS_ATTRIBUTES = ["aria-busy", "aria-disabled", "data-edited"];

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const isKept = old.hasAttribute("data-keep") && old.getAttribute("data-keep") === fresh.getAttribute("data-keep");
  if (isKept || old.isEqualNode(fresh)) return;
  const isUsers = (name) => SCRIPTS_ATTRIBUTES.includes(name) || (name === "open" && old.matches("details"));
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !isUsers(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isUsers(name)) old.setAttribute(name, value);
  }
  if (old.matches("input[data-command]:not([aria-busy])")) old.checked = old.defaultChecked;
  morphChildren(old, fresh);
}

const key = (node) => node.getAttribute?.("id") ?? "";

function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map(key));
  const keyed = new Map();
  for (const child of [...old.children].filter(key)) {
    if (wanted.has(key(child))) keyed.set(key(child), child);
    else child.remove();
  }
  const rest = [...old.childNodes].filter((node) => !node.hasAttribute?.("data-own"));
  for (const child of [...fresh.childNodes]) {
    const match = key(child) ? keyed.get(key(child)) : rest[0] && !key(rest[0]) && rest[0];
    keyed.delete(key(child));
    if (match?.nodeName !== child.nodeName) {
      old.insertBefore(child, rest[0] ?? null);
      continue;
    }
    // Moving a node would take its focus, so the nodes without an id before it are removed instead.
    while (rest[0] !== match && !key(rest[0])) rest.shift().remove();
    if (match !== rest[0]) old.insertBefore(match, rest[0]);
    rest.splice(rest.indexOf(match), 1);
    morph(match, child);
  }
  for (const surplus of rest) surplus.remove();
}
