// The first visible match of a selector, or else the first match, and whether it is visible and a frame.
// It is looked for in the shadow root of `host` if there is one, and otherwise in the document.
const [selector, host] = arguments;
const root = host ? host.shadowRoot : document;
if (!root) return null;

function byPath() {
  const found = document.evaluate(selector, document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
  return Array.from({ length: found.snapshotLength }, (_, index) => found.snapshotItem(index)).filter(node => node.nodeType == 1);
}

// The shadow roots below are searched if the root itself has no match.
function byCss(root) {
  const own = [...root.querySelectorAll(selector)];
  return own.length ? own : [...root.querySelectorAll('*')].flatMap(inner => inner.shadowRoot ? byCss(inner.shadowRoot) : []);
}

let matches;
try {
  matches = /^[/(]/.test(selector) ? byPath() : byCss(root);
} catch {
  return 'invalid';
}
const isShown = element => element.checkVisibility({ visibilityProperty: true }) || getComputedStyle(element).display == 'contents';
const element = matches.find(isShown) ?? matches[0];
return element ? { element, shown: isShown(element), frame: element.matches('iframe, frame') } : null;
