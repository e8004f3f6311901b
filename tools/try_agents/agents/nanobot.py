from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

NANOBOT = Agent(
    "nanobot",
    Package("pypi", "nanobot-ai", "0.3.5"),
    run="nanobot agent --message {prompt}",
    files={
        ".nanobot/config.json": {
            "agents": {"defaults": {"provider": "custom", "model": MODEL, "workspace": "{project}"}},
            "providers": {"custom": {"apiBase": OPENAI_URL, "apiKey": KEY}},
        }
    },
    cannot={
        "resume": "deja knows no command that reopens its sessions",
        "tokens": "its store counts only the last turn's",
    },
)
