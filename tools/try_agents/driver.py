"""Uses an agent as its user would. Each part of a trial builds on this."""

import re
import shlex
from contextlib import closing

from . import checks, scenario
from .agents.entry import Agent
from .home import Home
from .model.exchange import Json
from .model.script import Script
from .report import NotTriedError, expect
from .scenario import Turn
from .terminal import Terminal


class Driver:
    def __init__(self, agent: Agent, home: Home, script: Script) -> None:
        self.agent = agent
        self.home = home
        self.script = script

    def run_agent(self, template: str, **values: str) -> str:
        """Returns the end of what the agent printed."""
        argv = [word.format(**values) for word in shlex.split(template)]
        done = self.home.run(*argv)
        self.home.log(shlex.join(argv), done.stdout + done.stderr)
        return " ".join((done.stdout + done.stderr).split())[-300:]

    def new_session(self, template: str, turn: Turn) -> Json:
        if "{prompt}" not in template:
            with closing(Terminal(self.home, template, self.agent.dialogs, self.home.project)) as terminal:
                terminal.wait_to_show(self.agent.ready)
                self.say(terminal, turn)
            return checks.session_of(self.home.sessions(), turn)
        self.script.turn = turn
        output = self.run_agent(template, prompt=turn.prompt)
        expect(any(map(self.script.exchange_of, turn.replies)), f"the agent did not ask the model: {output}")
        return checks.session_of(self.home.sessions(), turn)

    def say(self, terminal: Terminal, turn: Turn) -> None:
        self.script.turn = turn
        terminal.enter(turn.prompt)
        terminal.wait_to_show(re.escape(turn.answer))
        # Some agents save a turn a while after they have shown it.
        terminal.wait_for(
            "deja to read the last answer",
            lambda: any(checks.messages(it, "assistant", turn.answer) for it in self.home.sessions()),
        )

    def open(self, command: str, last_answer: str) -> Terminal:
        """Resumes a session. It starts outside the project, so the command has to find its own way there."""
        terminal = Terminal(self.home, command, self.agent.dialogs, self.home.path)
        try:
            terminal.wait_to_show(self.agent.ready or re.escape(last_answer))
        except TimeoutError:
            terminal.close()
            raise
        return terminal

    def compact(self, terminal: Terminal, next_turn: Turn) -> None:
        if not self.agent.compact:
            raise NotTriedError("its entry names no command for that")
        self.script.turn, self.script.side_answer = None, scenario.LONG_SUMMARY
        terminal.enter(self.agent.compact)
        exchanges = self.script.exchanges
        terminal.wait_for("a request for a summary", lambda: exchanges[-1].answer.text == scenario.LONG_SUMMARY)
        self.say(terminal, next_turn)
        if scenario.SUMMARY not in self.request_for(next_turn):
            raise NotTriedError("the agent discarded the summary")

    def request_for(self, turn: Turn) -> str:
        """What the model was sent for the turn's first reply. A shorter request that got it was for a title."""
        requests = [it.request for it in self.script.exchanges if it.reply == turn.replies[0]]
        expect(requests, f"the model was not asked {turn.prompt!r}")
        return max(requests, key=len)

    def check_conversation(self, *turns: Turn) -> Json:
        session = checks.session_of(self.home.sessions(), turns[0])
        typed_commands = tuple(filter(None, (self.agent.slash_command, self.agent.compact)))
        checks.conversation(session, self.script, list(turns), typed_commands)
        return session
