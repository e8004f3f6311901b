"""What the user asks and the model answers. Every agent gets the same script.

No text here is part of another, since the mock and the checks find them by searching.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shell:
    command: str
    output: str
    """A part of the output that the command line does not contain."""


@dataclass(frozen=True)
class Write:
    name: str
    content: str


@dataclass(frozen=True)
class Delegate:
    prompt: str


Action = Shell | Write | Delegate


@dataclass(frozen=True)
class Reply:
    text: str
    actions: tuple[Action, ...] = ()


@dataclass(frozen=True)
class Turn:
    prompt: str
    replies: tuple[Reply, ...]

    @property
    def answer(self) -> str:
        return self.replies[-1].text


# Agents decline to compact a conversation that is hardly longer than its summary.
LIMITS = "ceiling of forty\n" + "".join(f"worker {number} may hold {number % 7} sockets\n" for number in range(150))
PROJECT_FILES = {
    "limits.txt": LIMITS,
    "east.txt": "sunrise shard\n",
    "west.txt": "sunset shard\n",
    "check.sh": "echo all shelves level\n",
}

COMMAND = Shell("cat limits.txt", "ceiling of forty")
FAILING_COMMAND = Shell("ls missing-folder", "No such file")
FAILING_EXIT_CODE = 2
PARALLEL_COMMANDS = (Shell("cat east.txt", "sunrise shard"), Shell("cat west.txt", "sunset shard"))
EDIT = Write("pool.py", "MAX_CONNECTIONS = 40\n")
REFUSED_EDIT = Write("locked.py", "TIMEOUT = 0\n")

SUBAGENT = Turn("Audit the retry logic and report back", (Reply("The retries back off as they should."),))
DELEGATION = Reply("A helper can check the rest.", (Delegate(SUBAGENT.prompt),))
WORK = Turn(
    "Find out why the connection pool leaks sockets",
    (
        Reply("I will read the limits first.", (COMMAND,)),
        Reply("Next I will look for a folder.", (FAILING_COMMAND,)),
        Reply("Both shards can be read at once.", PARALLEL_COMMANDS),
        Reply("Now I will write the new limit.", (EDIT,)),
        DELEGATION,
        Reply("The pool had no upper bound, and now it has one."),
    ),
)
FOLLOW_UP = Turn("Will that hold up under heavy load", (Reply("It holds for a thousand clients."),))
AFTER_COMPACTION = Turn("Remind me what is left to do", (Reply("Only the release notes remain."),))
REFUSAL = Turn(
    "Switch the timeout off entirely",
    (Reply("That takes one new file.", (REFUSED_EDIT,)), Reply("I was not allowed to change it.")),
)
TO_DELETE = Turn("Name a port for the staging server", (Reply("Port 8443 is free."),))

NOTE = "Releases are signed with the marmalade key"
EARLIER = Turn(
    "Why does the kiln scheduler starve glaze jobs",
    (Reply("The kiln scheduler starves glaze jobs because bisque firings jump the queue."),),
)
CHECK = Shell("sh check.sh", "all shelves level")
RELATED = Turn(
    "Glaze jobs starve in the kiln scheduler",
    (
        Reply("The checks come first.", (CHECK,)),
        Reply("Then the file that caps the queue.", (EDIT,)),
        Reply("Every job now gets its turn."),
    ),
)
AFTER_UNINSTALL = Turn("The kiln scheduler and its starved glaze jobs", (Reply("I know nothing of that."),))
REVIVED = Turn("Pick this up where we stopped", (Reply("I have the whole story."),))

SUMMARY = "So far the socket leak was traced to an unbounded pool."
LONG_SUMMARY = SUMMARY + "".join(f" Shard {number} was read and found to be in order." for number in range(15))
"""What the model answers, since Grok Build discards a short summary."""
SIDE_ANSWER = "Pool work"
"""The answer to what an agent asks for itself, such as a title."""
