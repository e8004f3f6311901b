//! Turns the records of tool calls into commands, edits and text.

use std::borrow::Cow;

use serde_json::Value;
use serde_json::value::RawValue;

use super::record::{Payload, Tool};
use crate::formats::json::{self, Field};
use crate::formats::{diff, tool_call};
use crate::{Message, Role, Status};

const SHELLS: &[&str] =
    &["shell", "shell_command", "exec_command", "container.exec", "local_shell", EXEC];
const APPLY_PATCH: &str = "apply_patch";
/// In Codex it runs JavaScript that calls the other tools; in Trae it is the shell.
pub(super) const EXEC: &str = "exec";

pub(super) fn name<'a>(call: &'a Payload) -> &'a str {
    call.name.given().unwrap_or(call.r#type.trim_end_matches("_call"))
}

pub(super) fn arguments(call: &Payload) -> serde_json::Result<Value> {
    if let Some(input) = call.input.given() {
        return Ok(input.into());
    }
    Ok(match decode(call.arguments.or(call.action))? {
        // JSON within a string, as the model wrote it: not always valid.
        Value::String(text) => {
            let inner = serde_json::from_str(&json::repair(text.as_bytes()));
            inner.unwrap_or(Value::String(text))
        }
        other => other,
    })
}

pub(super) fn decode(json: Option<&RawValue>) -> serde_json::Result<Value> {
    serde_json::from_str(json.unwrap_or(RawValue::NULL).get())
}

/// The command or the edits that a call stands for.
pub(super) fn action(name: &str, arguments: &Value) -> Option<Vec<Message>> {
    let edits = |patch| Some(diff::patch_edits(patch)).filter(|edits| !edits.is_empty());
    if name == APPLY_PATCH {
        return edits(arguments.get("input").unwrap_or(arguments).as_str()?);
    }
    if !SHELLS.contains(&name) {
        return None;
    }
    let argv: Vec<&str> = match arguments.get("command").or(arguments.get("cmd"))? {
        Value::Array(words) => words.iter().filter_map(Value::as_str).collect(),
        line => vec![line.as_str()?],
    };
    let patch = argv.last().filter(|_| argv[0] == APPLY_PATCH);
    Some(patch.and_then(|patch| edits(patch)).unwrap_or_else(|| shell(command_line(&argv))))
}

/// A command, or the edits if it is `apply_patch`, which Codex runs itself.
pub(super) fn shell(line: String) -> Vec<Message> {
    let edits = line.starts_with(APPLY_PATCH).then(|| diff::patch_edits(&line));
    edits.filter(|edits| !edits.is_empty()).unwrap_or_else(|| vec![Message::command(line, None)])
}

/// The command as a person would have typed it.
pub(super) fn command_line(argv: &[&str]) -> String {
    match argv {
        [line] => (*line).to_owned(),
        [shell, .., "-c" | "-lc" | "-Command", line] if is_shell(shell) => (*line).to_owned(),
        words => words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "),
    }
}

fn is_shell(program: &str) -> bool {
    let name = program.rsplit(['/', '\\']).next().unwrap_or(program).trim_end_matches(".exe");
    ["sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell"].contains(&name)
}

fn quoted(word: &str) -> Cow<'_, str> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_./:=@%+,".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

/// The status that an event, a completed item or a hosted tool's call states.
pub(super) fn status(record: &Payload) -> Option<Status> {
    match (&*record.status, &record.success) {
        ("declined", _) => Some(Status::Refused),
        ("failed", _) | (_, Field::Bool(false)) => Some(Status::Failed),
        ("completed", _) | (_, Field::Bool(true)) => Some(Status::Ok),
        _ => None,
    }
}

/// The call that an MCP event or item tells of.
pub(super) fn mcp_call(end: &Payload) -> serde_json::Result<Message> {
    let call = end.invocation.object().unwrap_or(end);
    let name = format!("{}.{}", &*call.server, &*call.tool);
    Ok(Message::new(Role::Call, tool_call::describe(&name, &decode(call.arguments)?)))
}

pub(super) fn mcp_status(end: &Payload) -> Status {
    let result = end.result.object().map(|it| it.ok.object().unwrap_or(it));
    let has_failed = result.is_some_and(|it| it.is_error.0 || !it.error.is_empty());
    if has_failed { Status::Failed } else { status(end).unwrap_or(Status::Ok) }
}

pub(super) fn mcp_output(end: &Payload) -> serde_json::Result<String> {
    let error = end.error.object().map_or("", |error| &error.message);
    let Some(result) = end.result.object().map(|it| it.ok.object().unwrap_or(it)) else {
        return Ok(error.to_owned());
    };
    let text = [error, &result.error, &result.content.joined()].concat();
    // A server should repeat its structured result as JSON text, but many only say "done".
    if text.starts_with(['{', '[']) {
        return Ok(text);
    }
    Ok(tool_call::describe(&text, &decode(result.structured_content)?))
}

/// The names and descriptions of the tools that a search found.
pub(super) fn found(tools: &Field<Tool>) -> String {
    let describe = |it: &Tool| format!("{}: {}\n{}", &*it.name, &*it.description, found(&it.tools));
    tools.objects().map(describe).collect()
}

/// The id of a call's message at this position. The first takes the call's own.
pub(super) fn message_id(id: &str, position: usize) -> Option<String> {
    (!id.is_empty()).then(|| if position == 0 { id.to_owned() } else { format!("{id}:{position}") })
}
