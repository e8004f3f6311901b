"""Compares deja's reading with what the mock saw happen."""

from pathlib import Path

from . import scenario
from .model.exchange import Json
from .model.script import Script
from .report import NotTriedError, WrongError, expect
from .scenario import Action, Shell, Turn, Write


def messages(session: Json, role: str, text: str = "") -> list[Json]:
    return [it for it in session.get("messages", []) if it["role"] == role and text in it["text"]]


def only(found: list[Json], what: str) -> Json:
    expect(len(found) == 1, f"{what} is there {len(found)} times, not once")
    return found[0]


def session_of(sessions: list[Json], turn: Turn) -> Json:
    found = [it for it in sessions if it["kind"] != "subagent" and messages(it, "user", turn.prompt)]
    return only(found, f"a session with the prompt {turn.prompt!r}")


def require_call(script: Script, action: Action) -> None:
    if not any(it.reply and action in it.reply.actions for it in script.exchanges):
        raise NotTriedError("it offers no tool for that which the mock knows")


def conversation(session: Json, script: Script, turns: list[Turn], typed_commands: tuple[str, ...] = ()) -> None:
    """What was typed and answered is there once and in order, and nothing else counts as typed."""
    said: list[tuple[str, str]] = []
    for turn in turns:
        said += [("user", turn.prompt), *(("assistant", it.text) for it in turn.replies if script.exchange_of(it))]
    numbers = [only(messages(session, role, text), f"the {role} message {text!r}")["number"] for role, text in said]
    expect(numbers == sorted(numbers), f"the messages are in the order {numbers}")
    typed = [*(turn.prompt for turn in turns), *typed_commands]
    for message in messages(session, "user"):
        # OpenCode stores a prompt from its command line in quotes.
        expect(message["text"].strip('"\n ') in typed, f"nobody typed {message['text'][:80]!r}")


def prompts(session: Json, script: Script, agent: str) -> None:
    expect(session["harness"] == agent, f"it is taken for a session of {session['harness']}")
    conversation(session, script, [scenario.WORK])


def folder(session: Json, project: Path) -> None:
    expect(session.get("cwd") == str(project), f"its folder is {session.get('cwd')}")


def command(session: Json, script: Script, shell: Shell) -> Json:
    """The command is there once, and its output names it."""
    require_call(script, shell)
    if not any(shell.output in it.request for it in script.exchanges):
        raise WrongError(f"the agent did not run {shell.command!r}")
    call = only(messages(session, "command", shell.command), f"the command {shell.command!r}")
    result = only(messages(session, "tool", shell.output), f"the output of {shell.command!r}")
    expect(result.get("call") == call["number"], f"the output of {shell.command!r} is not linked to it")
    return call


def successful_commands(session: Json, script: Script, *shells: Shell) -> None:
    for shell in shells:
        status = command(session, script, shell).get("status")
        expect(status == "ok", f"{shell.command!r} has the status {status}")


def failing_command(session: Json, script: Script) -> None:
    call = command(session, script, scenario.FAILING_COMMAND)
    status, code = call.get("status"), call.get("exit_code")
    expect((status, code) == ("failed", scenario.FAILING_EXIT_CODE), f"its status is {status}, its exit code {code}")


def edit_of(session: Json, write: Write) -> Json:
    found = [it for it in messages(session, "edit", write.content.strip()) if it.get("path", "").endswith(write.name)]
    return only(found, f"the edit of {write.name}")


def edit(session: Json, script: Script, project: Path) -> None:
    require_call(script, scenario.EDIT)
    expect((project / scenario.EDIT.name).exists(), "the agent did not write the file")
    status = edit_of(session, scenario.EDIT).get("status")
    expect(status == "ok", f"its status is {status}")


def refused_edit(session: Json, script: Script, project: Path) -> None:
    require_call(script, scenario.REFUSED_EDIT)
    expect(not (project / scenario.REFUSED_EDIT.name).exists(), "the agent wrote the file")
    status = edit_of(session, scenario.REFUSED_EDIT).get("status")
    # Many agents store a refusal as they store any other error.
    expect(status in ("refused", "failed"), f"its status is {status}")


def subagent(sessions: list[Json], parent: Json, script: Script) -> None:
    turn = scenario.SUBAGENT
    require_call(script, scenario.Delegate(turn.prompt))
    expect(script.exchange_of(turn.replies[0]), "the agent started no subagent")
    child = only([it for it in sessions if messages(it, "assistant", turn.answer)], "the subagent's session")
    expect(child["kind"] == "subagent", f"its kind is {child['kind']}")
    expect(child.get("parent") == parent["id"], f"its parent is {child.get('parent')}")
    for message in messages(child, "user"):
        expect(turn.prompt in message["text"], f"{message['text'][:80]!r} is taken for its prompt")


def tokens(sessions: list[Json], script: Script) -> None:
    """Each scripted request counts once. Those that the agent made for itself may count too."""
    # An agent may get a reply twice, when its request for a title looks like the turn itself.
    scripted = {it.reply: it for it in reversed(script.exchanges) if it.reply}.values()
    for kind in ("input", "output", "cached"):
        counted = sum(session.get("tokens", {}).get(kind, 0) for session in sessions)
        least = sum(getattr(it.answer.usage, kind) for it in scripted)
        most = sum(getattr(it.answer.usage, kind) for it in script.exchanges)
        expect(least <= counted <= most, f"{counted} {kind} tokens, where the model reported {least}")


def known_format(doctor: Json) -> None:
    for store in doctor["stores"]:
        for key in ("unknown_types", "skipped_records", "problems"):
            expect(not store.get(key), f"deja doctor reports {key}: {store.get(key)}")
