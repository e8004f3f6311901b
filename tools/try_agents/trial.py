"""Takes one agent through the scenario. It runs as the first process of its own namespaces."""

import json
import re
import shlex
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from . import checks, scenario
from .agents import AGENTS
from .agents.entry import Agent
from .home import Home
from .model.exchange import Json
from .model.script import Script
from .model.server import serve
from .report import NotTriedError, Report, expect
from .scenario import Turn
from .terminal import Terminal


class Trial:
    def __init__(self, agent: Agent, home: Home) -> None:
        self.agent = agent
        self.home = home
        self.script = Script(home.project, agent.tool_arguments)
        self.report = Report(not_tried=dict(agent.cannot))
        self.terminal: Terminal | None = None

    def run(self) -> None:
        check, script, project = self.report.check, self.script, self.home.project
        if not check("session", lambda: self.new_session(self.agent.run, scenario.WORK)):
            return
        sessions = self.home.sessions()
        work = checks.session_of(sessions, scenario.WORK)
        check("prompts", lambda: checks.prompts(work, script, self.agent.id))
        check("folder", lambda: checks.folder(work, project))
        check("command", lambda: checks.successful_commands(work, script, scenario.COMMAND))
        check("failing command", lambda: checks.failing_command(work, script))
        check("parallel calls", lambda: checks.successful_commands(work, script, *scenario.PARALLEL_COMMANDS))
        check("edit", lambda: checks.edit(work, script, project))
        check("subagent", lambda: checks.subagent(sessions, work, script))
        check("refused edit", self.refuse_edit)
        check("resume", lambda: self.resume(work))
        if terminal := self.terminal:
            if script.exchange_of(scenario.FOLLOW_UP.replies[0]):
                check("live", lambda: self.refuse_open_session(work))
                check("slash command", lambda: self.slash_command(terminal))
                check("compaction", lambda: self.compact(terminal))
            terminal.close()
        check("tokens", lambda: checks.tokens(self.home.sessions(), script))
        check("format", lambda: checks.known_format(self.home.ask_deja("doctor")))
        check("deletion", self.delete)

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

    def refuse_edit(self) -> None:
        if not self.agent.run_refusing:
            raise NotTriedError("its entry has no way to refuse one")
        session = self.new_session(self.agent.run_refusing, scenario.REFUSAL)
        checks.refused_edit(session, self.script, self.home.project)

    def resume(self, session: Json) -> None:
        command = self.home.ask_deja("resume", session["id"])["command"]
        if self.agent.resume_arguments:
            self.script.turn = scenario.FOLLOW_UP
            arguments = self.agent.resume_arguments.format(prompt=shlex.quote(scenario.FOLLOW_UP.prompt))
            self.run_agent("sh -c {line}", line=f"cd && {command} {arguments}")
        else:
            if not self.agent.marks_open_sessions:
                # This runs the printed command too, and only so can deja know that the session is open.
                command = shlex.join([self.home.deja, "resume", session["id"], "--exec"])
            # It starts outside the project, so the command has to find its own way there.
            self.terminal = Terminal(self.home, command, self.agent.dialogs, self.home.path)
            self.terminal.wait_to_show(self.agent.ready or re.escape(scenario.WORK.answer))
            self.say(self.terminal, scenario.FOLLOW_UP)
        exchange = self.script.exchange_of(scenario.FOLLOW_UP.replies[0])
        expect(exchange and scenario.WORK.answer in exchange.request, "the model was not sent the earlier turns")
        self.check_conversation(scenario.WORK, scenario.FOLLOW_UP)

    def refuse_open_session(self, session: Json) -> None:
        done = self.home.run(self.home.deja, "resume", session["id"])
        expect(done.returncode == 1 and "already running" in done.stderr, "deja offers to open it a second time")

    def slash_command(self, terminal: Terminal) -> None:
        if not self.agent.slash_command:
            raise NotTriedError("its entry names none")
        terminal.enter(self.agent.slash_command)
        terminal.settle()
        self.check_conversation(scenario.WORK, scenario.FOLLOW_UP)

    def compact(self, terminal: Terminal) -> None:
        if not self.agent.compact:
            raise NotTriedError("its entry names no command for that")
        self.script.turn, self.script.side_answer = None, scenario.LONG_SUMMARY
        terminal.enter(self.agent.compact)
        exchanges = self.script.exchanges
        terminal.wait_for("a request for a summary", lambda: exchanges[-1].answer.text == scenario.LONG_SUMMARY)
        self.say(terminal, scenario.AFTER_COMPACTION)
        exchange = self.script.exchange_of(scenario.AFTER_COMPACTION.replies[0])
        if not exchange or scenario.SUMMARY not in exchange.request:
            raise NotTriedError("the agent discarded the summary")
        session = self.check_conversation(scenario.WORK, scenario.FOLLOW_UP, scenario.AFTER_COMPACTION)
        checks.only(checks.messages(session, "summary", scenario.SUMMARY), "the summary")

    def check_conversation(self, *turns: Turn) -> Json:
        session = checks.session_of(self.home.sessions(), turns[0])
        typed_commands = tuple(filter(None, (self.agent.slash_command, self.agent.compact)))
        checks.conversation(session, self.script, list(turns), typed_commands)
        return session

    def delete(self) -> None:
        if not self.agent.delete:
            raise NotTriedError("its entry names no command for that")
        session = self.new_session(self.agent.run, scenario.TO_DELETE)
        output = self.run_agent(self.agent.delete, id=session["id"])
        kept = checks.session_of(self.home.sessions(), scenario.TO_DELETE)
        expect(kept["deleted"], f"it is not marked as deleted; the agent said: {output}")
        expect(self.home.run(self.home.deja, "resume", session["id"]).returncode == 1, "deja offers to resume it")


def main(agent_id: str, folder: str, search_path: str, deja: str) -> None:
    agent = AGENTS[agent_id]
    trial = Trial(agent, Home(Path(folder), agent, search_path, Path(deja)))
    trial.home.run("ip", "link", "set", "lo", "up").check_returncode()
    serve(trial.script, Path(folder) / "requests.log")
    trial.run()
    trial.report.skip_the_rest("it needs a step that was not taken")
    print(json.dumps(asdict(trial.report)))


if __name__ == "__main__":
    main(*sys.argv[1:])
