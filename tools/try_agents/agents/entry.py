"""What an agent's entry says, and the values that entries share."""

from dataclasses import dataclass, field

from ..install import Package
from ..model import server
from ..model.exchange import Json

URL = f"http://127.0.0.1:{server.PORT}"
OPENAI_URL = f"{URL}/v1"
MODEL = server.MODEL
KEY = "mock"


@dataclass(frozen=True)
class HookSetup:
    """What it takes to try `deja install --auto`."""

    own_files: tuple[str, ...]
    """The files and folders that deja itself writes, by their path in the home folder."""
    files: dict[str, str] = field(default_factory=dict)
    """What the user has there already."""
    approve: str | None = None
    """Opens the screen on which the entry's dialogs let the hooks run."""


@dataclass(frozen=True)
class Agent:
    id: str
    """The agent's id in deja."""
    package: Package
    run: str
    """Answers `{prompt}` in a new session, with every tool allowed. Without `{prompt}`, it is typed in a terminal."""
    run_refusing: str | None = None
    """The same, but it refuses to write a file."""
    delete: str | None = None
    """Deletes the session `{id}`."""

    env: dict[str, str] = field(default_factory=dict)
    """`{home}` in a value stands for the home folder."""
    files: dict[str, Json | str] = field(default_factory=dict)
    """Settings, by their path in the home folder. `{project}` in them stands for the project's folder."""
    tool_arguments: Json = field(default_factory=dict)
    """Values for the tool parameters that are peculiar to this agent."""

    resume_arguments: str | None = None
    """To resume without a terminal: what makes the printed command answer `{prompt}`."""
    ready: str = ""
    """A pattern that is on the screen once a resumed session takes input. By default, the last answer."""
    dialogs: dict[str, str] = field(default_factory=dict)
    """The tmux keys to press when a pattern is on the screen."""
    slash_command: str | None = None
    """One that the agent answers without the model."""
    compact: str | None = None
    marks_open_sessions: bool = False
    """Whether deja can tell from the agent's own files that a session is open."""

    hooks: HookSetup | None = None
    revives: str | None = None
    """For an agent whose format `deja export` writes: another agent, whose session it is to resume too."""

    cannot: dict[str, str] = field(default_factory=dict)
    """The checks that cannot be tried on this agent, each with the reason."""
