from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

CUSTOM_MODEL = {"id": MODEL, "url": f"{OPENAI_URL}/chat/completions", "apiKey": KEY, "supportsToolCall": True}

CODEBUDDY = Agent(
    "codebuddy",
    Package("npm", "@tencent-ai/agent-sdk", "0.3.201", program="cli/bin/codebuddy"),
    run="codebuddy -y -p {prompt}",
    run_refusing="codebuddy -p {prompt}",
    env={"CODEBUDDY_API_KEY": KEY, "DISABLE_TELEMETRY": "1", "DISABLE_AUTOUPDATER": "1"},
    files={".codebuddy/models.json": {"models": [CUSTOM_MODEL]}, ".codebuddy/settings.json": {"model": MODEL}},
    tool_arguments={"subagent_type": "general-purpose"},
    resume_arguments="-p {prompt}",
    cannot=dict.fromkeys(("live", "slash command", "compaction"), "the SDK's build has no screen of its own"),
)
