from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

PROVIDER = {"name": "mock", "baseUrl": OPENAI_URL, "apiKey": KEY, "models": [MODEL]}
PREFERENCES = {"trustedDirectories": ["{project}"], "nanocoder": {"sessions": {"saveInterval": 1000}}}

NANOCODER = Agent(
    "nanocoder",
    Package("npm", "@nanocollective/nanocoder", "1.30.0"),
    # `nanocoder run` saves no session.
    run="nanocoder --mode yolo",
    ready="/ commands",
    files={
        ".config/nanocoder/agents.config.json": {"nanocoder": {"providers": [PROVIDER]}},
        ".config/nanocoder/agents/explore.md": "---\nname: explore\ndescription: Reads code\n---\nRead the code.\n",
        ".config/nanocoder/nanocoder-preferences.json": PREFERENCES,
    },
    tool_arguments={"subagent_type": "explore"},
    # The first Enter only closes the list of completions.
    dialogs={"/compact": "Enter"},
    cannot={"subagent": "it stores no session for one", "tokens": "it stores no counts"},
    compact="/compact",
)
