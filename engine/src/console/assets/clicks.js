// Makes a click do one thing, to what the user saw. A control ignores clicks for a moment after it was
// pressed, and after an update has put it where another one was.

const ACTING = ":is(button, input)[data-command], form[data-command] button:not([type=reset]), [data-read-first] button";
const PAUSE_MS = 700;
/** The pause of a control in a `data-read-first` block, such as a question, that has just appeared or moved. */
const READING_MS = 1000;
const timers = new WeakMap();
let before = [];
let anchor;

function pause(control, ms) {
  clearTimeout(timers.get(control));
  control.ariaDisabled = "true";
  timers.set(control, setTimeout(() => (control.ariaDisabled = null), ms));
}

/** The controls on the screen, each with its place and with what pressing it means. `data-meaning` stands in
 * for params that change with every event. */
function survey() {
  const controls = [...document.querySelectorAll(ACTING)].filter((control) => control.checkVisibility());
  return controls.map((control) => {
    const { form, dataset, defaultChecked, textContent } = control;
    const target = form && ("changes" in form.dataset ? form.getAttribute("id") : form.dataset.params);
    const block = control.closest("[data-read-first]");
    const meaning = [target, dataset.command, dataset.meaning ?? dataset.params, defaultChecked, textContent, block?.textContent].join();
    return { control, block, meaning, place: control.getBoundingClientRect() };
  }).filter(({ place }) => place.bottom > 0 && place.top < innerHeight);
}

function pauseChanged() {
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  for (const { control, block, meaning, place } of survey()) {
    const were = before.filter((old) => old.control === control || overlap(old.place, place));
    if (block && !were.some((old) => old.meaning === meaning)) pause(control, READING_MS);
    else if (were.some((old) => old.meaning !== meaning)) pause(control, block ? READING_MS : PAUSE_MS);
  }
}

document.addEventListener("refreshing", () => {
  before = survey();
  const question = document.querySelector(".question:hover");
  anchor = question && { question, top: question.getBoundingClientRect().top };
});

document.addEventListener("refreshed", () => {
  // The question under the pointer stays there.
  const { question, top } = anchor ?? {};
  if (question?.isConnected) question.closest(".transcript, main").scrollBy(0, question.getBoundingClientRect().top - top);
  pauseChanged();
});

document.addEventListener("click", (event) => {
  const control = event.target.closest(ACTING);
  // Enter in a field also clicks the form's first button, which was not aimed at.
  const isByField = !event.detail && control?.type === "submit" && document.activeElement !== control;
  if (!control || (isByField && !control.closest("[data-read-first]"))) return;
  if (!control.ariaDisabled && !control.ariaBusy && event.detail < 2) return pause(control, PAUSE_MS);
  event.preventDefault();
  event.stopImmediatePropagation();
}, true);

// What was typed since a press makes the next one a new entry.
document.addEventListener("input", ({ target: { form } }) => {
  if (!form || form.closest("[data-read-first]")) return;
  for (const control of form.elements) if (control.type === "submit") control.ariaDisabled = null;
});

// A key that is held down presses a control once.
document.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.target.matches(ACTING) && event.preventDefault());

pauseChanged();
