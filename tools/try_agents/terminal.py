"""Runs an agent's own screen in tmux, and types into it."""

import re
import time
from collections.abc import Callable
from pathlib import Path

from .home import Home

TIMEOUT_SECONDS = 120
POLL_SECONDS = 0.5


class Terminal:
    def __init__(self, home: Home, command: str, dialogs: dict[str, str], cwd: Path) -> None:
        self.home = home
        self.dialogs = dict(dialogs)
        start = ("new-session", "-d", "-x", "160", "-y", "100", "-c", str(cwd), command)
        self._tmux("set-option", "-g", "remain-on-exit", "on", ";", *start)

    def screen(self) -> str:
        return self._tmux("capture-pane", "-p", "-J")

    def has_ended(self) -> bool:
        return self._tmux("display-message", "-p", "#{pane_dead}").strip() != "0"

    def wait_for(self, what: str, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self._answer_dialog() or not condition():
            if time.monotonic() > deadline or (self.has_ended() and not condition()):
                raise TimeoutError(f"waited in vain for {what}")
            time.sleep(POLL_SECONDS)

    def wait_to_show(self, pattern: str) -> None:
        self.wait_for(f"the screen to show {pattern!r}", lambda: re.search(pattern, self.screen()))

    def settle(self) -> None:
        """Waits until the screen stands still. An animation may never, so this gives up without an error."""
        before = None
        for _ in range(10):
            if (screen := self.screen()) == before:
                return
            before = screen
            time.sleep(3 * POLL_SECONDS)

    def enter(self, line: str) -> None:
        self.settle()
        while self._answer_dialog():
            self.settle()
        self._tmux("send-keys", "-l", line)
        self.wait_to_show(re.escape(line))
        # An Enter that comes at once is taken for a part of pasted text.
        self.settle()
        self._tmux("send-keys", "Enter")

    def close(self) -> None:
        self.home.log("the last screen", re.sub(r"\s*\n", "\n", self.screen()))
        self._tmux("kill-server")

    def _answer_dialog(self) -> bool:
        pattern = next((it for it in self.dialogs if re.search(it, self.screen())), None)
        if pattern:
            for key in self.dialogs.pop(pattern).split():
                self.settle()
                self._tmux("send-keys", key)
        return pattern is not None

    def _tmux(self, *arguments: str) -> str:
        return self.home.run("tmux", "-f", "/dev/null", "-S", str(self.home.folder / "tmp/tmux"), *arguments).stdout
