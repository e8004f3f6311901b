//! The message parts of Gemini's API, and the fixed texts that Gemini CLI and its forks put in
//! them.

use serde::Deserialize;
use serde_json::Value;

use super::chat::TurnWriter;
use super::json::{Field, Flag, Integer, Text};
use super::tags;
use super::tools::CallResult;
use crate::{Role, Tokens};

const INJECTED_TAGS: &[&str] =
    &["session_context", "loaded_context", "hook_context", "system-reminder"];
const INJECTED_OPENINGS: &[&str] = &["[Function Response:", "System: Please continue."];
/// In what a subagent is told when it has run out of turns or time.
const LAST_CHANCE: &str = "You have one final chance to complete the task";
/// What follows a prompt that mentions files with `@`.
const ATTACHMENTS: &str = "--- Content from referenced files ---";
const SUMMARY_TRAILER: &str = "Resume the prior task using the summary above.";
const REPLY_TO_SUMMARY: &str = "Got it. Thanks for the additional context!";
const SHELL: &str = "run_shell_command";

/// A string, or a list of strings and parts.
#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
pub(crate) struct Parts<'a>(Field<'a, Part<'a>>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Part<'a> {
    text: Text<'a>,
    thought: Flag,
    function_call: Field<'a, Function<'a>>,
    function_response: Field<'a, Function<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Function<'a> {
    id: Text<'a>,
    name: Text<'a>,
    args: Value,
    response: Value,
}

impl Parts<'_> {
    /// Writes what the user typed, or a compaction summary that was stored as a user message.
    pub(crate) fn write_prompt(&self, turn: &mut TurnWriter) {
        let whole = self.text();
        let typed = tags::without_outer(before(&whole, ATTACHMENTS), INJECTED_TAGS).trim();
        let opens_with = |opening: &&str| typed.starts_with(opening);
        if ["<state_snapshot>", "<scratchpad>"].iter().any(opens_with) {
            self.write_summary(turn);
        } else if INJECTED_OPENINGS.iter().any(opens_with)
            || typed.lines().take(1).any(|it| it.contains(LAST_CHANCE))
        {
            self.write_context(turn);
        } else {
            turn.say_within(Role::User, &whole, typed);
        }
    }

    /// For a prompt whose typed form is recorded apart.
    pub(crate) fn write_expansion(&self, typed: &str, turn: &mut TurnWriter) {
        turn.say(Role::User, typed.trim());
        turn.expansion(&self.text(), typed);
    }

    pub(crate) fn write_context(&self, turn: &mut TurnWriter) {
        turn.say(Role::Context, self.text().trim());
    }

    pub(crate) fn write_summary(&self, turn: &mut TurnWriter) {
        let text: String = self.texts(false).collect();
        let (before, rest) = text.split_once("<state_snapshot>").unwrap_or(("", &text));
        let trailer = || rest.split_at(rest.find(SUMMARY_TRAILER).unwrap_or(rest.len()));
        let (summary, after) = rest.split_once("</state_snapshot>").unwrap_or_else(trailer);
        turn.say(Role::Context, before.trim());
        turn.say(Role::Summary, summary.trim());
        turn.say(Role::Context, after.trim());
    }

    /// The agent puts this fixed reply after each summary.
    pub(crate) fn answers_summary(&self) -> bool {
        self.texts(false).eq([REPLY_TO_SUMMARY])
    }

