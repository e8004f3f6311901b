//! The parts of a response: pieces of the reply, reasoning, tool calls, edits and notices.

use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::TurnWriter;
use crate::formats::diff;
use crate::formats::json::{Field, Flag, Integer, Text};
use crate::formats::raw_json::RawList;
use crate::formats::tools::CallResult;
use crate::formats::vscode::Uri;
use crate::{Message, Role, Status};

const CALL: &str = "toolInvocationSerialized";
/// Parts that only steer the editor's display.
const BOOKKEEPING: &[&str] = &[
    "clearToPreviousToolInvocation",
    "codeblockUri",
    "disabledClaudeHooks",
    "mcpServersStarting",
    "multiDiffData",
    "prepareToolInvocation",
    "undoStop",
];
const AROUND_EDITS: [&str; 4] = ["codeblockUri", "notebookEditGroup", "textEditGroup", "undoStop"];
const NOTICES: &[&str] = &[
    "command",
    "confirmation",
    "elicitation",
    "elicitationSerialized",
    "extensions",
    "hook",
    "info",
    "progressMessage",
    "progressTask",
    "progressTaskSerialized",
    "pullRequest",
    "questionCarousel",
    "treeData",
    "warning",
    "workspaceEdit",
];
/// The values of `ToolConfirmKind` for a call that the user denied or skipped.
const NOT_ALLOWED: [u64; 2] = [0, 5];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Part<'a> {
    kind: Text<'a>,
    value: TextValue<'a>,
    content: TextValue<'a>,
    inline_reference: Field<'a, Reference<'a>>,
    tool_id: Text<'a>,
    tool_call_id: Text<'a>,
    is_confirmed: Value,
    result_error: Field<'a>,
    invocation_message: TextValue<'a>,
    past_tense_message: TextValue<'a>,
    result_details: Field<'a, Exchange<'a>>,
    tool_specific_data: Field<'a, Terminal<'a>>,
    uri: Field<'a, Uri<'a>>,
    edits: Value,
}

/// A file, a range in a file, or a symbol.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Reference<'a> {
    name: Text<'a>,
    uri: Field<'a, Uri<'a>>,
    #[serde(flatten)]
    file: Uri<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Exchange<'a> {
    is_error: Flag,
    input: Text<'a>,
    output: TextValue<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Terminal<'a> {
    command: Text<'a>,
    command_line: Field<'a, CommandLine<'a>>,
    terminal_command_output: TextValue<'a>,
    terminal_command_state: Field<'a, CommandState>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct CommandLine<'a> {
    original: Text<'a>,
    tool_edited: Text<'a>,
    user_edited: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CommandState {
    exit_code: Integer,
}

/// Strings, bare or wrapped in objects.
#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct TextValue<'a>(Field<'a, Wrapped<'a>>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Wrapped<'a> {
    text: Text<'a>,
    value: Text<'a>,
    /// Set on images and other data in base64.
    mime_type: Text<'a>,
}

impl TextValue<'_> {
    pub(super) fn text(&self) -> String {
        let pieces = self.0.items().iter().filter_map(|item| {
            let wrapped = item.object().filter(|it| !it.mime_type.starts_with("image/"));
            wrapped.and_then(|it| it.text.given().or(it.value.given())).or(item.text())
        });
        pieces.collect::<Vec<_>>().join("\n")
    }
}

