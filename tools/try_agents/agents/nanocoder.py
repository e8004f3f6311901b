from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

PROVIDER = {"name": "mock", "baseUrl": OPENAI_URL, "apiKey": KEY, "models": [MODEL]}

NANOCODER = Agent(
    "nanocoder",
    Package("npm", "@nanocollective/nanocoder", "1.30.0"),
    run="nanocoder --trust-directory --mode yolo run {prompt}",
    files={
        ".config/nanocoder/agents.config.json": {"nanocoder": {"providers": [PROVIDER]}},
        ".config/nanocoder/nanocoder-preferences.json": {"trustedDirectories": ["{project}"]},
    },
    tool_arguments={"subagent_type": "explore"},
    compact="/compact",
)
