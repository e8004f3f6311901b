from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

CONFIG = f"""
active_model = "mock"
enable_telemetry = false
enable_update_checks = false
enable_auto_update = false
providers = [{{ name = "mock", api_base = "{OPENAI_URL}", api_key_env_var = "MOCK_API_KEY" }}]
models = [{{ name = "{MODEL}", provider = "mock", alias = "mock" }}]
"""

VIBE = Agent(
    "vibe",
    Package("pypi", "mistral-vibe", "3.0.2"),
    run="vibe --agent auto-approve -p {prompt}",
    env={"MOCK_API_KEY": KEY},
    files={".vibe/config.toml": CONFIG},
    tool_arguments={"agent": "explore"},
    slash_command="/status",
    compact="/compact",
)
