// Gives OpenCode what deja remembers. `deja install opencode --auto` wrote this file, and replaces it.

import { execFile } from "node:child_process";

/** @typedef {{ id: string, type: string, text?: string, synthetic?: boolean, sessionID: string, messageID: string }} Part */
/** @typedef {{ type: string, properties: { sessionID: string, info: { id: string, parentID?: string } } }} BusEvent */

const [PROGRAM, ...ARGUMENTS] = ["DEJA_COMMAND"];
const TIMEOUT_MS = 5000;
/** @type {Record<string, string>} */
const EVENTS = { "session.idle": "Stop", "session.compacted": "PostCompact" };

/** @type {(request: object) => Promise<string | undefined>} */
function call(request) {
  const output = new Promise((resolve) => {
    const deja = execFile(PROGRAM, ARGUMENTS, { timeout: TIMEOUT_MS }, (_, stdout) => resolve(stdout));
    deja.stdin?.on("error", () => {}).end(JSON.stringify(request));
  });
  return output.then((json) => JSON.parse(json).hookSpecificOutput.additionalContext).catch(() => undefined);
}

/** @param {{ directory: string }} project */
export const DejaMemory = async ({ directory }) => {
  const subagents = new Set();
  /** @type {(event: string, session: string, prompt?: string) => Promise<string | undefined>} */
  const ask = async (event, session, prompt) =>
    subagents.has(session) ? undefined : call({ hook_event_name: event, session_id: session, cwd: directory, prompt });

  return {
    /** @type {(input: { sessionID: string }, output: { message: { id: string }, parts: Part[] }) => Promise<void>} */
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const text = await ask("UserPromptSubmit", sessionID, typed.map((part) => part.text).join("\n"));
      const last = parts.at(-1);
      if (text && last) {
        // Parts are ordered by their ids. A synthetic one goes to the model, and is not shown as typed.
        parts.push({ id: `${last.id}deja`, sessionID, messageID: message.id, type: "text", synthetic: true, text });
      }
    },
    /** @param {{ event: BusEvent }} input */
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id);
      if (type in EVENTS) await ask(EVENTS[type], properties.sessionID);
    },
  };
};
