"""The result of each check."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field


class WrongError(Exception):
    """deja's answer is not what the agent did."""


class NotTriedError(Exception):
    """The agent cannot take this step."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise WrongError(otherwise)


@dataclass
class Report:
    passed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    not_tried: dict[str, str] = field(default_factory=dict)

    def check(self, name: str, step: Callable[[], object]) -> bool:
        if name in self.not_tried:
            return False
        try:
            step()
        except NotTriedError as error:
            self.not_tried[name] = str(error)
        except (WrongError, OSError, subprocess.SubprocessError) as error:
            self.failed[name] = str(error)
        else:
            self.passed.append(name)
        return name in self.passed

    def skip_the_rest(self, checks: tuple[str, ...], reason: str) -> None:
        for name in checks:
            if name not in (*self.passed, *self.failed):
                self.not_tried.setdefault(name, reason)

    def add(self, other: "Report") -> None:
        self.passed += other.passed
        self.failed |= other.failed
        self.not_tried |= other.not_tried

    def lines(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.not_tried.items():
            by_reason.setdefault(reason, []).append(name)
        return [
            *([f"passed     {', '.join(self.passed)}"] if self.passed else []),
            *(f"not tried  {', '.join(names)}: {reason}" for reason, names in by_reason.items()),
            *(f"FAILED     {name}: {reason}" for name, reason in self.failed.items()),
        ]
