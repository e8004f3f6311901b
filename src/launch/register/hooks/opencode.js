// Gives OpenCode what deja remembers. `deja install opencode --auto` wrote this file, and replaces it.

import { execFile } from "node:child_process";

const [PROGRAM, ...ARGUMENTS] = DEJA_COMMAND;
const TIMEOUT_MS = 5000;
const EVENTS = { "session.idle": "Stop", "session.compacted": "PostCompact" };

function call(request) {
  const output = new Promise((resolve) => {
    const deja = execFile(PROGRAM, ARGUMENTS, { timeout: TIMEOUT_MS }, (_, stdout) => resolve(stdout));
    deja.stdin.on("error", () => {}).end(JSON.stringify(request));
  });
  return output.then((json) => JSON.parse(json).hookSpecificOutput.additionalContext).catch(() => undefined);
}

export const DejaMemory = async ({ directory }) => {
  const subagents = new Set();
  const ask = async (event, session, prompt) =>
    subagents.has(session) ? undefined : call({ hook_event_name: event, session_id: session, cwd: directory, prompt });

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const text = await ask("UserPromptSubmit", sessionID, typed.map((part) => part.text).join("\n"));
      if (text && parts.length > 0) {
        // Parts are ordered by their ids. A synthetic one goes to the model, and is not shown as typed.
        const id = `${parts.at(-1).id}deja`;
        parts.push({ id, sessionID, messageID: message.id, type: "text", synthetic: true, text });
      }
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id);
      if (type in EVENTS) await ask(EVENTS[type], properties.sessionID);
    },
  };
};
