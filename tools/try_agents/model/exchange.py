"""A request's tools and its answer, in no protocol's terms."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    name: str
    schema: Json
    namespace: str | None = None


@dataclass(frozen=True)
class Call:
    id: str
    tool: Tool
    arguments: Json | str
    """A string is for a tool that takes free text."""


@dataclass(frozen=True)
class Usage:
    input: int
    """Without the tokens that were read from a cache."""
    output: int
    cached: int


@dataclass(frozen=True)
class Answer:
    number: int
    model: str
    text: str
    calls: list[Call]
    usage: Usage
