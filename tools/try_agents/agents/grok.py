from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

CONFIG = f"""
cli.auto_update = false
features.telemetry = false
models.default = "mock"
model.mock = {{ model = "{MODEL}", base_url = "{OPENAI_URL}", api_key = "{KEY}", context_window = 200000 }}
"""

GROK = Agent(
    "grok",
    Package("npm", "@xai-official/grok", "1.0.41"),
    run="grok --always-approve -p {prompt}",
    run_refusing="grok --deny Edit -p {prompt}",
    delete="grok sessions delete {id}",
    env={"XAI_API_KEY": KEY},
    files={".grok/config.toml": CONFIG},
    tool_arguments={"subagent_type": "general-purpose", "background": False},
    compact="/compact",
)
