"""Checks that an agent resumes what `deja export` writes in its format, once the original has been deleted."""

import json
from collections.abc import Iterator
from contextlib import closing

from . import checks, scenario
from .agents import AGENTS
from .driver import Driver
from .model.exchange import Json
from .report import Report, expect
from .scenario import Shell, Turn, Write


class Export(Driver):
    CHECKS = ("export", "export of a summary", "export from another agent")

    def run(self, report: Report) -> None:
        if report.check("export", lambda: self.export_work(self)):
            report.check("export of a summary", self.export_summary)
        other = AGENTS[self.agent.revives or ""]
        self.home.set_up(other)
        report.check("export from another agent", lambda: self.export_work(Driver(other, self.home, self.script)))

    def export_work(self, author: Driver) -> None:
        self.forget_all()
        self.script.extra_arguments = author.agent.tool_arguments
        session = author.new_session(author.agent.run, scenario.WORK)
        if author is self:
            self.usual_model = json.loads(self.request_for(scenario.WORK))["model"]
        history = self.revive(author, session, scenario.WORK)
        for text in (scenario.WORK.prompt, *self.texts_of(scenario.WORK)):
            expect(text in history, f"the model was not sent {text!r}")
        position = 0
        for text in (scenario.WORK.prompt, *(it.text for it in scenario.WORK.replies), scenario.REVIVED.prompt):
            position = history.find(text, position)
            expect(position >= 0, f"{text!r} is out of order")

    def export_summary(self) -> None:
        self.forget_all()
        session = self.new_session(self.agent.run, scenario.WORK)
        command = self.home.ask_deja("resume", session["id"])["command"]
        with closing(self.open(command, scenario.WORK.answer)) as terminal:
            self.compact(terminal, scenario.AFTER_COMPACTION)
        self.script.side_answer = scenario.SIDE_ANSWER
        history = self.revive(self, session, scenario.AFTER_COMPACTION)
        for text in (scenario.SUMMARY, scenario.AFTER_COMPACTION.prompt, scenario.AFTER_COMPACTION.answer):
            expect(history.count(text) == 1, f"the model was sent {text!r} {history.count(text)} times, not once")
        expect(scenario.COMMAND.output not in history, "the model was sent what the summary stands for")

    def forget_all(self) -> None:
        """Each step tells the same story, and the checks find a session by its words."""
        self.script.exchanges.clear()
        for session in self.home.sessions():
            if session["kind"] != "subagent":
                self.home.tell_deja("forget", "--yes", session["id"])

    def revive(self, author: Driver, session: Json, last: Turn) -> str:
        """Has the session deleted, exported and resumed, and returns the history that the model was sent."""
        author.run_agent(author.agent.delete or "", id=session["id"])
        before = self.home.sessions()
        expect(checks.session_of(before, scenario.WORK)["deleted"], "the agent did not delete the session")
        # `claude purge` takes the project's trust with it.
        self.home.set_up(self.agent)
        commands = self.home.tell_deja("export", session["id"], "--format", self.agent.id, "-o", "old session.jsonl")
        with closing(self.open(commands, last.answer)) as terminal:
            self.say(terminal, scenario.REVIVED)
        request = json.loads(self.request_for(scenario.REVIVED))
        expect(request["model"] == self.usual_model, f"it asks for {request['model']}, not {self.usual_model}")
        history = request.get("messages") or request["input"]
        expect_results(history)
        self.expect_read(before)
        return json.dumps(history)

    def expect_read(self, before: list[Json]) -> None:
        """The copy is a session of its own, which has paid only for its new turn."""
        known = {it["id"] for it in before}
        copy = checks.only([it for it in self.home.sessions() if it["id"] not in known], "the new session")
        checks.only(checks.messages(copy, "user", scenario.WORK.prompt), "the first prompt")
        checks.only(checks.messages(copy, "command", scenario.COMMAND.command), "the first command")
        paid = sum(it.answer.usage.input for it in self.script.exchanges if it.reply in scenario.REVIVED.replies)
        counted = copy.get("tokens", {}).get("input", 0)
        expect(0 < counted <= paid, f"it counts {counted} input tokens, where its new turn took {paid}")
        checks.known_format(self.home.ask_deja("doctor"))

    def texts_of(self, turn: Turn) -> Iterator[str]:
        for reply in turn.replies:
            yield reply.text
            for action in reply.actions:
                if isinstance(action, Shell):
                    yield from (action.command, action.output)
                elif isinstance(action, Write):
                    yield from (action.name, action.content.strip())


def expect_results(history: list[Json]) -> None:
    """The providers refuse a call that its result does not follow, a result without a call, and a repeated id."""
    waiting: set[str] = set()
    seen: set[str] = set()
    for item in history:
        blocks = item["content"] if isinstance(item.get("content"), list) else [item]
        is_message = "role" in item
        due = set(waiting) if is_message else set()
        for block in blocks:
            kind = block.get("type", "")
            if kind == "tool_use" or kind.endswith("_call"):
                call = block.get("call_id") or block["id"]
                expect(call not in seen, f"two calls have the id {call}")
                seen.add(call)
                waiting.add(call)
            elif kind == "tool_result" or kind.endswith("_call_output"):
                call = block.get("call_id") or block["tool_use_id"]
                expect(call in waiting, f"the result of {call} follows no call")
                waiting.remove(call)
        expect(not due & waiting, f"no result follows {due & waiting}")
    expect(not waiting, f"no result follows {waiting}")
