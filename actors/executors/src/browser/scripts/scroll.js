// Scrolls to an element, or by pixels or screens, and says where the view then is.
const [element, by, inScreens] = arguments;
const scrolls = box => box.scrollHeight > box.clientHeight + 1;
// Many applications keep the page still and scroll a box in the middle of it.
let box = document.scrollingElement ?? document.documentElement;
if (!scrolls(box)) {
  const isPane = inner => scrolls(inner) && /auto|scroll/.test(getComputedStyle(inner).overflowY);
  box = document.elementsFromPoint(innerWidth / 2, innerHeight / 2).find(isPane) ?? box;
}
if (element) {
  element.scrollIntoView({ block: 'center', behavior: 'instant' });
} else {
  const [across, down] = inScreens ? [box.clientWidth * 0.9, box.clientHeight * 0.9] : [1, 1];
  box.scrollBy({ left: by[0] * across, top: by[1] * down, behavior: 'instant' });
}
const y = Math.round(box.scrollTop);
return { x: Math.round(box.scrollLeft), y, height: box.scrollHeight, at_end: y + box.clientHeight >= box.scrollHeight - 1 };
