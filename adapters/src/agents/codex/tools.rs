//! Turns tool calls into commands, edits and calls, and joins them with their outputs.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::markup::Outcome;
use super::record::{Change, Item, Payload};
use crate::formats::recent::Recent;
use crate::formats::{diff, json, tool_call};
use crate::{Message, Role};

const SHELLS: &[&str] =
    &["shell", "shell_command", "exec_command", "container.exec", "local_shell", EXEC];
const APPLY_PATCH: &str = "apply_patch";
/// In Codex it runs JavaScript that calls the other tools; in Trae it is the shell.
const EXEC: &str = "exec";

/// The calls whose outcome may still come.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Calls(Recent<Call, 32>);

#[derive(Serialize, Deserialize)]
struct Call {
    id: String,
    /// The command whose end the output may tell: this call, or the one that it polls.
    command: Option<String>,
    process: Option<i64>,
}

/// The id of a command's message, and its exit code.
pub(super) type Exit = (String, i32);

impl Calls {
    pub(super) fn start(&mut self, call: &Payload) -> serde_json::Result<Vec<Message>> {
        let (name, arguments) = (name(call), arguments(call)?);
        let id = call.call_id.given().unwrap_or(&call.id);
        let messages = action(name, &arguments).unwrap_or_else(|| {
            vec![Message::new(Role::Call, tool_call::describe(name, &arguments))]
        });
        let command = match (&messages[..], arguments["session_id"].as_i64()) {
            ([Message { role: Role::Command, .. }], _) => Some(id.to_owned()),
            (_, None) => None,
            (_, polled) => self.0.take(|call| call.process == polled).and_then(|call| call.command),
        };
        self.0.add(Call { id: id.to_owned(), command, process: None });
        Ok(numbered(id, messages))
    }

    pub(super) fn is_open(&self, id: &str) -> bool {
        self.0.any(|call| call.id == id)
    }

    pub(super) fn finish(&mut self, result: &Payload) -> (Message, Option<Exit>) {
        let text = match result.output.texts()[..] {
            [only] => Cow::Borrowed(only),
            ref parts => Cow::Owned(parts.join("\n")),
        };
        let Outcome { output, exit_code, process } = Outcome::of(&text);
        let call = self.0.take(|call| call.id == *result.call_id);
        let exit = match call {
            Some(call) if process.is_some() => {
                self.0.add(Call { process, ..call });
                None
            }
            call => call.and_then(|call| call.command).zip(exit_code),
        };
        (output_of(&result.call_id, output), exit)
    }
}

/// Whether a paginated rollout tells this call again, and better, as completed items.
pub(super) fn has_items(call: &Payload) -> bool {
    let name = name(call);
    SHELLS.contains(&name) || name == APPLY_PATCH
}

/// The command, edits or call in a completed item, and the output.
pub(super) fn completed(item: &Item) -> serde_json::Result<Vec<Message>> {
    let (messages, output) = match &*item.r#type {
        "CommandExecution" => {
            let command =
                Message::command(command_line(&item.command.texts()), item.exit_code.get());
            (vec![command], item.aggregated_output.to_owned())
        }
        "FileChange" => {
            let changes = item.changes.object().into_iter().flatten();
            let edits = changes.filter_map(|(path, change)| Some(edits(path, change.object()?)));
            (edits.flatten().collect(), [&*item.stdout, &*item.stderr].concat())
        }
        "McpToolCall" => {
            let name = format!("{}.{}", &*item.server, &*item.tool);
            let text = tool_call::describe(&name, &decode(item.arguments)?);
            (vec![Message::new(Role::Call, text)], item.result.joined())
        }
        _ => return Ok(Vec::new()),
    };
    let mut messages = numbered(&item.id, messages);
    messages.push(output_of(&item.id, output));
    Ok(messages)
}

fn name<'a>(call: &'a Payload) -> &'a str {
    call.name.given().unwrap_or(call.r#type.trim_end_matches("_call"))
}

fn arguments(call: &Payload) -> serde_json::Result<Value> {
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

fn decode(json: Option<&RawValue>) -> serde_json::Result<Value> {
    serde_json::from_str(json.unwrap_or(RawValue::NULL).get())
}

/// The command or the edits that a call stands for.
fn action(name: &str, arguments: &Value) -> Option<Vec<Message>> {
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
    let line = command_line(&argv);
    let patch = argv.last().filter(|_| line.starts_with(APPLY_PATCH));
    patch.and_then(|patch| edits(patch)).or_else(|| Some(vec![Message::command(line, None)]))
}

/// The command as a person would have typed it.
fn command_line(argv: &[&str]) -> String {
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

/// A move edits both of its paths.
fn edits(path: &str, change: &Change) -> Vec<Message> {
    let diff = match &*change.r#type {
        "add" => diff::created(&change.content),
        "delete" => diff::replaced(&change.content, ""),
        _ => change.unified_diff.trim_end_matches('\n').to_owned(),
    };
    match change.move_path.given() {
        Some(destination) => vec![Message::edit(path, ""), Message::edit(destination, diff)],
        None => vec![Message::edit(path, diff)],
    }
}

/// The first message takes the call's own id, by which an exit code finds it.
pub(super) fn numbered(id: &str, mut messages: Vec<Message>) -> Vec<Message> {
    if !id.is_empty() {
        for (position, message) in messages.iter_mut().enumerate() {
            message.id =
                Some(if position == 0 { id.to_owned() } else { format!("{id}:{position}") });
        }
    }
    messages
}

fn output_of(call_id: &str, output: impl Into<String>) -> Message {
    let id = (!call_id.is_empty()).then(|| format!("{call_id}:output"));
    Message { id, ..Message::new(Role::Tool, output) }
}
