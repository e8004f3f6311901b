"""Gemini CLI and its forks."""

from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, URL, Agent, HookSetup

QUIET = {
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    # On a busy machine, the interactive shell can lose a short command's output.
    "tools": {"shell": {"enableInteractiveShell": False}},
}

GEMINI = Agent(
    "gemini",
    Package("npm", "@google/gemini-cli", "0.72.0"),
    run="gemini --yolo -p {prompt}",
    delete="gemini --delete-session {id}",
    env={
        "GOOGLE_GEMINI_BASE_URL": URL,
        "GEMINI_API_KEY": KEY,
        "GEMINI_MODEL": "gemini-2.5-pro",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    },
    files={".gemini/settings.json": QUIET | {"security": {"auth": {"selectedType": "gemini-api-key"}}}},
    tool_arguments={"agent_name": "generalist"},
    slash_command="/about",
    compact="/compress",
    hooks=HookSetup((".gemini/extensions/deja-memory",)),
)

QWEN = Agent(
    "qwen",
    Package("npm", "@qwen-code/qwen-code", "0.24.4"),
    run="qwen --yolo -p {prompt}",
    env={"OPENAI_BASE_URL": OPENAI_URL, "OPENAI_API_KEY": KEY, "OPENAI_MODEL": MODEL},
    files={".qwen/settings.json": QUIET | {"security": {"auth": {"selectedType": "openai"}}}},
    tool_arguments={"subagent_type": "general-purpose"},
    slash_command="/about",
    compact="/compress",
)
