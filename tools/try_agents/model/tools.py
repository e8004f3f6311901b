"""Turns the scenario's actions into calls of whichever tools an agent offers."""

import json
from pathlib import Path

from ..scenario import Action, Delegate, Shell, Write
from .exchange import Json, Tool

NAMES: dict[type[Action], tuple[str, ...]] = {
    Shell: (
        *("bash", "shell", "exec_command", "shell_command", "run_shell_command", "execute", "execute_bash"),
        *(
            "terminal",
            "run_terminal_command",
            "run_terminal_cmd",
            "execute_shell_command",
            "exec",
            "launch-process",
            "sys_os_shell",
        ),
    ),
    Write: ("write", "write_file", "create", "create_file", "save-file", "sys_os_write"),
    Delegate: ("agent", "task", "delegate_task", "invoke_agent", "spawn_agent", "spawn_subagent", "subagent"),
}


def choose(action: Action, tools: list[Tool], project: Path, extra: Json) -> tuple[Tool, Json | str] | None:
    """The tool and its arguments, or nothing if the agent has no tool for the action.

    `extra` holds values for parameters that only the agent's entry can know, such as a subagent's type.
    """
    offered = {tool.name.lower(): tool for tool in tools}
    if "exec" in offered and not offered["exec"].schema and (code := script(action)):
        return offered["exec"], code
    tool = next((offered[name] for name in NAMES[type(action)] if name in offered), None)
    if tool is None:
        return None
    known = values(action, project) | extra
    parameters = tool.schema.get("properties", {})
    required = {name: placeholder(parameters.get(name, {})) for name in tool.schema.get("required", [])}
    return tool, required | {name: known[name] for name in parameters if name in known}


def values(action: Action, project: Path) -> Json:
    match action:
        case Shell(command):
            return dict.fromkeys(("command", "cmd"), command) | {"cwd": str(project), "wait": True}
        case Write(name, content):
            paths = dict.fromkeys(("path", "file_path", "filePath"), str(project / name))
            return paths | dict.fromkeys(("content", "file_text", "file_content"), content)
        case Delegate(prompt):
            return dict.fromkeys(("prompt", "task", "goal", "message"), prompt) | {"run_in_background": False}


def placeholder(schema: Json) -> object:
    """A value for a required parameter that does not matter, such as a description."""
    if "enum" in schema:
        return schema["enum"][0]
    by_type = {"boolean": False, "integer": 60, "number": 60, "array": [], "object": {}}
    return by_type.get(str(schema.get("type")), "routine")


def script(action: Action) -> str | None:
    """Codex runs its tools from JavaScript."""
    match action:
        case Shell(command):
            return f"text(await tools.exec_command({json.dumps({'cmd': command})}));"
        case Write(name, content):
            patch = f"*** Begin Patch\n*** Add File: {name}\n+{content}*** End Patch"
            return f"text(await tools.apply_patch({json.dumps(patch)}));"
        case Delegate():
            return None
