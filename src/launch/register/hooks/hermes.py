"""Gives Hermes what deja remembers. `deja install hermes --auto` wrote this file, and replaces it."""

import json
import os
import subprocess

COMMAND = DEJA_COMMAND
TIMEOUT_SECONDS = 5
# On a chat platform other people can write to the agent, and they must not be told your history.
LOCAL_PLATFORMS = {"cli", "tui", "desktop", "acp"}
SUMMARY_MARK = "[CONTEXT COMPACTION"

last_summaries = {}


def folder():
    try:
        from agent.runtime_cwd import resolve_agent_cwd
    except ImportError:
        return os.environ.get("TERMINAL_CWD") or os.getcwd()
    return os.path.abspath(resolve_agent_cwd())


def call(event, session_id, **fields):
    try:
        request = json.dumps({"hook_event_name": event, "session_id": session_id, "cwd": folder(), **fields})
        done = subprocess.run(COMMAND, input=request.encode(), capture_output=True, timeout=TIMEOUT_SECONDS)
        return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
    except (OSError, ValueError, LookupError, subprocess.SubprocessError):
        return None


def has_new_summary(session_id, messages):
    """Hermes has no hook for a compaction, but leaves a summary among the messages."""
    texts = (str(message.get("content")) for message in messages if message.get("role") != "tool")
    summaries = [text for text in texts if SUMMARY_MARK in text]
    is_new = summaries and summaries != last_summaries.get(session_id)
    last_summaries[session_id] = summaries
    return is_new


def before_turn(session_id="", user_message="", conversation_history=(), platform="", **_):
    if platform not in LOCAL_PLATFORMS:
        return None
    if has_new_summary(session_id, conversation_history):
        call("PostCompact", session_id)
    text = call("UserPromptSubmit", session_id, prompt=user_message if isinstance(user_message, str) else "")
    return {"context": text} if text else None


def after_turn(session_id="", platform="", **_):
    if platform in LOCAL_PLATFORMS:
        call("Stop", session_id)


def register(context):
    context.register_hook("pre_llm_call", before_turn)
    context.register_hook("post_llm_call", after_turn)
