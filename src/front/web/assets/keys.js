// @ts-check
// The keys, and the keyboard's place from one page to the next.

import { all, one } from "./dom.js";
import { search, settled } from "./redraw.js";

const ROWS = ".rows a, .entry > a";
const TURNS = ".turn:is(.user, .assistant, .target), .note";
/** The controls that a next page has too. */
const CONTROLS = ":is(.filters, .tabs, .switch, .versions) :is(a, input), .actions :is(summary, #pin button), .note-actions button, #day *";

export let usesKeys = false;

/**
 * Moves the focus to the next or previous of these, starting from what is on the screen.
 * @param {string} selector
 * @param {1 | -1} step
 */
function move(selector, step) {
  const stops = step > 0 ? all(selector) : all(selector).reverse();
  const current = stops.findIndex((stop) => stop.contains(document.activeElement));
  /** @param {HTMLElement} stop */
  const isAhead = (stop) => {
    const { top } = stop.getBoundingClientRect();
    return step > 0 ? top >= 0 : top < innerHeight;
  };
  const next = current < 0 ? stops.find(isAhead) : stops[current + 1];
  if (next && next.tabIndex < 0) next.tabIndex = -1;
  next?.focus();
}

/** @type {Record<string, () => void>} */
const KEYS = {
  "/": () => search.select(),
  j: () => move(`${ROWS}, ${TURNS}`, 1),
  k: () => move(`${ROWS}, ${TURNS}`, -1),
  o: () => {
    one("#outline")?.setAttribute("open", "");
    (one("#prompts .near") ?? one("#prompts a"))?.focus();
  },
};

/** @param {KeyboardEvent} event */
function actionOf({ key, target }) {
  if (!(target instanceof HTMLElement)) return;
  if (key === "Escape") return () => target.blur();
  const step = key === "ArrowDown" ? 1 : key === "ArrowUp" ? -1 : 0;
  const list = [`#search, ${ROWS}`, "#prompts a"].find((stops) => target.matches(stops));
  // The rows that are there now may be about to be replaced.
  if (step && list) return () => settled().then(() => move(list, step));
  if (target.matches("input:not([type=checkbox]), textarea, select")) return;
  const control = one(`[data-key="${CSS.escape(key)}"]`);
  if (!control) return KEYS[key];
  return () => {
    control.focus();
    control.click();
  };
}

/**
 * What a control is known by on the next page, where its count and its address may differ.
 * @param {Element} control
 */
function nameOf(control) {
  const form = control.closest("form, .actions details")?.id;
  const words = [...control.childNodes].filter((node) => node.nodeName !== "SMALL").map((node) => node.textContent);
  const label = control.getAttribute("name") ?? control.ariaLabel ?? words.join("").trim();
  return `${form} ${label}`;
}

/** @param {Element} element */
function rememberPlace(element) {
  const row = all(ROWS).findIndex((it) => it.contains(element));
  if (row >= 0) history.replaceState({ row, session: all(ROWS)[row].dataset.session }, "");
  const control = element.closest(".actions details")?.querySelector("summary") ?? element.closest(CONTROLS);
  if (control) sessionStorage.place = JSON.stringify({ name: nameOf(control), usesKeys, top: scrollY });
}

function restorePlace() {
  const place = JSON.parse(sessionStorage.place ?? "null");
  sessionStorage.clear();
  const { row, session } = history.state ?? {};
  const refused = one("[aria-invalid]");
  if (refused instanceof HTMLInputElement) refused.setSelectionRange(refused.value.length, refused.value.length);
  if (refused) return refused.focus();
  if (!place) return (all(ROWS).find((it) => session && it.dataset.session === session) ?? all(ROWS)[row])?.focus();
  const control = all(CONTROLS).find((it) => nameOf(it) === place.name);
  // A change to a session leads back to the same page, where the reader may be far down.
  if (control?.closest(".actions")) scrollTo(0, place.top);
  if (!place.usesKeys) return;
  control?.closest(".folds")?.setAttribute("open", "");
  control?.focus({ preventScroll: control.closest(".actions") !== null });
}

document.addEventListener("pointerdown", () => {
  usesKeys = false;
});

document.addEventListener("keydown", (event) => {
  usesKeys = true;
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.isComposing);
  const action = isPlain && actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});

document.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("a:not([download])")) rememberPlace(target);
});
document.addEventListener("submit", ({ defaultPrevented }) => {
  if (!defaultPrevented && document.activeElement) rememberPlace(document.activeElement);
});

if (!location.hash) (one(".target mark") ?? one(".target"))?.scrollIntoView({ block: "center" });
restorePlace();
