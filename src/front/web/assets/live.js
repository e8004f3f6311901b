// @ts-check
// Keeps the page current: a transcript grows by itself, and a list offers what is new.

import { all, one } from "./dom.js";
import { fetchPage, redraw, wanted } from "./redraw.js";

const POLL_INTERVAL = 1500;
/** For a transcript, and while the first index is made. */
const SHORT_POLL_INTERVAL = 600;
/** In pixels. A reader who is this close to the last message is following it. */
const NEAR_END = 120;

/** The page as deja last sent it. Only what differs from this is replaced, so what the reader has unfolded stays. */
let served = /** @type {Document} */ (document.cloneNode(true));

async function poll() {
  const [page, transcript] = [one("#page"), one("#transcript")];
  if (page && !document.hidden && (page.dataset.edition || one("[data-session]"))) {
    const status = await fetch(transcript ? `/status?session=${transcript.dataset.session}` : "/status")
      .then((response) => response.json())
      .catch(() => null);
    one("#offline")?.toggleAttribute("hidden", status !== null);
    // The answer is of no use if a search has replaced the page meanwhile.
    if (status && page.isConnected) {
      labelLive(status.live);
      const isStale = page.dataset.edition && page.dataset.edition !== status.edition;
      if (isStale) await (transcript ? follow(page, transcript) : offerNews());
    }
  }
  setTimeout(poll, one("#progress, #transcript") ? SHORT_POLL_INTERVAL : POLL_INTERVAL);
}

/** @param {number[]} live */
function labelLive(live) {
  for (const row of all("a[data-session]")) {
    const label = row.querySelector(".live");
    if (!live.includes(Number(row.dataset.session))) label?.remove();
    else if (!label) {
      const fresh = Object.assign(document.createElement("span"), { className: "label live", textContent: "Live" });
      row.querySelector("strong")?.after(fresh);
    }
  }
}

/** Rows never move under the reader unasked. */
async function offerNews() {
  if (one("#progress, main > .notice")) await redraw(wanted);
  else one("#news")?.removeAttribute("hidden");
}

/** @param {HTMLElement} transcript */
function isAtEnd(transcript) {
  return !one("[rel=next]") && transcript.getBoundingClientRect().bottom < innerHeight + NEAR_END;
}

/**
 * @param {HTMLElement} page
 * @param {HTMLElement} transcript
 */
async function follow(page, transcript) {
  if (wanted !== location.pathname + location.search) return;
  const fresh = await fetchPage(transcript.dataset.later ?? wanted);
  if (!fresh || !page.isConnected) return;
  const items = fresh.getElementById("transcript")?.children;
  // It has been forgotten or excluded, and the page will say so.
  if (!items) return location.reload();

  const wasAtEnd = isAtEnd(transcript);
  const hasGrown = items.length > transcript.children.length || hasChanged(fresh, "paging");
  for (const { id } of fresh.querySelectorAll("[data-part]")) update(fresh, id);
  for (const item of [...transcript.children]) if (!fresh.getElementById(item.id)) item.remove();
  /** @type {Element | null} */
  let previous = null;
  for (const item of items) {
    update(fresh, item.id);
    const shown = document.getElementById(item.id) ?? document.importNode(item, true);
    // A result goes under its call, which need not be the last message.
    const place = /** @type {Element | null} */ (previous ? previous.nextElementSibling : transcript.firstElementChild);
    if (shown !== place) transcript.insertBefore(shown, place);
    previous = shown;
  }
  // The page may have grown past its usual length, and a change must lead back to all of it.
  for (const form of all(".actions form")) {
    form.setAttribute("action", `${form.getAttribute("action")?.split("?")[0]}?${transcript.dataset.later?.split("?")[1]}`);
  }
  served = fresh;
  page.dataset.edition = fresh.getElementById("page")?.dataset.edition;
  document.title = fresh.title;

  if (wasAtEnd && one("[rel=next]")) one("#to-end")?.click();
  else if (wasAtEnd) one("#end")?.scrollIntoView({ block: "nearest" });
  else if (hasGrown) one("#news")?.removeAttribute("hidden");
}

/**
 * @param {Document} fresh
 * @param {string} id
 */
function hasChanged(fresh, id) {
  return !fresh.getElementById(id)?.isEqualNode(served.getElementById(id));
}

/**
 * @param {Document} fresh
 * @param {string} id
 */
function update(fresh, id) {
  const [shown, part] = [document.getElementById(id), fresh.getElementById(id)];
  if (!shown || !part || !hasChanged(fresh, id)) return;
  const controls = () => /** @type {HTMLElement[]} */ ([...shown.querySelectorAll("a, button, summary, .turn")]);
  const focused = controls().indexOf(/** @type {HTMLElement} */ (document.activeElement));
  shown.replaceChildren(...document.importNode(part, true).childNodes);
  controls()[focused]?.focus({ preventScroll: true });
}

document.addEventListener("click", ({ target }) => {
  if (target !== one("#news")) return;
  if (one("#transcript")) return one("#to-end")?.click();
  // What is new is on the first page.
  const address = new URL(wanted, location.href);
  if (address.searchParams.has("order")) for (const key of ["order", "page"]) address.searchParams.delete(key);
  redraw(address.pathname + address.search);
});

addEventListener("scroll", () => {
  const transcript = one("#transcript");
  if (transcript && isAtEnd(transcript)) one("#news")?.setAttribute("hidden", "");
});

setTimeout(poll, SHORT_POLL_INTERVAL);
