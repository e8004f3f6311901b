"""Decides the answer to each request, and remembers what was asked and answered."""

import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ..scenario import DELEGATION, SIDE_ANSWER, SUBAGENT, WORK, Reply, Turn
from .exchange import Answer, Call, Json, Tool, Usage
from .tools import choose


@dataclass(frozen=True)
class Exchange:
    request: str
    reply: Reply | None
    """Nothing for a request that the agent made for itself."""
    answer: Answer


class Script:
    def __init__(self, project: Path, extra_arguments: Json) -> None:
        self.project = project
        self.extra_arguments = extra_arguments
        self.turn: Turn | None = None
        """What the user has just asked."""
        self.side_answer = SIDE_ANSWER
        self.exchanges: list[Exchange] = []
        self.numbers = count(1)

    def answer(self, request: str, model: str, tools: list[Tool]) -> Answer:
        number = next(self.numbers)
        reply, calls = self._next_reply(request, tools, number) if tools else (None, [])
        if reply == WORK.replies[-1]:
            self._wait_for_subagent()
        if reply:
            text, usage = reply.text, Usage(input=20_000 + 10 * number, output=50 + number, cached=300 + number)
        else:
            # Few agents record these. They are small so that they cannot make up for a scripted request.
            text, usage = self.side_answer, Usage(input=4, output=1, cached=0)
        answer = Answer(number, model, text, calls, usage)
        self.exchanges.append(Exchange(request, reply, answer))
        return answer

    def exchange_of(self, reply: Reply) -> Exchange | None:
        return next((exchange for exchange in self.exchanges if exchange.reply == reply), None)

    def _wait_for_subagent(self) -> None:
        """An agent that runs its subagent in the background would otherwise exit before that is saved."""
        if self.exchange_of(DELEGATION):
            deadline = time.monotonic() + 10
            while not self.exchange_of(SUBAGENT.replies[0]) and time.monotonic() < deadline:
                time.sleep(0.2)
            time.sleep(2)

    def _next_reply(self, request: str, tools: list[Tool], number: int) -> tuple[Reply | None, list[Call]]:
        """The first reply that the request does not yet quote, and that the agent has the tools for."""
        turn = next((it for it in (self.turn, SUBAGENT) if self.turn and it and it.prompt in request), None)
        if turn is None:
            return None, []
        given = max((index + 1 for index, reply in enumerate(turn.replies) if reply.text in request), default=0)
        for reply in turn.replies[given:]:
            chosen = [choose(action, tools, self.project, self.extra_arguments) for action in reply.actions]
            if all(chosen):
                return reply, [Call(f"call_{number}_{index}", *it) for index, it in enumerate(chosen) if it]
        return None, []