    pub(crate) fn text(&self) -> String {
        self.texts(false).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn write_thoughts(&self, turn: &mut TurnWriter) {
        turn.say(Role::Reasoning, &self.texts(true).collect::<String>());
    }

    pub(crate) fn write_reply(&self, turn: &mut TurnWriter) {
        let text: String = self.texts(false).collect();
        turn.say(if self.answers_summary() { Role::Context } else { Role::Assistant }, &text);
    }

    pub(crate) fn write_calls(&self, turn: &mut TurnWriter) {
        for call in self.parts().filter_map(|part| part.function_call.object()) {
            turn.call(&call.id, &call.name, &call.args);
        }
    }

    /// Each result, with the id of its call.
    pub(crate) fn results(&self) -> impl Iterator<Item = (&str, CallResult)> {
        self.parts().filter_map(|part| part.function_response.object()).map(|result| {
            let call_result = CallResult::value(&result.response);
            let output = unwrapped(&call_result.output);
            let report = (&*result.name == SHELL).then(|| shell_report(output)).flatten();
            let failed = result.response.get("error").is_some();
            let plain =
                || CallResult::text(output).failed(failed.then_some(true)).completed(!failed);
            (&*result.id, report.unwrap_or_else(plain))
        })
    }

    fn parts(&self) -> impl Iterator<Item = &Part<'_>> {
        self.0.objects()
    }

    fn texts(&self, thought: bool) -> impl Iterator<Item = &str> {
        self.0.items().iter().filter_map(move |item| match item.object() {
            Some(part) => (part.thought.0 == thought).then_some(&*part.text),
            None => item.text().filter(|_| !thought),
        })
    }
}

fn before<'a>(text: &'a str, marker: &str) -> &'a str {
    text.split_once(marker).map_or(text, |(start, _)| start)
}

fn unwrapped(output: &str) -> &str {
    let inside = output.strip_prefix("<untrusted_context>\n");
    inside.and_then(|it| it.strip_suffix("\n</untrusted_context>")).unwrap_or(output)
}

/// Parses the shell tool's report, in which lines such as `Exit Code: 2` surround the output. Later
/// releases omit an exit code of 0.
fn shell_report(report: &str) -> Option<CallResult> {
    let mut output =
        report.strip_prefix("Output: ").or_else(|| Some(report.split_once("\nOutput: ")?.1))?;
    let mut take_last = |label: &str| {
        let (rest, line) = output.rsplit_once('\n')?;
        let value = line.strip_prefix(label)?;
        output = rest;
        Some(value)
    };
    take_last("Process Group PGID: ");
    take_last("Background PIDs: ");
    let signal = take_last("Signal: ");
    let exit_code = match take_last("Exit Code: ") {
        Some(code) => code.parse().ok(),
        None => signal.is_none().then_some(0),
    };
    take_last("Error: (none)");
    Some(
        CallResult::text(if output == "(empty)" { "" } else { output })
            .exit_code(exit_code)
            .failed(exit_code.is_none().then_some(true)),
    )
}

/// Adds what the agent showed the user of an edit: the whole file, before and after.
pub(crate) fn with_files(result: CallResult, display: &Value) -> CallResult {
    // Qwen Code shortens a large file's contents, and says so in a key such as `newContentTruncated`.
    let mut fields = display.as_object().into_iter().flatten();
    if fields.any(|(key, value)| key.to_ascii_lowercase().contains("truncated") && value == true) {
        return result;
    }
    let after = display["newContent"].as_str();
    result.files(after.map(|_| display["originalContent"].as_str().unwrap_or_default()), after)
}

/// Token counts, under Gemini CLI's short names or the API's long ones.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Usage {
    #[serde(alias = "promptTokenCount")]
    input: Integer,
    #[serde(alias = "candidatesTokenCount")]
    output: Integer,
    #[serde(alias = "cachedContentTokenCount")]
    cached: Integer,
    #[serde(alias = "thoughtsTokenCount")]
    thoughts: Integer,
    #[serde(alias = "totalTokenCount")]
    total: Integer,
}

impl Usage {
    pub(crate) fn tokens(&self) -> Tokens {
        let [input, output, cached, thoughts, total] =
            [self.input, self.output, self.cached, self.thoughts, self.total].map(Integer::or_zero);
        // Some providers already count thoughts as output. The total shows whether this one did.
        let uncounted = thoughts.min(total.saturating_sub(input + output));
        Tokens { input: input.saturating_sub(cached), output: output + uncounted, cached }
    }
}
