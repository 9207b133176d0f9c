// Moves cards and columns by pointer, and cards by keyboard.

import { send, toast } from "./commands.js";
import { go, hold } from "./live.js";
import { sentence } from "./toast.js";

const DRAG_AFTER_PIXELS = 6;
const EDGE_PIXELS = 56;
const FASTEST_PIXELS_PER_MS = 1.2;
let drag;
let moves = Promise.resolve();
let pendingMoves = 0;

const board = () => document.getElementById("columns");
const columns = () => [...board().querySelectorAll(".column")];
const cardsOf = (column) => [...column.querySelectorAll(".card")];

/** The call that puts a card or a column where the page has it, and the words for that. */
function moveOf(item) {
  const column = item.closest(".column");
  if (item === column) {
    const position = columns().indexOf(column);
    return ["update_column", { columnName: column.dataset.column, position }, `Moved to place ${position + 1}.`];
  }
  // A filter or a long column hides cards, so the place is given by the card above.
  const index = cardsOf(column).indexOf(item);
  const place = index ? { after: cardsOf(column)[index - 1].dataset.card } : { position: 0 };
  const move = { cardId: item.dataset.card, toColumn: column.dataset.column, ...place };
  return ["move_card", move, `Moved to ${column.ariaLabel}, place ${index + 1}.`];
}

function begin() {
  pendingMoves += 1;
  hold(true);
}

const end = () => --pendingMoves || hold(false);

/** The item is in its new place already; if the engine refuses, the next refresh puts it back. */
function save(item, more) {
  const [tool, move, words] = moveOf(item);
  const call = { tool, arguments: { project_id: board().dataset.project, ...move, ...more } };
  const showAll = item.parentElement.querySelector(":scope > .gap a");
  if (showAll) go(showAll.href, { replace: true });
  moves = moves
    .then(() => send("call", call))
    .then(() => (document.getElementById("announcement").textContent = words))
    .catch(({ message }) => toast(sentence(message), true))
    .then(end);
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && drag) return drop(false);
  const card = event.target.closest?.(".card");
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!card || !step || drag || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const from = card.closest(".column");
  // Without Shift, the focus passes over empty columns.
  const stops = columns().filter((column) => event.shiftKey || cardsOf(column).length);
  const column = stops[stops.indexOf(from) + step[0]];
  const position = cardsOf(from).indexOf(card) + step[1];
  if (!column || position < 0) return;
  const cards = cardsOf(column);
  if (!event.shiftKey) return (cards[position] ?? cards.at(-1)).querySelector("a").focus();
  if (!board().dataset.project || (step[1] && position >= cards.length)) return;
  begin();
  column.querySelector(".cards").insertBefore(card, cards.filter((other) => other !== card)[position] ?? null);
  card.querySelector("a").focus();
  // A card passes through each column on its way, so none of them may start or end its task.
  save(card, { keepTask: true });
});

document.addEventListener("pointerdown", ({ target, button, pointerType, clientX: x, clientY: y }) => {
  const handle = target.closest?.("[data-project] :is(.card, .head)");
  // A touch outside the grip scrolls.
  if (!handle || drag || button || target.closest("form, .menu") || (pointerType === "touch" && !target.closest(".grip"))) return;
  drag = { item: handle.closest(".card, .column"), start: { x, y } };
});

document.addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
  if (!drag || (!drag.ghost && Math.hypot(x - drag.start.x, y - drag.start.y) < DRAG_AFTER_PIXELS)) return;
  if (!drag.item.isConnected) return void (drag = null);
  Object.assign(drag, { x, y });
  if (!drag.ghost) lift();
  drag.ghost.style.translate = `${x - drag.start.x}px ${y - drag.start.y}px`;
  follow();
});

function lift() {
  const { item } = drag;
  const { left, top, width, height } = item.getBoundingClientRect();
  begin();
  drag.from = JSON.stringify(moveOf(item));
  drag.ghost = item.cloneNode(true);
  drag.ghost.inert = true;
  drag.ghost.classList.add("ghost");
  Object.assign(drag.ghost.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
  document.body.append(drag.ghost);
  item.classList.add("lifted");
  scrollAtEdges(drag, performance.now());
}

/** Puts the dragged item where the pointer is. */
function follow() {
  const { item, x, y } = drag;
  const column = columns().findLast((it, index) => !index || it.getBoundingClientRect().left < x);
  const isBelow = (other) => other !== item && other.getBoundingClientRect().top + other.offsetHeight / 2 > y;
  if (item.matches(".card")) {
    const [list, before] = [column.querySelector(".cards"), cardsOf(column).find(isBelow) ?? null];
    if (item.parentNode !== list || item.nextElementSibling !== before) list.insertBefore(item, before);
  } else if (column !== item) {
    column[columns().indexOf(column) < columns().indexOf(item) ? "before" : "after"](item);
  }
}

/** Scrolls the board, and the column of a dragged card, for as long as the pointer rests near an edge. */
function scrollAtEdges(own, last) {
  requestAnimationFrame((now) => {
    if (drag !== own) return;
    const depth = (pixels) => Math.max(0, Math.min(1, pixels / EDGE_PIXELS + 1));
    const step = (at, from, to) => (depth(at - to) - depth(from - at)) * FASTEST_PIXELS_PER_MS * Math.min(Math.abs(now - last), 100);
    const { left, right } = board().getBoundingClientRect();
    board().scrollBy(step(drag.x, left, right), 0);
    const list = drag.item.closest(".cards");
    const { top, bottom } = list?.getBoundingClientRect() ?? {};
    list?.scrollBy(0, step(drag.y, top, bottom));
    follow();
    scrollAtEdges(own, now);
  });
}

function drop(shouldSave) {
  const { item, ghost, from } = drag ?? {};
  drag = null;
  if (!ghost) return;
  ghost.remove();
  item.classList.remove("lifted");
  if (shouldSave && JSON.stringify(moveOf(item)) !== from) save(item);
  else end();
  // Releasing the pointer must not count as a click on the card or the column's name.
  const cancel = (event) => event.preventDefault();
  addEventListener("click", cancel, true);
  setTimeout(() => removeEventListener("click", cancel, true));
}

document.addEventListener("pointerup", () => drop(true));
document.addEventListener("pointercancel", () => drop(false));
