from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

DEFINITION = {
    "name": "coder",
    "prompt": "You help with code.",
    "executor": {
        "harness": "openai-agents",
        "model": MODEL,
        "auth": {"type": "api_key", "api_key": KEY, "base_url": OPENAI_URL},
    },
    "os_env": {"type": "caller_process", "cwd": ".", "sandbox": {"type": "none"}},
}

OMNIGENT = Agent(
    "omnigent",
    Package("pypi", "omnigent", "0.19.1"),
    run="omnigent run ../../coder.yaml -p {prompt}",
    env={
        "OPENAI_BASE_URL": OPENAI_URL,
        "OPENAI_API_KEY": KEY,
        "OMNIGENT_DISABLE_TELEMETRY": "1",
        "OMNIGENT_NO_UPDATE_CHECK": "1",
    },
    files={"coder.yaml": DEFINITION},
    dialogs={"Choose your theme": "Enter"},
)
