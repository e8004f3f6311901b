// @ts-check
// Adds search as you type, keys, live updates, copying and importing. Everything else works without it.

import { one } from "./dom.js";
import "./forms.js";
import "./keys.js";
import "./live.js";

// Both scroll by themselves, and should start at what is current.
for (const current of [one("#prompts .near"), one(".calendar [aria-current=true]")]) {
  const box = current?.closest("#prompts, .calendar");
  if (current && box) box.scrollTo(current.offsetLeft - box.clientWidth / 2, current.offsetTop - box.clientHeight / 3);
}
