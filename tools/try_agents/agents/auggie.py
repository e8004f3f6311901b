import json

from ..install import Package
from .entry import KEY, URL, Agent

AUGGIE = Agent(
    "auggie",
    Package("npm", "@augmentcode/auggie", "0.36.0"),
    run="auggie --print {prompt}",
    env={
        "AUGMENT_SESSION_AUTH": json.dumps({"accessToken": KEY, "tenantURL": f"{URL}/", "scopes": ["email"]}),
        "AUGMENT_DISABLE_AUTO_UPDATE": "1",
    },
    resume_arguments="--print {prompt}",
    cannot=dict.fromkeys(("live", "slash command", "compaction"), "its entry resumes without a terminal"),
)
