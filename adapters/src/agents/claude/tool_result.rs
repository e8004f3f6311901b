//! What a tool's result says: how the call ended, and what the user answered through it.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::edits::Replacement;
use super::record::Record;
use super::tools::CallKind;
use crate::formats::json::{Field, Flag, Integer, Text};
use crate::{Outcome, Status};

/// How refusals begin, for releases that do not mark them with `toolDenialKind`.
const REFUSALS: &[&str] = &[
    "The user doesn't want to ",
    "[Request interrupted by user for tool use]",
    "Permission to use ",
    "Permission for this ",
    "Claude requested permissions ",
    "This command requires approval",
    "PreToolUse:",
    "Hook PreToolUse:",
];

/// How a command's output begins if the command goes on running, up to the id of its task.
const BACKGROUND_NOTICES: &[&str] = &[
    "Command running in background with ID: ",
    "Command was manually backgrounded by user with ID: ",
    "Command did not complete within its ",
];

/// A record's `toolUseResult`: the fields of all tools together.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct ResultDetails<'a> {
    persisted_output_path: Text<'a>,
    /// In each block of an MCP tool's result.
    text: Text<'a>,

    interrupted: Flag,
    /// Set if the exit code was not 0 but is no error, as when `grep` finds nothing.
    return_code_interpretation: Text<'a>,
    background_task_id: Text<'a>,
    is_async: Flag,
    agent_id: Text<'a>,

    /// Of `BashOutput`.
    pub shell_id: Text<'a>,
    pub status: Text<'a>,
    pub exit_code: Integer,
    /// Of `TaskStop`, which was once `KillShell`.
    #[serde(rename = "task_id")]
    pub stopped_task: Text<'a>,
    #[serde(rename = "shell_id")]
    pub stopped_shell: Text<'a>,
    pub message: Text<'a>,

    pub r#type: Text<'a>,
    pub file_path: Text<'a>,
    pub original_file: Field<'a>,
    pub original_file_contents: Field<'a>,
    pub old_string: Field<'a>,
    pub new_string: Text<'a>,
    pub replace_all: Flag,
    pub edits: Field<'a, Replacement<'a>>,
    /// Left undecoded, because searches have a large one too.
    content: Option<&'a RawValue>,
    /// The edit was held for review, and the file is unchanged.
    staged: Flag,

    questions: Field<'a, Question<'a>>,
    /// Both by the text of the question.
    answers: Option<&'a RawValue>,
    annotations: Option<&'a RawValue>,
    response: Text<'a>,
    /// Set if nobody answered, and the dialog closed by itself.
    afk_timeout_ms: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Question<'a> {
    question: Text<'a>,
}

fn decode<T: DeserializeOwned>(json: Option<&RawValue>) -> Option<T> {
    serde_json::from_str(json?.get()).ok()
}

impl ResultDetails<'_> {
    pub(super) fn written_content(&self) -> Option<String> {
        decode(self.content)
    }

    /// What the user chose or typed in answer to `AskUserQuestion`, a line for each answer or note.
    fn answers(&self) -> Option<String> {
        if !self.questions.is_set() || self.afk_timeout_ms.is_set() {
            return None;
        }
        let answers: HashMap<String, Value> = decode(self.answers).unwrap_or_default();
        let annotations: Value = decode(self.annotations).unwrap_or_default();
        let lines = self.questions.objects().flat_map(|Question { question }| {
            let answer = answers.get(&**question).and_then(Value::as_str);
            [answer, annotations[&**question]["notes"].as_str()]
        });
        Some(Vec::from_iter(lines.flatten().chain(self.response.given())).join("\n"))
    }
}

/// One `tool_result` block, with the record that holds it.
pub(super) struct ToolResult<'a> {
    pub record: &'a Record<'a>,
    /// Without the tags around it.
    pub output: &'a str,
    pub is_error: bool,
}

impl<'a> ToolResult<'a> {
    pub(super) fn details(&self) -> Option<&'a ResultDetails<'a>> {
        self.record.tool_use_result.object()
    }

