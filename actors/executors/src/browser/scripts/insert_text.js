// Replaces a field's text at once, as pasting would. Returns why not, if it can't.
const [field, text] = arguments;
if (!field.isContentEditable && (!field.matches('input, textarea') || field.disabled || field.readOnly)) {
  return 'the element takes no text';
}
field.focus();
if (field.isContentEditable) {
  getSelection().selectAllChildren(field);
  return document.execCommand('insertText', false, text) ? null : 'the element takes no text';
}
// Frameworks wrap the element's own setter, and would take no notice of a change made through it.
const native = field.localName == 'input' ? HTMLInputElement : HTMLTextAreaElement;
const set = value => Object.getOwnPropertyDescriptor(native.prototype, 'value').set.call(field, value);
const before = field.value;
set(text);
if (text.trim() && !field.value) {
  set(before);
  return `that is no value for a ${field.type} field; write numbers, dates and times like 1234.5, 2030-12-31 and 23:59`;
}
for (const kind of ['input', 'change']) field.dispatchEvent(new Event(kind, { bubbles: true }));
return null;
