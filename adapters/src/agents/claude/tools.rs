//! Turns a tool's input into a command, an edit or a call.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::formats::json::{Field, Flag, Text};
use crate::formats::{diff, tool_call};
use crate::{Message, Role};

pub(super) struct ToolUse {
    pub message: Message,
    /// Whether the result tells how a command ended. That of a background command does not.
    pub awaits_exit: bool,
}

/// The inputs of the shell and of the editing tools.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Input<'a> {
    command: Text<'a>,
    run_in_background: Flag,
    file_path: Text<'a>,
    notebook_path: Text<'a>,
    content: Text<'a>,
    new_source: Text<'a>,
    old_string: Text<'a>,
    new_string: Text<'a>,
    edits: Field<'a, Input<'a>>,
}

pub(super) fn read(name: &str, input: &RawValue) -> serde_json::Result<ToolUse> {
    let interpret: fn(&Input) -> Option<ToolUse> = match name {
        // The names in lower case are iFlow's.
        "Bash" | "PowerShell" | "run_shell_command" => |input| input.command(),
        "Write" | "write_file" => |input| input.edit(diff::created(&input.content)),
        "Edit" | "replace" => |input| input.edit(input.replacement()),
        "MultiEdit" => |input| {
            let edits = input.edits.objects();
            input.edit(edits.map(Input::replacement).collect::<Vec<_>>().join("\n@@\n"))
        },
        "NotebookEdit" => |input| input.edit(diff::created(&input.new_source)),
        _ => return call(name, input),
    };
    let fields: Field<Input> = serde_json::from_str(input.get())?;
    fields.object().and_then(interpret).map_or_else(|| call(name, input), Ok)
}

fn call(name: &str, input: &RawValue) -> serde_json::Result<ToolUse> {
    let text = tool_call::describe(name, &serde_json::from_str(input.get())?);
    Ok(ToolUse { message: Message::new(Role::Call, text), awaits_exit: false })
}

impl Input<'_> {
    fn command(&self) -> Option<ToolUse> {
        let message = Message::command(self.command.given()?, None);
        Some(ToolUse { message, awaits_exit: !self.run_in_background.0 })
    }

    fn edit(&self, diff: String) -> Option<ToolUse> {
        let path = self.file_path.given().or(self.notebook_path.given())?;
        Some(ToolUse { message: Message::edit(path, diff), awaits_exit: false })
    }

    fn replacement(&self) -> String {
        diff::replaced(&self.old_string, &self.new_string)
    }
}
