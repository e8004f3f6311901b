//! Turns a tool's input into a command, an edit or a call.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::edits::{self, Replacement};
use crate::formats::json::{Field, Flag, Text};
use crate::formats::{diff, tool_call};
use crate::{Message, Role};

pub(super) struct ToolUse {
    pub message: Message,
    pub kind: CallKind,
    /// What the model says that a command does.
    pub description: Option<String>,
}

/// What must be remembered of a call to understand its result.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum CallKind {
    Command,
    /// Its result says only that it has started.
    BackgroundCommand,
    /// With a hash of the diff.
    Edit(u64),
    Other,
}

/// The inputs of the shell and of the editing tools.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Input<'a> {
    command: Text<'a>,
    description: Text<'a>,
    run_in_background: Flag,
    file_path: Text<'a>,
    notebook_path: Text<'a>,
    content: Text<'a>,
    new_source: Text<'a>,
    old_string: Text<'a>,
    new_string: Text<'a>,
    edits: Field<'a, Replacement<'a>>,
}

pub(super) fn read(name: &str, input: &RawValue) -> serde_json::Result<ToolUse> {
    let interpret: fn(&Input) -> Option<ToolUse> = match name {
        // The names in lower case are iFlow's.
        "Bash" | "PowerShell" | "run_shell_command" => |input| input.command(),
        "Write" | "write_file" => |input| input.write(),
        "Edit" | "replace" => {
            |input| input.edit(diff::replaced(&input.old_string, &input.new_string))
        }
        "MultiEdit" => |input| input.edit(edits::joined_diff(&input.edits)),
        "NotebookEdit" => |input| input.edit(diff::inserted(&input.new_source)),
        _ => return call(name, input),
    };
    let fields: Field<Input> = serde_json::from_str(input.get())?;
    fields.object().and_then(interpret).map_or_else(|| call(name, input), Ok)
}

fn call(name: &str, input: &RawValue) -> serde_json::Result<ToolUse> {
    let text = tool_call::describe(name, &serde_json::from_str(input.get())?);
    Ok(ToolUse {
        message: Message::new(Role::Call, text),
        kind: CallKind::Other,
        description: None,
    })
}

impl Input<'_> {
    fn command(&self) -> Option<ToolUse> {
        let kind =
            if self.run_in_background.0 { CallKind::BackgroundCommand } else { CallKind::Command };
        let message = Message::command(self.command.given()?, None);
        Some(ToolUse { message, kind, description: self.description.owned() })
    }

    fn write(&self) -> Option<ToolUse> {
        Some(ToolUse::of_edit(diff::written(self.file_path.given()?, &self.content)))
    }

    fn edit(&self, diff: String) -> Option<ToolUse> {
        let path = self.file_path.given().or(self.notebook_path.given())?;
        Some(ToolUse::of_edit(Message::edit(path, diff)))
    }
}

impl ToolUse {
    fn of_edit(message: Message) -> Self {
        Self { kind: CallKind::Edit(edits::hash(&message.text)), message, description: None }
    }
}
