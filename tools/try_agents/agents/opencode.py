"""OpenCode and its forks."""

import json

from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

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


def like_opencode(name: str, package: Package, variable_prefix: str) -> Agent:
    variables = {"CONFIG_CONTENT": json.dumps(CONFIG), "DISABLE_MODELS_FETCH": "1", "DISABLE_DEFAULT_PLUGINS": "1"}
    return Agent(
        name,
        package,
        run=f"{name} run {{prompt}}",
        run_refusing=f"{name} run {{prompt}}",
        delete=f"{name} session delete {{id}}",
        env={f"{variable_prefix}_{key}": value for key, value in variables.items()},
        tool_arguments={"subagent_type": "general"},
        compact="/compact",
    )


OPENCODE = like_opencode("opencode", Package("npm", "opencode-ai", "1.19.5"), "OPENCODE")
KILO = like_opencode("kilo", Package("npm", "@kilocode/cli-linux-x64", "7.7.9", program="bin/kilo"), "KILO")
