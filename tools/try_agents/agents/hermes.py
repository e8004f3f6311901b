from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent, HookSetup

PROVIDER = {"provider": "custom", "default": MODEL, "base_url": OPENAI_URL, "api_key": KEY, "context_length": 200_000}

HERMES = Agent(
    "hermes",
    Package("pypi", "hermes-agent", "0.19.0", extras="[mcp]"),
    run="hermes chat --yolo -q {prompt}",
    delete="hermes sessions delete --yes {id}",
    files={
        ".hermes/config.yaml": {
            "model": PROVIDER,
            "agent": {"verify_on_stop": False},
            "max_concurrent_sessions": 5,
            "compression": {"protect_first_n": 1, "protect_last_n": 1},
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        }
    },
    ready="\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT}",
    slash_command="/usage",
    compact="/compress",
    marks_open_sessions=True,
    hooks=HookSetup((".hermes/plugins/deja-memory",)),
)
