// Reads a form's fields: what the user has set, what the engine rendered, and what a command is given.

const isTicked = (field) => field.type === "checkbox" || field.type === "radio";

export const fieldsOf = (form) => [...form.elements].filter((field) => field.name && !field.disabled && !field.matches("button"));
export const nameOf = (field) => (isTicked(field) ? `${field.name}=${field.value}` : field.name);
export const valueOf = (field) => (isTicked(field) ? field.checked : field.value);

export function setValue(field, value) {
  if (valueOf(field) !== value) field[isTicked(field) ? "checked" : "value"] = value;
}

/** The value that the engine rendered. */
export function storedOf(field) {
  if (isTicked(field)) return field.defaultChecked;
  if (field.matches("select")) return (field.querySelector("[selected]") ?? field.options[0])?.value ?? "";
  return field.defaultValue.replace(/\r\n?/g, "\n");
}

export function labelOf(field) {
  const words = field.labels?.[0] && document.createTreeWalker(field.labels[0], NodeFilter.SHOW_TEXT);
  while (words?.nextNode()) if (words.currentNode.data.trim()) return words.currentNode.data.trim();
  return field.ariaLabel ?? field.name;
}

/** The fields that a form sends. One with `data-changes` sends only the names whose values were changed. */
export function sentFields(form) {
  const all = fieldsOf(form);
  const changed = new Set(all.filter((field) => valueOf(field) !== storedOf(field)).map((field) => field.name));
  return all.filter((field) => !("changes" in form.dataset) || changed.has(field.name));
}

/** The params that these fields give. They are read at once, and only a file's text is waited for. */
export async function paramsOf(fields) {
  const params = {};
  for (const field of fields) {
    const { name, value, type, dataset } = field;
    if (type === "radio" && !field.checked) continue;
    if (type === "checkbox") params[name] = [...(params[name] ?? []), ...(field.checked ? [value] : [])];
    else if (type === "file") params[name] = field.files[0];
    else if (dataset.kind === "list") params[name] = value.split(",").map((item) => item.trim()).filter(Boolean);
    else if (dataset.kind === "links") params[name] = value.split("\n").filter((line) => line.trim()).map(link);
    // Times are shown in the browser's zone, which needn't be the engine's.
    else if (dataset.kind === "zone") params[name] = value || zone();
    else if (value !== "") params[name] = type === "number" ? Number(value) : value;
    else if ("empty" in dataset) params[name] = dataset.empty;
  }
  for (const [name, value] of Object.entries(params)) if (value instanceof File) params[name] = await textOf(value);
  return params;
}

export const zone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/** Unlike `file.text()`, it heeds the byte order mark of UTF-16. */
async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${file.name} is not text in UTF-8 or UTF-16.`);
  }
}

function link(line) {
  const [url, ...title] = line.trim().split(/\s+/);
  return { url, title: title.join(" ") || url };
}
