//! What is sent to the model after a reply: tools' results, with the user's words among them.

use std::borrow::Cow;

use serde::Deserialize;

use crate::Status;
use crate::formats::json::Text;
use crate::formats::tools::{CallResult, exit_code_in};

const USER_TAGS: [&str; 4] = ["task", "user_message", "feedback", "answer"];
/// One of [`USER_TAGS`] holds the user's text only if it comes first, or after a line that starts
/// with one of these. Elsewhere the tag is part of a file or a tool's output.
const USER_TAG_INTROS: [&str; 5] =
    ["The user ", "New instructions", "New message", "[The user ", "</explicit_instructions>"];

/// How Roo reports a denial, an approval or an error, on the first line of a result.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Report<'a> {
    status: Text<'a>,
    feedback: Text<'a>,
}

impl<'a> Report<'a> {
    fn of(text: &'a str) -> Self {
        let line = text.lines().next().filter(|line| line.starts_with(r#"{"status":"#));
        line.and_then(|line| serde_json::from_str(line).ok()).unwrap_or_default()
    }
}

/// A text, taken apart around the user's words.
#[derive(Default)]
pub(super) struct Split<'a> {
    pub before: &'a str,
    pub typed: Cow<'a, str>,
    pub after: &'a str,
}

pub(super) fn split(text: &str) -> Split<'_> {
    let report = Report::of(text);
    if let ("denied" | "approved", Some(typed)) = (&*report.status, report.feedback.owned()) {
        let before = text.split_once('\n').map_or("", |(_, output)| output.trim_start());
        return Split { before, typed: typed.into(), after: "" };
    }
    let tagged = USER_TAGS.iter().find_map(|tag| {
        let (before, rest) = text.split_once(&format!("<{tag}>"))?;
        let (typed, after) = rest.split_once(&format!("</{tag}>"))?;
        let is_intro = |line: &str| USER_TAG_INTROS.iter().any(|intro| line.starts_with(intro));
        let split = Split { before: before.trim(), typed: typed.into(), after };
        before.trim().lines().next_back().is_none_or(is_intro).then_some(split)
    });
    tagged.unwrap_or(Split { before: text, ..Split::default() })
}

/// The tool and the output in `[read_file for 'a.rs'] Result: ...`.
pub(super) fn split_heading(text: &str) -> Option<(&str, &str)> {
    let (call, output) = text.strip_prefix('[')?.split_once("] Result:")?;
    Some((call.split(' ').next()?, output.trim_start()))
}

pub(super) fn call_result(output: &str) -> CallResult {
    let status = output.split("Output:").next().unwrap_or_default().lines().take(3);
    let exit_code = status.flat_map(|line| line.split(". ")).find_map(exit_code_in);
    // Cline reports the file as it was saved, after the user's changes and the editor's formatter.
    let saved = || {
        let (_, rest) = output.split_once("<final_file_content path=")?.1.split_once(">\n")?;
        Some(rest.rsplit_once("\n</final_file_content>")?.0)
    };
    CallResult::text(output).exit_code(exit_code).files(None, saved())
}

pub(super) fn status(text: &str, is_error: bool) -> Status {
    match &*Report::of(text).status {
        "denied" => Status::Refused,
        "error" => Status::Failed,
        _ if text.starts_with("The user denied") => Status::Refused,
        _ if is_error || text.starts_with("The tool execution failed") => Status::Failed,
        _ => Status::Ok,
    }
}
