from ..install import Package
from .entry import OPENAI_URL, Agent, HookSetup

CONFIG = f"""
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.mock = {{ name = "Mock", base_url = "{OPENAI_URL}" }}
projects."{{project}}".trust_level = "trusted"
"""

CODEX = Agent(
    "codex",
    Package("npm", "@openai/codex", "0.177.3"),
    run="codex exec --sandbox danger-full-access {prompt}",
    run_refusing="codex exec --sandbox read-only {prompt}",
    delete="codex delete --force {id}",
    files={".codex/config.toml": CONFIG},
    tool_arguments={"fork_turns": "none"},
    dialogs={"esc close": "Escape", "Trust all and continue": "Down Enter"},
    slash_command="/status",
    compact="/compact",
    marks_open_sessions=True,
    hooks=HookSetup((".codex/hooks.json",), approve="codex"),
    revives="claude",
)
