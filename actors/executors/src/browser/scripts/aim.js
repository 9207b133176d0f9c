// Brings an element into view, and says how it can be clicked: by 'mouse', by 'script', or `why` not.
const [element] = arguments;
const parentOf = node => node.assignedSlot ?? node.parentElement ?? node.getRootNode().host;
const lineage = node => node ? [node, ...lineage(parentOf(node))] : [];
const isShown = node => node.checkVisibility({ visibilityProperty: true }) && node.getClientRects().length > 0;

if (lineage(element).some(node => node.matches(':disabled:not(fieldset), [aria-disabled=true], [inert]'))) {
  return { why: 'it is disabled' };
}
// A styled checkbox is hidden, or lies under its label.
const labels = [...element.labels ?? []].filter(isShown), isBox = element.matches('[type=checkbox], [type=radio]');
const face = isBox && labels.length ? labels[0] : element;
if (element.localName == 'option') return { by: 'mouse' };
if (!isShown(face)) return { why: 'it is hidden' };

function topmost(node) {
  const { x, y, width, height } = node.getClientRects()[0];
  const middle = (start, size, most) => (Math.max(start, 0) + Math.min(start + size, most)) / 2;
  const point = [middle(x, width, innerWidth), middle(y, height, innerHeight)];
  let hit = document.elementFromPoint(...point);
  for (let inner; (inner = hit?.shadowRoot?.elementFromPoint(...point)) && inner != hit;) hit = inner;
  return hit;
}

let hit;
for (const block of ['nearest', 'center', 'start', 'end']) {
  face.scrollIntoView({ block, inline: 'nearest', behavior: 'instant' });
  if (isShown(element) && lineage(topmost(element)).includes(element)) return { by: 'mouse' };
  hit = topmost(face);
  if (isBox && lineage(hit).some(node => node == face || node == element.parentElement && !node.matches('body, form'))) return { by: 'script' };
}
// A bar at the edge of the view only hides what is behind it, but a dialog is meant to block it.
const fixed = lineage(hit).findLast(node => /fixed|sticky/.test(getComputedStyle(node).position));
const isDialog = lineage(hit).some(node => node.matches(':modal, [aria-modal=true]'));
if (fixed && !isDialog && fixed.getBoundingClientRect().height < innerHeight / 2) return { by: 'script' };
const cover = fixed ?? hit, words = cover?.innerText?.replace(/\s+/g, ' ').trim().slice(0, 200).toWellFormed();
return { why: cover ? `it is covered by a <${cover.localName}>${words ? ` that says: ${words}` : ''}` : 'it is out of view' };
