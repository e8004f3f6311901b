from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

PROVIDER = {"baseUrl": OPENAI_URL, "api": "openai-completions", "apiKey": KEY, "models": [{"id": MODEL}]}
SETTINGS = {"defaultProvider": "mock", "defaultModel": MODEL, "compaction": {"keepRecentTokens": 1}}

PI = Agent(
    "pi",
    Package("npm", "@earendil-works/pi-coding-agent", "1.10.0"),
    run="pi -p {prompt}",
    env={"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
    files={".pi/agent/models.json": {"providers": {"mock": PROVIDER}}, ".pi/agent/settings.json": SETTINGS},
    slash_command="/session",
    compact="/compact",
)
