from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

CONFIG = f"""
default_model = "mock"
telemetry.cli_metrics = "off"

[[providers]]
name = "mock"
kind = "openai"
base_url = "{OPENAI_URL}"
model = "{MODEL}"
api_key_env = "MOCK_API_KEY"
context_window = 200000
"""

REASONIX = Agent(
    "reasonix",
    Package("npm", "reasonix", "1.38.11"),
    run="reasonix run --permission-mode danger-full-access {prompt}",
    run_refusing="reasonix run --permission-mode read-only {prompt}",
    files={".reasonix/config.toml": CONFIG, ".reasonix/.env": f"MOCK_API_KEY={KEY}\n"},
    compact="/compact",
    cannot={"tokens": "its statistics name no session"},
)
