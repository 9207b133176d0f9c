// What one element is, holds and looks like.
const [element] = arguments;
const cut = text => text.slice(0, 10_000).toWellFormed();
const { x, y, width, height } = element.getBoundingClientRect();
const isSecret = element.type == 'password';
const attributes = [...element.attributes].filter(({ name }) => !(isSecret && name == 'value'));
const info = {
  tag: element.localName,
  text: cut(element.innerText ?? element.textContent),
  attributes: Object.fromEntries(attributes.map(({ name, value }) => [name, cut(value)])),
  visible: element.checkVisibility({ visibilityProperty: true }),
  enabled: !element.matches(':disabled'),
  box: { x: Math.round(x), y: Math.round(y), width: Math.round(width), height: Math.round(height) },
};
if (typeof element.value == 'string' && !isSecret) info.value = cut(element.value);
if (element.type == 'checkbox' || element.type == 'radio') info.checked = element.checked;
return info;
