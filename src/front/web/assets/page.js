// @ts-check
// Adds search as you type, keys, copying and importing. Everything else works without it.

const TYPING_PAUSE = 80;
const POLL_INTERVAL = 5000;
const POLL_INTERVAL_WHILE_READING = 1000;

/** @param {string} selector */
const one = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector));
/** @param {string} selector */
const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
/** @param {Response} response */
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

const search = /** @type {HTMLInputElement} */ (one("#search"));
const narrow = matchMedia("(width < 58rem)");
let drawing = new AbortController();
let typing = 0;
let usesKeys = false;
/** The address that is shown, or about to be. */
let wanted = location.href;

/**
 * Gives nothing if deja does not answer, or if a later call has begun.
 * @param {string} address
 */
async function fetchPage(address) {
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
 * Shows another address in place, so that the search box keeps its caret. A later call wins.
 * @param {string} address
 */
async function redraw(address) {
  wanted = address;
  const fresh = await fetchPage(address);
  if (!fresh) return;
  for (const id of ["menu", "page"]) {
    one(`#${id}`)?.replaceWith(fresh.getElementById(id) ?? "");
  }
  foldFilters();
  document.title = fresh.title;
  // The keys of one search are one step, and Back leads to the list that was there before it.
  const [from, to] = [new URL(location.href), new URL(address, location.href)];
  const beginsSearch = to.searchParams.has("q") && !from.searchParams.has("q");
  history[to.pathname === from.pathname && !beginsSearch ? "replaceState" : "pushState"](null, "", address);
}

/** On a narrow screen they stand above the list, and would fill the screen. */
function foldFilters() {
  one(".filters details")?.toggleAttribute("open", !narrow.matches);
}

/** @param {HTMLFormElement} form */
function queryOf(form) {
  const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
  return new URLSearchParams(fields.filter(([, value]) => value)).toString();
}

/** @param {HTMLFormElement} form */
function addressOf(form) {
  const query = queryOf(form);
  return form.getAttribute("action") + (query && `?${query}`);
}

/** Asks whether the archive has changed. Rows never move under the reader unasked. */
async function poll() {
  const shown = one("#page")?.dataset.edition;
  if (shown && !document.hidden) {
    const status = await fetch("/status")
      .then((response) => response.json())
      .catch(() => null);
    one("#offline")?.toggleAttribute("hidden", status !== null);
    if (status && status.edition !== shown && shown === one("#page")?.dataset.edition) {
      const isUndisturbed = one("#progress") || !one(".rows");
      if (isUndisturbed) await redraw(wanted);
      else one("#news")?.removeAttribute("hidden");
    }
  }
  setTimeout(poll, one("#progress") ? POLL_INTERVAL_WHILE_READING : POLL_INTERVAL);
}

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
  j: () => move(".rows a, .turn:is(.user, .assistant, .target)", 1),
  k: () => move(".rows a, .turn:is(.user, .assistant, .target)", -1),
  n: () => move(".turn:has(mark)", 1),
  N: () => move(".turn:has(mark)", -1),
};

/** @param {KeyboardEvent} event */
function actionOf({ key, target }) {
  if (!(target instanceof HTMLElement)) return;
  const isAmongRows = target === search || target.matches(".rows a");
  if (key === "Escape") return () => target.blur();
  if (key === "ArrowDown" && isAmongRows) return () => move("#search, .rows a", 1);
  if (key === "ArrowUp" && isAmongRows) return () => move("#search, .rows a", -1);
  if (target.matches("input:not([type=checkbox])")) return;
  const control = one(`[data-key="${CSS.escape(key)}"]`);
  if (!control) return KEYS[key];
  return () => {
    control.focus();
    control.click();
  };
}

/** @param {HTMLElement} button */
async function copyCommand(button) {
  const [command, label] = [one("#command"), "Copy command"];
  try {
    await navigator.clipboard.writeText(command?.textContent ?? "");
    button.textContent = "Copied";
    setTimeout(() => button.replaceChildren(label), 2000);
  } catch {
    if (command) getSelection()?.selectAllChildren(command);
  }
}

/** @param {HTMLInputElement} input */
async function importFile(input) {
  const [file, report] = [input.files?.[0], one("#imported")];
  if (!file || !report) return;
  report.textContent = `Importing ${file.name}…`;
  input.disabled = true;
  try {
    const response = await fetch(`/import?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });
    report.replaceChildren((await parse(response)).querySelector(".notice") ?? "");
    report.className = response.ok ? "done" : "caution";
  } catch {
    report.textContent = `${file.name} could not be sent.`;
  }
  input.disabled = false;
  input.value = "";
}

/**
 * Says anew what a forget would erase, after a box has changed.
 * @param {HTMLFormElement} form
 */
async function recount(form) {
  const fresh = await fetchPage(`/forget?${queryOf(form)}`);
  if (fresh) one("#consequences")?.replaceChildren(...(fresh.getElementById("consequences")?.childNodes ?? []));
}

document.addEventListener("submit", ({ target, submitter }) => {
  if (target === one("#forgetting") && !submitter?.hasAttribute("formmethod")) {
    one("#erasing")?.removeAttribute("hidden");
  }
});

search.addEventListener("input", () => {
  clearTimeout(typing);
  // Punctuation alone costs a scan of every message, so it waits for Enter.
  const { form, value } = search;
  if (form && !/^[\p{P}\p{S}\s]+$/u.test(value)) {
    typing = setTimeout(() => redraw(addressOf(form)).then(() => scrollTo(0, 0)), TYPING_PAUSE);
  }
});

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
  if (!(target instanceof HTMLElement)) return;
  if (target.id === "copy") copyCommand(target);
  if (target.id === "news") redraw(wanted);
  if (target.matches(".actions summary")) {
    const input = target.parentElement?.querySelector("input");
    // A title is typed over, but tags are added to.
    const start = input?.name === "tags" ? input.value.length : 0;
    setTimeout(() => {
      input?.focus();
      input?.setSelectionRange(start, input.value.length);
    });
  }
});

document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  if (target.id === "import") importFile(target);
  if (target.name === "ticked" && target.form) recount(target.form);
  if (!target.form?.closest(".filters")) return;
  // Keys pass through half-typed dates on their way, so they wait for Apply.
  if (usesKeys) target.form.classList.add("changed");
  else location.assign(addressOf(target.form));
});

// Going back over a redraw changes only the address.
addEventListener("popstate", () => location.hash || location.reload());

narrow.addEventListener("change", foldFilters);
foldFilters();
(one(".target mark") ?? one(".target"))?.scrollIntoView({ block: "center" });
setTimeout(poll, POLL_INTERVAL_WHILE_READING);
