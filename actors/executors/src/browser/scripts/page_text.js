// The words of the page or of one element, and what can be acted on in it, each with a selector.
const root = arguments[0] ?? document.body ?? document.documentElement;
const MOST_CHARACTERS = 1_000_000, MOST_FIELDS = 200, MOST_LINKS = 300;

const line = text => (text ?? '').replace(/\s+/g, ' ').trim().slice(0, 200).toWellFormed();
const isShown = element => element.checkVisibility({ visibilityProperty: true });
const isUnique = selector => document.querySelectorAll(selector).length == 1;
const quoted = text => `"${text.replace(/["\\]/g, '\\$&').replace(/[\n\r\f]/g, c => `\\${c.charCodeAt(0).toString(16)} `)}"`;

// A form's fields shadow its own properties, so `id` is read as an attribute.
function selectorOf(element) {
  const tag = CSS.escape(element.localName), id = element.getAttribute('id');
  const by = (...names) => names.every(name => element.getAttribute(name)?.length < 100) &&
    tag + names.map(name => `[${name}=${quoted(element.getAttribute(name))}]`).join('');
  const value = ['radio', 'checkbox', 'submit'].includes(element.type) && by('name', 'value');
  const short = [id && `#${CSS.escape(id)}`, by('name'), value, by('aria-label'), by('href'), tag];
  const found = short.find(selector => selector && isUnique(selector));
  if (found || !element.parentElement) return found ?? ':root';
  const alike = [...element.parentElement.children].filter(other => other.localName == element.localName);
  const place = alike.length > 1 ? `:nth-of-type(${alike.indexOf(element) + 1})` : '';
  return `${selectorOf(element.parentElement)} > ${tag}${place}`;
}

function labelOf(element) {
  const own = element.matches('select, textarea') ? '' : element.innerText;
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
  if (element.disabled) described.disabled = true;
  return described;
}

const FIELDS = 'input, textarea, select, button, summary, [contenteditable=""], [contenteditable=true], [onclick]:not(a[href]),' +
  '[role=button], [role=tab], [role=menuitem], [role=checkbox], [role=textbox]';
// File fields are often hidden behind a button, and work all the same.
const fields = [...root.querySelectorAll(FIELDS)].filter(element => element.type == 'file' || isShown(element));
const links = [...root.querySelectorAll('a[href]')].filter(isShown);
const frames = [...root.querySelectorAll('iframe[src]')].filter(isShown).slice(0, 20).map(frame => frame.src);
const text = root.innerText ?? root.textContent;

const page = {
  fields: fields.slice(0, MOST_FIELDS).map(field),
  text: text.slice(0, MOST_CHARACTERS).toWellFormed(),
  links: links.slice(0, MOST_LINKS).map(link =>
    ({ selector: selectorOf(link), text: labelOf(link), url: String(link.href).slice(0, 2000) })),
};
if (frames.length) page.frames = frames;
if (text.length > MOST_CHARACTERS || fields.length > MOST_FIELDS || links.length > MOST_LINKS) {
  page.truncated = 'Some of it is left out; give a selector to read one part.';
}
return page;