/// `outputs` has the id of each call and what the model was given as its result, in order.
pub(super) fn write(
    request_id: &str,
    parts: &RawList<Part>,
    outputs: &[(&str, String)],
    turn: &mut TurnWriter,
) {
    // Earlier releases give a part another id than the model's, so only the order links them.
    let calls = parts.objects().filter(|(part, _)| &*part.kind == CALL).count();
    let mut in_order = outputs.iter().filter(|_| calls == outputs.len());
    // The editor shows an edit inside a code block, whose fences are parts of their own.
    let kinds = Vec::from_iter(parts.objects().map(|(part, _)| &*part.kind));
    let is_edit = |index: usize| kinds.get(index).is_some_and(|kind| AROUND_EDITS.contains(kind));
    let (mut reply, mut reply_id) = (String::new(), String::new());
    for (index, (part, json)) in parts.objects().enumerate() {
        let id = format!("{request_id}/{index}");
        if let Some(text) = part.reply_text() {
            if text.trim() == "```" && (is_edit(index.wrapping_sub(1)) || is_edit(index + 1)) {
                continue;
            }
            if reply.is_empty() {
                reply_id = id;
            }
            reply += &text;
            continue;
        }
        match &*part.kind {
            "thinking" if part.value.text().is_empty() => {}
            "thinking" => {
                end_reply(&reply_id, &mut reply, turn);
                turn.say_with_id(id, Role::Reasoning, &part.value.text());
            }
            CALL => {
                end_reply(&reply_id, &mut reply, turn);
                let call_id = part.tool_call_id.given();
                let by_id = outputs.iter().find(|(id, _)| id.split("__vscode").next() == call_id);
                part.write_call(by_id.or(in_order.next()).map_or("", |(_, output)| output), turn);
            }
            "textEditGroup" | "notebookEditGroup" => {
                end_reply(&reply_id, &mut reply, turn);
                part.edit().into_iter().for_each(|edit| turn.push(edit.with_id(&id)));
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            kind if NOTICES.contains(&kind) => turn.keep_json(kind, json),
            kind => turn.keep_unknown_json(kind, json),
        }
    }
    end_reply(&reply_id, &mut reply, turn);
}

fn end_reply(id: &str, reply: &mut String, turn: &mut TurnWriter) {
    // Fences with nothing between them are no reply.
    if reply.contains(|letter: char| letter != '`' && !letter.is_whitespace()) {
        turn.say_with_id(id, Role::Assistant, reply.trim());
    }
    reply.clear();
}

/// The strings under these keys, at any depth.
pub(super) fn texts<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a str> {
    let of_field = |(key, value): (&String, &'a Value)| match value.as_str() {
        Some(text) if keys.contains(&key.as_str()) && !text.is_empty() => vec![text],
        _ => texts(value, keys),
    };
    match value {
        Value::Array(items) => items.iter().flat_map(|item| texts(item, keys)).collect(),
        Value::Object(fields) => fields.iter().flat_map(of_field).collect(),
        _ => Vec::new(),
    }
}

impl Part<'_> {
    fn reply_text(&self) -> Option<String> {
        Some(match &*self.kind {
            "" => self.value.text(),
            "markdownContent" | "markdownVuln" => self.content.text(),
            "inlineReference" => {
                self.inline_reference.object().and_then(Reference::name).unwrap_or("").to_owned()
            }
            _ => return None,
        })
    }

    fn write_call(&self, sent_output: &str, turn: &mut TurnWriter) {
        let command = self.tool_specific_data.object().and_then(Terminal::command);
        let (call, output) = command.unwrap_or_else(|| self.call());
        // The model's id links nothing here, and a command's id would change with it.
        turn.start("", vec![call]);
        let output = if output.is_empty() { sent_output } else { &output };
        turn.result_with("", CallResult::text(output), self.status());
    }

    fn status(&self) -> Option<Status> {
        let kind = self.is_confirmed["type"].as_u64();
        if self.is_confirmed == false || kind.is_some_and(|it| NOT_ALLOWED.contains(&it)) {
            return Some(Status::Refused);
        }
        let is_error = self.result_details.object().is_some_and(|it| it.is_error.0);
        (is_error || self.result_error.is_set()).then_some(Status::Failed)
    }

    fn call(&self) -> (Message, String) {
        let exchange = self.result_details.object();
        let done = Some(self.past_tense_message.text()).filter(|text| !text.is_empty());
        let what = done.unwrap_or_else(|| self.invocation_message.text());
        let input = exchange.map_or("", |it| &it.input);
        (
            Message::new(Role::Call, [&*self.tool_id, &what, input].join("\n").trim()),
            exchange.map(|it| it.output.text()).unwrap_or_default(),
        )
    }

    /// The editor stores only an edit's new text, so the diff has only additions. A new cell of a
    /// notebook has its text in `source`.
    fn edit(&self) -> Option<Message> {
        let added = texts(&self.edits, &["text", "source"]).into_iter().map(diff::inserted);
        Some(Message::edit(self.uri.object()?.path()?, Vec::from_iter(added).join("\n")))
    }
}

impl Reference<'_> {
    fn name(&self) -> Option<&str> {
        self.name.given().or(self.file.path()).or_else(|| self.uri.object()?.path())
    }
}

impl Terminal<'_> {
    fn command(&self) -> Option<(Message, String)> {
        let forms =
            self.command_line.object().map(|it| [&it.user_edited, &it.tool_edited, &it.original]);
        let line = forms.into_iter().flatten().chain([&self.command]).find_map(Text::given)?;
        let exit_code = self.terminal_command_state.object().and_then(|it| it.exit_code.get());
        let output = self.terminal_command_output.text();
        Some((Message::command(line, exit_code), output))
    }
}
