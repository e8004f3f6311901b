import json

from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent, HookSetup

PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": OPENAI_URL, "apiKey": KEY},
    "models": {MODEL: {"limit": {"context": 200_000, "output": 8000}}},
}
CONFIG = {
    "model": f"mock/{MODEL}",
    "provider": {"mock": PROVIDER},
    "enabled_providers": ["mock"],
    "autoupdate": False,
    "permission": {"bash": "allow", "edit": {"*": "allow", "*locked.py": "ask"}},
}

OPENCODE = Agent(
    "opencode",
    Package("npm", "opencode-ai", "1.19.5"),
    run="opencode run {prompt}",
    run_refusing="opencode run {prompt}",
    delete="opencode session delete {id}",
    env={
        "OPENCODE_CONFIG_CONTENT": json.dumps(CONFIG),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        # Once it has a plugin, it waits at each start for a package from npm, and retries for a minute.
        "npm_config_offline": "true",
    },
    tool_arguments={"subagent_type": "general"},
    compact="/compact",
    hooks=HookSetup((".config/opencode/plugins/deja-memory.js",)),
)
