// Chooses an option by its words or its value. Returns why not, if it can't.
const [select, wanted] = arguments;
const same = text => text.trim().toLowerCase() == wanted.trim().toLowerCase();
const options = [...select.options].filter(option => !option.disabled);
const option = options.find(option => same(option.text)) ?? options.find(option => same(option.value));
if (select.disabled) return 'the list is disabled';
if (!option) return `there is no such option; the options are ${options.slice(0, 50).map(option => option.text).join(', ')}`;
option.selected = true;
for (const kind of ['input', 'change']) select.dispatchEvent(new Event(kind, { bubbles: true }));
return null;
