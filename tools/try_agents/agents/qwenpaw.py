from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

PROVIDER = {
    "id": "mock",
    "name": "Mock",
    "base_url": OPENAI_URL,
    "api_key": KEY,
    "chat_model": "OpenAIChatModel",
    "is_custom": True,
    "extra_models": [{"id": MODEL, "name": MODEL}],
}

QWENPAW = Agent(
    "qwenpaw",
    Package("pypi", "qwenpaw", "2.2.2.post1"),
    # `qwenpaw task` saves no session.
    run="qwenpaw tui",
    ready="session:[0-9a-f]",
    files={
        ".qwenpaw.secret/providers/custom/mock.json": PROVIDER,
        ".qwenpaw.secret/providers/active_model.json": {"provider_id": "mock", "model": MODEL},
    },
    cannot={
        "folder": "its sessions record none",
        "resume": "deja knows no command that reopens its sessions",
        "subagent": "the call fails when it runs in the terminal",
    },
)
