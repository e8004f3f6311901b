"""A scratch home folder with one small project, and the programs that run in it."""

import json
import shlex
import subprocess
from pathlib import Path

from .agents.entry import Agent
from .model.exchange import Json
from .scenario import PROJECT_FILES

TIMEOUT_SECONDS = 300


class Home:
    def __init__(self, folder: Path, search_path: str, deja: Path) -> None:
        self.folder = folder
        self.path = folder / "home"
        self.project = self.path / "work/shop-api"
        self.deja = str(deja)
        self.env = {
            "HOME": str(self.path),
            "PATH": search_path,
            "TMPDIR": str(folder / "tmp"),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            "NO_UPDATE_NOTIFIER": "1",
        }
        (folder / "tmp").mkdir()
        for name, text in PROJECT_FILES.items():
            self.write(self.project / name, text)
        self.run("git", "init", "--quiet").check_returncode()

    def set_up(self, agent: Agent) -> None:
        self.env |= {name: value.replace("{home}", str(self.path)) for name, value in agent.env.items()}
        for name, content in agent.files.items():
            self.write(self.path / name, content if isinstance(content, str) else json.dumps(content))

    def write(self, path: Path, text: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("{project}", str(self.project)))

    def run(self, *argv: str) -> subprocess.CompletedProcess[str]:
        """Runs a program in the project's folder."""
        return subprocess.run(
            argv,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )

    def tell_deja(self, *arguments: str) -> str:
        """Runs a command that must succeed, and returns its standard output."""
        done = self.run(self.deja, *arguments)
        self.log(f"deja {shlex.join(arguments)}", done.stdout + done.stderr)
        if done.returncode:
            raise subprocess.SubprocessError(f"deja {arguments[0]}: {(done.stdout + done.stderr).strip()}")
        return done.stdout

    def ask_deja(self, *arguments: str) -> Json:
        done = self.run(self.deja, *arguments, "--json")
        if not done.stdout:
            raise subprocess.SubprocessError(f"deja {arguments[0]}: {done.stderr.strip()}")
        document: Json = json.loads(done.stdout)
        return document

    def sessions(self) -> list[Json]:
        """Every session as deja reads it now, with its messages."""
        listed = self.ask_deja("list", "--all")["sessions"]
        return [self.ask_deja("show", f"{it['harness']}:{it['id']}", "--context")["session"] for it in listed]

    def log(self, heading: str, text: str) -> None:
        with (self.folder / "agent.log").open("a") as file:
            file.write(f"--- {heading}\n{text}\n")
