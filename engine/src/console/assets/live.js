// Keeps the page current: fetches it again when the log has grown, and finds a restarted engine.

import { listen } from "./replies.js";
import { morph } from "./morph.js";

const SHORTEST_PAUSE_MS = 150;
const LONGEST_RETRY_MS = 4000;
let source, retry, fetching, waiting, endRest;
let retryMs = 250;
let restUntil = 0;
let isUrgent = false;
let isHeld = false;

export function start() {
  localise(document);
  connect();
  addEventListener("popstate", () => refresh({ now: true }));
  // A browser has only six connections to one host, so a hidden tab closes its connection.
  document.addEventListener("visibilitychange", connect);
  addEventListener("pagehide", () => source?.close());
  addEventListener("pageshow", (event) => event.persisted && location.reload());
}

/** Shows another address of the same page, without a reload. */
export function go(url, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", url);
  return refresh({ now: true });
}

/** Pauses updates of the page, for example while a card is dragged. */
export function hold(held) {
  isHeld = held;
  if (!held) refresh();
}

/** Resolves once the page is at least as new as it was at this call. One fetch runs at a time, with a
 * rest between two, which `now` skips. */
export function refresh({ now = false } = {}) {
  isUrgent ||= now;
  if (now) endRest?.();
  waiting ??= (async () => {
    await fetching;
    if (!isUrgent) await new Promise((rested) => setTimeout((endRest = rested), restUntil - performance.now()));
    [waiting, isUrgent] = [null, false];
    fetching = load().catch(({ message }) => say(message));
    await fetching;
  })();
  return waiting;
}

/** A new copy of a page, and its content. It throws why there is none. */
export async function fetchPage(url) {
  const unreachable = () => Promise.reject(new Error("The engine can't be reached. Trying again…"));
  const response = await fetch(url).catch(unreachable);
  if (response.status === 401) throw new Error(`This browser is no longer let in. ${await adviceIn(response)}`);
  const page = new DOMParser().parseFromString(await response.text().catch(unreachable), "text/html");
  const app = page.getElementById("app");
  if (!app) return unreachable();
  // An engine that is stopping can't show the page.
  if (response.status >= 500) throw new Error(page.querySelector(".problem")?.textContent ?? "The page can't be shown.");
  localise(page);
  return { page, app };
}

/** How to get in, from the answer to a browser without the token. Parsing that page's style would break the policy. */
export const adviceIn = async (response) => (await response.text()).match(/id="advice">(.*)/)?.[1].replace(/<.*?>/g, "") ?? "";

async function load() {
  const [url, began] = [location.href, performance.now()];
  const { page, app } = await fetchPage(url);
  if (source?.readyState === EventSource.OPEN) say("");
  if (url !== location.href || isHeld) return;
  const focused = document.activeElement?.id;
  document.dispatchEvent(new Event("refreshing"));
  morph(document.getElementById("app"), app);
  if (focused && document.activeElement === document.body) document.getElementById(focused)?.focus();
  document.title = page.title;
  if (document.body.dataset.watch !== page.body.dataset.watch) {
    document.body.dataset.watch = page.body.dataset.watch;
    connect();
  }
  document.dispatchEvent(new Event("refreshed"));
  // However busy the engine is, a page takes only a small share of its time.
  restUntil = performance.now() + Math.max(SHORTEST_PAUSE_MS, 2 * (performance.now() - began));
}

function connect() {
  source?.close();
  clearTimeout(retry);
  if (document.hidden) return;
  source = new EventSource(`/live?${document.body.dataset.watch}`);
  source.onopen = () => {
    retryMs = 250;
    say("");
  };
  source.addEventListener("moved", () => document.querySelector("#app[data-still]") || refresh());
  listen(source);
  // The browser itself gives up when a proxy answers for the engine.
  source.onerror = () => {
    source.close();
    retry = setTimeout(() => refresh().then(connect), retryMs);
    retryMs = Math.min(2 * retryMs, LONGEST_RETRY_MS);
  };
}

function say(text) {
  const banner = document.getElementById("connection");
  if (banner.textContent !== text) banner.textContent = text;
}

const formats = {
  clock: new Intl.DateTimeFormat([], { timeStyle: "short" }),
  exact: new Intl.DateTimeFormat([], { timeStyle: "medium" }),
  day: new Intl.DateTimeFormat([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" }),
  year: new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" }),
  whole: new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" }),
};

function localise(page) {
  const now = new Date();
  for (const time of page.querySelectorAll("time[datetime]")) {
    const date = new Date(time.dateTime);
    if (Number.isNaN(date.getTime())) continue;
    const today = "exact" in time.dataset ? "exact" : "clock";
    const other = date.getFullYear() === now.getFullYear() ? "day" : "year";
    time.textContent = formats[date.toDateString() === now.toDateString() ? today : other].format(date);
    time.title = formats.whole.format(date);
  }
}
