"""Checks how deja reads, resumes and outlasts what an agent stores."""

import shlex

from . import checks, scenario
from .driver import Driver
from .model.exchange import Json
from .report import NotTriedError, Report, expect
from .terminal import Terminal


class Reading(Driver):
    CHECKS = (
        *("prompts", "folder", "command", "failing command", "parallel calls", "edit", "subagent", "refused edit"),
        *("resume", "live", "slash command", "compaction", "tokens", "format", "deletion"),
    )
    terminal: Terminal | None = None

    def run(self, report: Report) -> None:
        check, script, project = report.check, self.script, self.home.project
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
                check("compaction", lambda: self.keep_summary(terminal))
            terminal.close()
        check("tokens", lambda: checks.tokens(self.home.sessions(), script))
        check("format", lambda: checks.known_format(self.home.ask_deja("doctor")))
        check("deletion", self.delete)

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
            self.terminal = self.open(command, scenario.WORK.answer)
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

    def keep_summary(self, terminal: Terminal) -> None:
        self.compact(terminal, scenario.AFTER_COMPACTION)
        session = self.check_conversation(scenario.WORK, scenario.FOLLOW_UP, scenario.AFTER_COMPACTION)
        checks.only(checks.messages(session, "summary", scenario.SUMMARY), "the summary")

    def delete(self) -> None:
        if not self.agent.delete:
            raise NotTriedError("its entry names no command for that")
        session = self.new_session(self.agent.run, scenario.TO_DELETE)
        output = self.run_agent(self.agent.delete, id=session["id"])
        kept = checks.session_of(self.home.sessions(), scenario.TO_DELETE)
        expect(kept["deleted"], f"it is not marked as deleted; the agent said: {output}")
        expect(self.home.run(self.home.deja, "resume", session["id"]).returncode == 1, "deja offers to resume it")
