// The words of the page or of one element, and what can be acted on in it, each with a selector.
// In a frame, each selector begins with `prefix`, which leads into that frame.
const root = arguments[0] ?? document.body ?? document.documentElement ?? document.createElement('body');
const prefix = arguments[1];
const MOST_CHARACTERS = 1_000_000, MOST_FIELDS = 200, MOST_LINKS = 300;

const line = text => (text ?? '').replace(/\s+/g, ' ').trim().slice(0, 200).toWellFormed();
const isShown = element => element.checkVisibility({ visibilityProperty: true });
const quoted = text => `"${text.replace(/["\\]/g, '\\$&').replace(/[\n\r\f]/g, c => `\\${c.charCodeAt(0).toString(16)} `)}"`;

// A form's fields shadow its own properties, so `id` is read as an attribute.
function selectorOf(element) {
  const { host } = element.getRootNode();
  return (host ? `${selectorOf(host)} >>> ` : prefix) + selectorInRoot(element);
}

function selectorInRoot(element) {
  const isUnique = selector => element.getRootNode().querySelectorAll(selector).length == 1;
  const tag = CSS.escape(element.localName), id = element.getAttribute('id');
  const by = (...names) => names.every(name => element.getAttribute(name)?.length < 100) &&
    tag + names.map(name => `[${name}=${quoted(element.getAttribute(name))}]`).join('');
  const value = ['radio', 'checkbox', 'submit'].includes(element.type) && by('name', 'value');
  const short = [id && `#${CSS.escape(id)}`, by('name'), value, by('aria-label'), by('href'), tag];
  const found = short.find(selector => selector && isUnique(selector));
  if (found || element == document.documentElement) return found ?? ':root';
  const alike = [...element.parentNode.children].filter(other => other.localName == element.localName);
  const place = alike.length > 1 ? `:nth-of-type(${alike.indexOf(element) + 1})` : '';
  return `${element.parentElement ? selectorInRoot(element.parentElement) : ':host'} > ${tag}${place}`;
}

const below = node => [...node.querySelectorAll('*')].flatMap(element => [element, ...element.shadowRoot ? below(element.shadowRoot) : []]);
const elements = [...root.shadowRoot ? below(root.shadowRoot) : [], ...below(root)];

// `innerText` leaves shadow roots and slots out, so the elements that hold any are put together here.
const composed = new Set();
for (let element of [root, ...elements].filter(element => element.shadowRoot || element instanceof HTMLSlotElement)) {
  for (; element && !composed.has(element); element = element.parentElement) composed.add(element);
}
function textOf(node) {
  if (node.nodeType == Node.TEXT_NODE) return node.data.replace(/\s+/g, ' ');
  const display = node.nodeType == Node.ELEMENT_NODE ? getComputedStyle(node).display : 'none';
  if (display == 'none') return '';
  const parts = () => node.assignedNodes?.({ flatten: true }) ?? (node.shadowRoot ?? node).childNodes;
  const text = composed.has(node) || display == 'contents' ? [...parts()].map(textOf).join('') : node.innerText ?? '';
  return /^(inline|contents)/.test(display) && node.localName != 'br' ? text : display == 'table-cell' ? `${text}\t` : `\n${text}\n`;
}

function labelOf(element) {
  const own = element.matches('select, textarea') ? '' : textOf(element);
  const labels = [element.getAttribute('aria-label'), element.labels?.[0]?.innerText, own,
    element.placeholder, element.title, element.querySelector('img')?.alt];
  return labels.map(line).find(label => label) ?? '';
}

function field(element) {
  const type = element.type || element.getAttribute('role') || element.localName;
  const described = { selector: selectorOf(element), type, label: labelOf(element) };
  if (type == 'checkbox' || type == 'radio') described.checked = element.checked ?? element.ariaChecked == 'true';
  else if (type != 'password' && typeof element.value == 'string' && element.value) described.value = line(element.value);
  if (element.options) described.options = [...element.options].slice(0, 50).map(option => line(option.text));
  if (element.matches(':disabled, [aria-disabled=true]')) described.disabled = true;
  return described;
}

const FIELDS = 'input, textarea, select, button, summary, [contenteditable=""], [contenteditable=true], [onclick]:not(a[href]),' +
  '[role=button], [role=tab], [role=menuitem], [role=checkbox], [role=textbox]';
// File fields and styled checkboxes are often hidden behind a button or a label, and work all the same.
const isUsable = element => element.type == 'file' || isShown(element) ||
  ['checkbox', 'radio'].includes(element.type) && [...element.labels ?? []].some(isShown);
const fields = elements.filter(element => element.matches(FIELDS) && isUsable(element));
const links = elements.filter(element => element.matches('a[href]') && isShown(element));
const frames = [root, ...elements].filter(element => element.matches('iframe, frame') && isShown(element) && element.clientHeight > 1);
const text = composed.size ? textOf(root).replace(/ *\n\s*/g, '\n').trim() : root.innerText ?? root.textContent;

const page = {
  fields: fields.slice(0, MOST_FIELDS).map(field),
  text: text.slice(0, MOST_CHARACTERS).toWellFormed(),
  links: links.slice(0, MOST_LINKS).map(link =>
    ({ selector: selectorOf(link), text: labelOf(link), url: String(link.href).slice(0, 2000) })),
};
page.frames = frames.map(frame => ({ element: frame, selector: selectorOf(frame), url: frame.src }));
page.pdf = document.contentType == 'application/pdf';
if (text.length > MOST_CHARACTERS || fields.length > MOST_FIELDS || links.length > MOST_LINKS) {
  page.truncated = 'Some of it is left out; give a selector to read one part.';
}
return page;