    /// How the call ended, and its output without the line that gives the exit code.
    pub(super) fn outcome(&self, kind: CallKind) -> (Outcome, &'a str) {
        let has = |flag: fn(&ResultDetails) -> bool| self.details().is_some_and(flag);
        let status = if self.is_refusal() || has(|it| it.staged.0) {
            Status::Refused
        } else if self.is_error {
            Status::Failed
        } else if kind == CallKind::BackgroundCommand || self.background_task(kind).is_some() {
            Status::Running
        } else if has(|it| it.interrupted.0) {
            Status::Failed
        } else {
            Status::Ok
        };
        if kind != CallKind::Command {
            return (status.into(), self.output);
        }
        if let Some(code) = gemini_exit_code(self.output) {
            return (
                code.parse().map_or(status.into(), |it| Outcome::exited(Some(it))),
                self.output,
            );
        }
        // Success carries no number; nor does a time-out, or any failure in 1.x.
        let (first_line, rest) = self.output.split_once('\n').unwrap_or((self.output, ""));
        let code = first_line.strip_prefix("Exit code ").and_then(|code| code.trim().parse().ok());
        match status {
            Status::Failed if self.is_error && code.is_some() => (Outcome::exited(code), rest),
            Status::Ok if !has(|it| !it.return_code_interpretation.is_empty()) => {
                (Outcome::exited(Some(0)), self.output)
            }
            _ => (status.into(), self.output),
        }
    }

    fn is_refusal(&self) -> bool {
        self.is_error
            && match self.record.tool_denial_kind.given() {
                Some(kind) => kind != "interrupted",
                None => REFUSALS.iter().any(|refusal| self.output.starts_with(refusal)),
            }
    }

    /// The id of the task in which the command or subagent goes on running.
    pub(super) fn background_task(&self, kind: CallKind) -> Option<&'a str> {
        let recorded = self.details().and_then(|it| {
            it.background_task_id.given().or(it.agent_id.given().filter(|_| it.is_async.0))
        });
        recorded.or_else(|| {
            let is_notice = matches!(kind, CallKind::Command | CallKind::BackgroundCommand)
                && BACKGROUND_NOTICES.iter().any(|notice| self.output.starts_with(notice));
            let (_, rest) = self.output.lines().next().filter(|_| is_notice)?.split_once("ID: ")?;
            rest.split(['.', ')', ' ']).next()
        })
    }

    /// What the user typed on refusing the call, or answered to its questions.
    pub(super) fn user_words(&self) -> Option<String> {
        if !self.is_refusal() {
            return self.details()?.answers();
        }
        let (_, remark) = self.output.split_once("he user said:")?;
        let remark = remark.split("\n\nNote: The user's next message").next()?.trim();
        if !remark.starts_with("The user wants to clarify") {
            return Some(remark.to_owned());
        }
        // Claude Code's own wording, around the answers that were given so far.
        let answers = remark.lines().filter_map(|line| line.strip_prefix("  Answer: "));
        Some(Vec::from_iter(answers).join("\n"))
    }

    /// An MCP tool's whole output, which the record may hold though the model got only a preview.
    pub(super) fn mcp_output(&self) -> Option<String> {
        let texts = self.record.tool_use_result.objects().filter_map(|block| block.text.given());
        Some(Vec::from_iter(texts).join("\n")).filter(|whole| whole.len() > self.output.len())
    }

    /// The path of the side file, if the output is only a preview of it or a pointer to it.
    pub(super) fn side_file(&self) -> Option<&'a str> {
        self.details().and_then(|it| it.persisted_output_path.given()).or_else(|| {
            let notice = match self.output.strip_prefix("<persisted-output>") {
                Some(preview) => preview.trim_start(),
                None => self.output.strip_prefix("Error: result (")?,
            };
            let (_, path) = notice.lines().next()?.split_once(" saved to")?;
            Some(path.trim_end_matches(['.', ' ']))
        })
    }
}

/// From the report of Gemini CLI's shell, which iFlow uses.
fn gemini_exit_code(output: &str) -> Option<&str> {
    let report = output.strip_prefix("Command: ").filter(|it| it.contains("\nDirectory: "))?;
    report.rsplit_once("\nExit Code: ")?.1.lines().next()
}
