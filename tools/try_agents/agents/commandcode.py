from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, URL, Agent

PROVIDER = {"baseURL": OPENAI_URL, "apiKey": False, "models": {MODEL: {}}}

COMMANDCODE = Agent(
    "commandcode",
    Package("npm", "command-code", "1.64.0", dependencies_before="2026-09-24"),
    run="cmd --yolo -p {prompt}",
    run_refusing="cmd -p {prompt}",
    env={"CMD_LOCAL_ONLY": "1", "COMMANDCODE_SKIP_UPDATES": "1"},
    files={
        ".commandcode/providers.json": {"provider": {"mock": PROVIDER}},
        ".commandcode/config.json": {"model": f"mock/{MODEL}", "tasteLearning": False},
    },
    dialogs={"(?i)do you trust": "Enter"},
    compact="/compact",
)
