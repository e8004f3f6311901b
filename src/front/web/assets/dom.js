// @ts-check
// Short names for looking things up in the page.

/** @param {string} selector */
export const one = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector));

/** @param {string} selector */
export const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/** @param {Response} response */
export const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

/** @param {HTMLFormElement} form */
export function queryOf(form) {
  const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
  return new URLSearchParams(fields.filter(([, value]) => value)).toString();
}

/** @param {HTMLFormElement} form */
export function addressOf(form) {
  const query = queryOf(form);
  return form.getAttribute("action") + (query && `?${query}`);
}
