"""A scratch home folder with one small project, and the programs that run in it."""

import json
import subprocess
from pathlib import Path

from .agents.entry import Agent
from .model.exchange import Json
from .scenario import PROJECT_FILES

TIMEOUT_SECONDS = 300


class Home:
    def __init__(self, folder: Path, agent: Agent, search_path: str, deja: Path) -> None:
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
            **{name: value.replace("{home}", str(self.path)) for name, value in agent.env.items()},
        }
        (folder / "tmp").mkdir()
        files = {self.project / name: text for name, text in PROJECT_FILES.items()}
        for name, content in agent.files.items():
            files[self.path / name] = content if isinstance(content, str) else json.dumps(content)
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.replace("{project}", str(self.project)))
        self.run("git", "init", "--quiet").check_returncode()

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
