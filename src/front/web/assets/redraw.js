// @ts-check
// Shows another address without loading the page anew, and so searches as you type.

import { addressOf, all, one, parse } from "./dom.js";

const TYPING_PAUSE = 80;

export const search = /** @type {HTMLInputElement} */ (one("#search"));
const narrow = matchMedia("(width < 58rem)");
let drawing = new AbortController();
/** The timer of a search that waits for a pause in the typing. */
let typing = 0;
let searching = Promise.resolve();
/** The address that is shown, or about to be. */
export let wanted = location.pathname + location.search;

/**
 * Gives nothing if deja does not answer, or if a later call has begun.
 * @param {string} address
 */
export async function fetchPage(address) {
  drawing.abort();
  drawing = new AbortController();
  const { signal } = drawing;
  try {
    return await parse(await fetch(address, { signal, headers: { "deja-redraw": "1" } }));
  } catch {
    if (!signal.aborted) one("#offline")?.removeAttribute("hidden");
  }
}

/**
 * The search box keeps its caret. A later call wins.
 * @param {string} address
 */
export async function redraw(address) {
  wanted = address;
  const fresh = await fetchPage(address);
  if (!fresh) return;
  for (const id of ["menu", "page"]) {
    one(`#${id}`)?.replaceWith(fresh.getElementById(id) ?? "");
  }
  fold();
  document.title = fresh.title;
  // The keys of one search are one step, and Back leads to the list that was there before it.
  const [from, to] = [new URL(location.href), new URL(address, location.href)];
  const beginsSearch = to.searchParams.has("q") && !from.searchParams.has("q");
  history[to.pathname === from.pathname && !beginsSearch ? "replaceState" : "pushState"](null, "", address);
}

/** Resolves once the results of what has been typed are shown. */
export function settled() {
  return typing ? searchNow() : searching;
}

function searchNow() {
  clearTimeout(typing);
  typing = 0;
  if (search.form) searching = redraw(addressOf(search.form)).then(() => scrollTo(0, 0));
  return searching;
}

/** On a narrow screen the filters and the outline stand above the content, and would fill the screen. */
function fold() {
  for (const details of all(".folds")) details.toggleAttribute("open", !narrow.matches);
}

search.addEventListener("input", () => {
  clearTimeout(typing);
  // Punctuation alone costs a scan of every message, so it waits for Enter.
  typing = /^[\p{P}\p{S}\s]+$/u.test(search.value) ? 0 : setTimeout(searchNow, TYPING_PAUSE);
});

search.form?.addEventListener("submit", (event) => {
  event.preventDefault();
  searchNow();
});

// Going back over a redraw changes only the address.
addEventListener("popstate", () => {
  if (location.pathname + location.search !== wanted) location.reload();
});

narrow.addEventListener("change", fold);
fold();
