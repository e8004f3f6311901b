"""Checks what `deja install --auto` makes an agent tell its model, and that `deja uninstall` undoes it."""

from contextlib import closing

from . import checks, scenario
from .agents.entry import HookSetup
from .driver import Driver
from .report import Report, expect
from .terminal import Terminal

HAND_BACK = "This session, before it was compacted"
# Agents write the brackets around it in different ways.
FRAME = "deja-recall"


class Hooks(Driver):
    CHECKS = ("hooks", "brief", "recall", "no echo", "no repeat", "hand-back", "uninstall")

    def run(self, report: Report) -> None:
        setup, check = self.agent.hooks, report.check
        assert setup
        for name, text in setup.files.items():
            self.home.write(self.home.path / name, text)
        before = self.contents(setup)
        if not check("hooks", lambda: self.install(setup)):
            return
        check("brief", lambda: self.expect_once(scenario.NOTE, scenario.RELATED))
        check("recall", lambda: self.expect_once(self.hit, scenario.RELATED))
        session = checks.session_of(self.home.sessions(), scenario.RELATED)
        command = self.home.ask_deja("resume", session["id"])["command"]
        with closing(self.open(command, scenario.RELATED.answer)) as terminal:
            check("no repeat", lambda: self.carry_on(terminal))
            check("hand-back", lambda: self.hand_back(terminal))
        check("no echo", self.leave_no_echo)
        check("uninstall", lambda: self.uninstall(setup, before))

    def install(self, setup: HookSetup) -> None:
        earlier = self.new_session(self.agent.run, scenario.EARLIER)
        self.hit = f"deja show {self.agent.id}:{earlier['id']}"
        self.home.tell_deja("remember", scenario.NOTE)
        self.home.tell_deja("install", self.agent.id, "--auto")
        if setup.approve:
            with closing(Terminal(self.home, setup.approve, self.agent.dialogs, self.home.project)) as terminal:
                unanswered = len(terminal.dialogs)
                terminal.wait_for("a dialog about the hooks", lambda: len(terminal.dialogs) < unanswered)
                terminal.settle()
        self.new_session(self.agent.run, scenario.RELATED)

    def expect_once(self, text: str, turn: scenario.Turn) -> None:
        times = self.request_for(turn).count(text)
        expect(times == 1, f"the model was sent {text!r} {times} times, not once")
        logged = self.home.tell_deja("hook-log", "--limit", "10")
        expect(text in logged, f"deja hook-log does not show {text!r}")

    def carry_on(self, terminal: Terminal) -> None:
        """A resumed session still has its first prompt, and one copy of what came with it."""
        self.say(terminal, scenario.FOLLOW_UP)
        expect(scenario.RELATED.prompt in self.request_for(scenario.FOLLOW_UP), "the first prompt is lost")
        self.expect_once(scenario.NOTE, scenario.FOLLOW_UP)
        self.expect_once(self.hit, scenario.FOLLOW_UP)

    def hand_back(self, terminal: Terminal) -> None:
        self.compact(terminal, scenario.AFTER_COMPACTION)
        self.expect_once(HAND_BACK, scenario.AFTER_COMPACTION)
        request = self.request_for(scenario.AFTER_COMPACTION)
        expect(scenario.NOTE in request, "the brief did not come back")
        own_work = request.partition(HAND_BACK)[2].partition(FRAME)[0]
        for text in (scenario.CHECK.command, scenario.EDIT.name):
            expect(text in own_work, f"{text!r} was not handed back")

    def leave_no_echo(self) -> None:
        turns = (scenario.RELATED, scenario.FOLLOW_UP, scenario.AFTER_COMPACTION)
        session = self.check_conversation(*(it for it in turns if self.script.exchange_of(it.replies[0])))
        expect(FRAME not in session.get("title", ""), f"its title is {session.get('title')!r}")
        # One word that only the note has, and one that only the recalled reply has.
        for word in ("marmalade", "bisque"):
            found = [hit["session"]["id"] for hit in self.home.ask_deja("search", "--all", word)["hits"]]
            expect(len(found) == 1 and session["id"] not in found, f"a search for {word!r} finds {found}")
        checks.known_format(self.home.ask_deja("doctor"))

    def uninstall(self, setup: HookSetup, before: dict[str, bytes | None]) -> None:
        expect(self.contents(setup) != before, "deja wrote none of the files that the entry names")
        self.home.tell_deja("uninstall", self.agent.id)
        after = self.contents(setup)
        expect(after == before, f"the files are {after}, and were {before}")
        self.new_session(self.agent.run, scenario.AFTER_UNINSTALL)
        expect(scenario.NOTE not in self.request_for(scenario.AFTER_UNINSTALL), "the model is still sent the brief")

    def contents(self, setup: HookSetup) -> dict[str, bytes | None]:
        """Of those that exist. A folder has none."""
        paths = {name: self.home.path / name for name in setup.own_files}
        return {name: None if it.is_dir() else it.read_bytes() for name, it in paths.items() if it.exists()}
