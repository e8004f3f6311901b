"""Takes one agent through one part of the scenario. It runs as the first process of its own namespaces."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from .agents import AGENTS
from .agents.entry import Agent
from .export import Export
from .home import Home
from .hooks import Hooks
from .model.script import Script
from .model.server import serve
from .reading import Reading
from .report import Report

PARTS: dict[str, type[Reading | Hooks | Export]] = {"reading": Reading, "hooks": Hooks, "export": Export}


def parts_of(agent: Agent) -> list[str]:
    applies = {"reading": True, "hooks": agent.hooks, "export": agent.revives}
    return [part for part in PARTS if applies[part]]


def main(part: str, agent_id: str, folder: str, search_path: str, deja: str) -> None:
    agent, steps = AGENTS[agent_id], PARTS[part]
    home = Home(Path(folder), search_path, Path(deja))
    home.set_up(agent)
    script = Script(home.project, agent.tool_arguments)
    home.run("ip", "link", "set", "lo", "up").check_returncode()
    serve(script, Path(folder) / "requests.log")
    report = Report(not_tried={name: reason for name, reason in agent.cannot.items() if name in steps.CHECKS})
    steps(agent, home, script).run(report)
    report.skip_the_rest(steps.CHECKS, "it needs a step that was not taken")
    print(json.dumps(asdict(report)))


if __name__ == "__main__":
    main(*sys.argv[1:])
