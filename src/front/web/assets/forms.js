// @ts-check
// Copying, importing, and what the forms do before they are sent.

import { addressOf, one, parse, queryOf } from "./dom.js";
import { usesKeys } from "./keys.js";
import { fetchPage } from "./redraw.js";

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

/** @param {HTMLElement} summary */
function focusField(summary) {
  const field = summary.parentElement?.querySelector("input, textarea");
  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return;
  field.focus();
  // A title is typed over, but tags and notes are added to.
  field.setSelectionRange(field.name === "title" ? 0 : field.value.length, field.value.length);
}

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.method !== "post" || event.submitter?.hasAttribute("formmethod")) return;
  // A second click would keep a note twice.
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
  one("#erasing")?.removeAttribute("hidden");
});

// Back may bring a page as it was left, in the middle of sending.
addEventListener("pageshow", ({ persisted }) => persisted && one("[aria-busy]") && location.reload());

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.id === "copy") copyCommand(target);
  if (target.matches(":is(.actions, .note-actions) summary")) setTimeout(() => focusField(target));
});

document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  if (target.id === "import") importFile(target);
  if (target.name === "ticked" && target.form) recount(target.form);
  if (!target.form?.matches(".dated")) return;
  // Keys pass through half-typed dates on their way, so they wait for Apply.
  if (usesKeys) target.form.classList.add("changed");
  else location.assign(addressOf(target.form));
});
