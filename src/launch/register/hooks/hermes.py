"""Gives Hermes what deja remembers. `deja install hermes --auto` wrote this file, and replaces it."""

import json
import os
import subprocess
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Protocol

COMMAND = ["DEJA_COMMAND"]
TIMEOUT_SECONDS = 5
# On a chat platform other people can write to the agent, and they must not be told your history.
LOCAL_PLATFORMS = {"cli", "tui", "desktop", "acp"}
SUMMARY_MARK = "[CONTEXT COMPACTION"

Messages = Iterable[Mapping[str, object]]

last_summaries: dict[str, list[str]] = {}


class PluginContext(Protocol):
    def register_hook(self, name: str, callback: Callable[..., object], /) -> None: ...


def folder() -> str:
    try:
        from agent.runtime_cwd import resolve_agent_cwd  # type: ignore[import-not-found]
    except ImportError:
        return os.environ.get("TERMINAL_CWD") or str(Path.cwd())
    return str(Path(resolve_agent_cwd()).absolute())


def call(event: str, session_id: str, **fields: str) -> str | None:
    try:
        request = json.dumps({"hook_event_name": event, "session_id": session_id, "cwd": folder(), **fields})
        done = subprocess.run(
            COMMAND, input=request.encode(), capture_output=True, timeout=TIMEOUT_SECONDS, check=False
        )
        return str(json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"])
    except (OSError, ValueError, LookupError, subprocess.SubprocessError):
        return None


def has_new_summary(session_id: str, messages: Messages) -> bool:
    """Hermes has no hook for a compaction, but leaves a summary among the messages."""
    texts = (str(message.get("content")) for message in messages if message.get("role") != "tool")
    summaries = [text for text in texts if SUMMARY_MARK in text]
    is_new = bool(summaries) and summaries != last_summaries.get(session_id)
    last_summaries[session_id] = summaries
    return is_new


def before_turn(
    session_id: str = "",
    user_message: object = "",
    conversation_history: Messages = (),
    platform: str = "",
    **_: object,
) -> dict[str, str] | None:
    if platform not in LOCAL_PLATFORMS:
        return None
    if has_new_summary(session_id, conversation_history):
        call("PostCompact", session_id)
    text = call("UserPromptSubmit", session_id, prompt=user_message if isinstance(user_message, str) else "")
    return {"context": text} if text else None


def after_turn(session_id: str = "", platform: str = "", **_: object) -> None:
    if platform in LOCAL_PLATFORMS:
        call("Stop", session_id)


def register(context: PluginContext) -> None:
    context.register_hook("pre_llm_call", before_turn)
    context.register_hook("post_llm_call", after_turn)
