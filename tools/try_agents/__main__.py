"""Runs real coding agents against a mock model, and checks how deja reads what they stored."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .agents import AGENTS
from .install import Installer, InstallError
from .report import Report
from .trial import PARTS, parts_of

# The network has only loopback, and every process that an agent leaves behind ends with its trial.
ISOLATE = ("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/try-agents", description=__doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"by default, all of: {', '.join(AGENTS)}")
    parser.add_argument("--latest", action="store_true", help="try the newest versions, not the pinned ones")
    parser.add_argument("--part", choices=PARTS, help="try only this, on the agents that it applies to")
    parser.add_argument("--deja", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--packages", type=Path, required=True, metavar="FOLDER", help="install here, not in target/try-agents"
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep homes and logs in FOLDER/AGENT-VERSION/PART")
    options = parser.parse_args()
    if unknown := [name for name in options.agents if name not in AGENTS]:
        parser.error(f"no entry for {', '.join(unknown)}; --help lists the agents")
    able = [name for name, agent in AGENTS.items() if options.part in (None, *parts_of(agent))]
    if unable := [name for name in options.agents if name not in able]:
        parser.error(f"--part {options.part} does not apply to {', '.join(unable)}")
    options.agents = options.agents or able
    return options


def run_trial(part: str, agent_id: str, search_path: str, deja: Path, folder: Path) -> Report:
    trial = [sys.executable, "-B", "-m", f"{__package__}.trial", part, agent_id, str(folder), search_path, str(deja)]
    done = subprocess.run(
        [*ISOLATE, *trial], cwd=Path(__file__).parent.parent, capture_output=True, text=True, check=False
    )
    if done.returncode:
        return Report(failed={part: done.stderr.strip()})
    return Report(**json.loads(done.stdout))


def try_agent(agent_id: str, options: argparse.Namespace) -> Report:
    agent, installer, report = AGENTS[agent_id], Installer(options.packages.resolve()), Report()
    package, parts = agent.package, [part for part in parts_of(agent) if options.part in (None, part)]
    try:
        installed = installer.install(package, latest=options.latest)
        paths = [installed.path]
        if agent.revives and "export" in parts:
            paths.append(installer.install(AGENTS[agent.revives].package, latest=options.latest).path)
    except InstallError as error:
        print(f"{agent_id} ({package.registry} {package.name})")
        return Report(failed={"install": str(error)})
    print(f"{agent_id} ({package.registry} {package.name} {installed.version})", flush=True)
    for part in parts:
        # Outside the repository and the user's home, since agents read settings from the folders above them.
        with tempfile.TemporaryDirectory(prefix="try-") as folder:
            report.add(run_trial(part, agent_id, join_paths(paths), options.deja.resolve(), Path(folder)))
            if options.keep:
                kept = options.keep / f"{agent_id}-{installed.version}" / part
                shutil.rmtree(kept, ignore_errors=True)
                shutil.copytree(folder, kept, symlinks=True, ignore=sockets_and_pipes)
    return report


def join_paths(paths: list[str]) -> str:
    """Each agent's own folder comes before the system's, which may hold another version."""
    columns = zip(*(path.split(":") for path in paths), strict=True)
    return ":".join(dict.fromkeys(folder for column in columns for folder in column))


def sockets_and_pipes(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_socket() or Path(folder, name).is_fifo()]


def main() -> int:
    options = parse_options()
    names, failed = options.agents, []
    for name in names:
        report = try_agent(name, options)
        print(*(f"  {line}" for line in report.lines()), sep="\n", flush=True)
        if report.failed:
            failed.append(name)
    print(f"{len(names) - len(failed)} of {len(names)} agents passed")
    if failed:
        print(f"failed: {', '.join(failed)}")
    return 1 if failed else 0


sys.exit(main())
