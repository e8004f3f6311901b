"""Runs real coding agents against a mock model, and checks how deja reads what they stored."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .agents import AGENTS
from .install import Installed, Installer, InstallError
from .report import Report

# The network has only loopback, and every process that an agent leaves behind ends with its trial.
ISOLATE = ("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/try-agents", description=__doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"by default, all of: {', '.join(AGENTS)}")
    parser.add_argument("--latest", action="store_true", help="try the newest versions, not the pinned ones")
    parser.add_argument("--deja", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--packages", type=Path, required=True, metavar="FOLDER", help="install here, not in target/try-agents"
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep homes and logs in FOLDER/AGENT-VERSION")
    options = parser.parse_args()
    if unknown := [name for name in options.agents if name not in AGENTS]:
        parser.error(f"no entry for {', '.join(unknown)}; --help lists the agents")
    return options


def run_trial(agent_id: str, installed: Installed, deja: Path, folder: Path) -> Report:
    trial = [sys.executable, "-B", "-m", f"{__package__}.trial", agent_id, str(folder), installed.path, str(deja)]
    done = subprocess.run(
        [*ISOLATE, *trial], cwd=Path(__file__).parent.parent, capture_output=True, text=True, check=False
    )
    if done.returncode:
        return Report(failed={"trial": done.stderr.strip()})
    return Report(**json.loads(done.stdout))


def try_agent(agent_id: str, options: argparse.Namespace) -> Report:
    package = AGENTS[agent_id].package
    try:
        installed = Installer(options.packages.resolve()).install(package, latest=options.latest)
    except InstallError as error:
        print(f"{agent_id} ({package.registry} {package.name})")
        return Report(failed={"install": str(error)})
    print(f"{agent_id} ({package.registry} {package.name} {installed.version})", flush=True)
    # Outside the repository and the user's home, since agents read settings from the folders above them.
    with tempfile.TemporaryDirectory(prefix="try-") as folder:
        report = run_trial(agent_id, installed, options.deja.resolve(), Path(folder))
        if options.keep:
            kept = options.keep / f"{agent_id}-{installed.version}"
            shutil.rmtree(kept, ignore_errors=True)
            shutil.copytree(folder, kept, symlinks=True, ignore=sockets_and_pipes)
    return report


def sockets_and_pipes(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_socket() or Path(folder, name).is_fifo()]


def main() -> int:
    options = parse_options()
    names, failed = options.agents or list(AGENTS), []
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
