#!/usr/bin/env node
// The command `deja` of the npm package. It runs the binary that npm installed for this platform.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

const isWindows = process.platform === "win32";

/** @type {NodeJS.Signals[]} */
const signals = isWindows ? ["SIGINT", "SIGBREAK"] : ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"];

/**
 * @param {string} problem
 * @param {string} hint
 * @returns {never}
 */
function fail(problem, hint) {
  console.error(`error: ${problem}\nhint: ${hint}`);
  process.exit(1);
}

/** @returns {string} */
function findBinary() {
  const require = createRequire(import.meta.url);
  const platform = `${isWindows ? "windows" : process.platform}-${process.arch}`;
  const name = `deja-history-${platform}`;
  if (!(name in require("./package.json").optionalDependencies)) {
    fail(`deja-history has no build for ${platform}`, "build deja from its source");
  }
  try {
    return require.resolve(`${name}/${isWindows ? "deja.exe" : "deja"}`);
  } catch {
    fail(`${name}, which holds the binary, is not installed`, "install deja-history again, without --omit=optional");
  }
}

/**
 * Runs deja on this terminal, passes signals on to it, and ends the way that it ends.
 * @param {string} binary
 * @param {string[]} args
 */
function runAsChild(binary, args) {
  // Listening comes first: a signal in between would end this process and leave deja running.
  for (const signal of signals) {
    // A Windows console signals deja itself, and `kill` there would end it without warning.
    process.on(signal, () => isWindows || child.kill(signal));
  }
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`, "install deja-history again"));
  child.on("exit", (code, signal) => {
    if (signal === null) process.exit(code);
    // What a shell would report, in case Node.js ignores the signal.
    process.exitCode = 128 + constants.signals[signal];
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  });
}

const binary = findBinary();
const args = process.argv.slice(2);
// From Node.js 22.15, deja can take over this process, so that no launcher stays in memory.
if (process.execve && !isWindows) process.execve(binary, [binary, ...args], process.env);
runAsChild(binary, args);
