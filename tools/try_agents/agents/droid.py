from ..install import Package
from .entry import KEY, MODEL, OPENAI_URL, Agent

CUSTOM_MODEL = {
    "id": "custom:mock",
    "model": MODEL,
    "baseUrl": OPENAI_URL,
    "apiKey": KEY,
    "provider": "generic-chat-completion-api",
}

DROID = Agent(
    "droid",
    Package("npm", "@factory/cli-linux-x64", "0.225.2", program="bin/droid"),
    run="droid exec --model custom:mock --auto high {prompt}",
    env={"FACTORY_DROID_AUTO_UPDATE_ENABLED": "false"},
    files={".factory/settings.json": {"customModels": [CUSTOM_MODEL], "cloudSessionSync": False}},
    tool_arguments={"subagent_type": "worker"},
    cannot={
        "resume": "its screen asks for a Factory account",
        "subagent": "it cannot reach its daemon",
        "refused edit": "without the permission, it offers the model no tool that writes",
    },
)
