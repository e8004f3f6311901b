from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

PROVIDER = {
    "type": "openai-compat",
    "base_url": OPENAI_URL,
    "api_key": KEY,
    "models": [{"id": MODEL, "name": MODEL, "context_window": 200_000, "default_max_tokens": 8000}],
}
OPTIONS = {"disable_metrics": True, "disable_provider_auto_update": True, "disable_default_providers": True}

CRUSH = Agent(
    "crush",
    Package("conda-forge", "crush", "0.46.1"),
    run="crush run {prompt}",
    files={".config/crush/crush.json": {"providers": {"mock": PROVIDER}, "options": OPTIONS}},
    cannot={
        "resume": "this version has no command that reopens a session",
        "tokens": "its store counts only the last request's",
    },
)
