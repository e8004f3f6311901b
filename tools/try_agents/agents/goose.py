from ..install import Package
from .entry import KEY, MODEL, URL, Agent

GOOSE = Agent(
    "goose",
    Package("npm", "@aaif/goose-binary-linux-x64", "1.34.0", program="bin/goose"),
    run="goose run --with-builtin developer --text {prompt}",
    env={
        "GOOSE_DISABLE_KEYRING": "1",
        "GOOSE_TELEMETRY_ENABLED": "false",
        "OPENAI_HOST": URL,
        "OPENAI_API_KEY": KEY,
    },
    files={".config/goose/config.yaml": {"GOOSE_PROVIDER": "openai", "GOOSE_MODEL": MODEL}},
    ready="goose is ready",
    slash_command="/help",
    compact="/compact",
)
