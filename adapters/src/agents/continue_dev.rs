//! Continue: one JSON document for each session, from both the CLI and the editor extensions. The
//! only timestamps are in `sessions.json`, the list beside them.

use std::collections::HashSet;
use std::path::Path;

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use crate::formats::anthropic::Content;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Integer, Text};
use crate::formats::paths::stem;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Environment, ReadError, Reading, Role, TitleRank, Tokens};

pub(super) static CONTINUE: Layout = Layout {
    refine: |_, mut scan| {
        scan.sources.retain(|source| !source.path.ends_with(LIST));
        scan
    },
    // No flag resumes a session by its id.
    resume: Some("cn --fork {id}"),
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_CONTINUE_ROOT/sessions", "CONTINUE_GLOBAL_DIR/sessions"],
            usual: &["~/.continue/sessions"],
            files: &["*.json"],
        }],
        read,
    )
};

const LIST: &str = "sessions.json";
const PLACEHOLDER_TITLES: [&str; 2] = ["Untitled Session", "New Session"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Session<'a> {
    title: Text<'a>,
    workspace_directory: Text<'a>,
    chat_model_title: Text<'a>,
    history: Field<'a, Item<'a>>,
    usage: Field<'a, Usage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Item<'a> {
    message: Field<'a, ChatMessage<'a>>,
    reasoning: Field<'a, Reasoning<'a>>,
    #[serde(alias = "toolCallState")]
    tool_call_states: Field<'a, CallState<'a>>,
    conversation_summary: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ChatMessage<'a> {
    role: Text<'a>,
    content: Content<'a>,
    tool_call_id: Text<'a>,
    usage: Field<'a, Usage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Reasoning<'a> {
    text: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct CallState<'a> {
    tool_call_id: Text<'a>,
    tool_call: Value,
    output: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Usage<'a> {
    model: Text<'a>,
    prompt_tokens: Integer,
    completion_tokens: Integer,
    prompt_tokens_details: Field<'a, CacheUsage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CacheUsage {
    cached_tokens: Integer,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ListEntry<'a> {
    session_id: Text<'a>,
    date_created: Field<'a>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let document = json::read_document(source)?;
    let session: Session = serde_json::from_str(&document)?;
    let id = stem(source);
    let started = started(source, &id, reading.environment);
    let mut chat = Chat::new(&id);
    let mut turn = chat.at(None, reading);

    let details = turn.details();
    details.started = started;
    details.model = session.chat_model_title.owned();
    details.cwd = session.workspace_directory.given().map(|it| match it.strip_prefix("file://") {
        Some(path) => percent_decode_str(path).decode_utf8_lossy().into_owned(),
        None => it.to_owned(),
    });
    if !PLACEHOLDER_TITLES.contains(&&*session.title) {
        details.offer_title(TitleRank::Generated, &session.title);
    }
    turn.add_tokens(session.usage.object().map(Usage::tokens).unwrap_or_default());

    let mut answered = HashSet::new();
    for item in session.history.objects() {
        item.write(&mut answered, &mut turn);
    }
    Ok(())
}

/// The list is not in `companions`: it changes with every session, so all sessions would be read
/// again each time.
fn started(source: &Path, id: &str, environment: &Environment) -> Option<Timestamp> {
    let list = json::read_document(&source.with_file_name(LIST)).ok()?;
    let list: Vec<ListEntry> = serde_json::from_str(&list).ok()?;
    list.iter().find(|entry| &*entry.session_id == id)?.date_created.time(environment)
}

impl Usage<'_> {
    fn tokens(&self) -> Tokens {
        let cached = self.prompt_tokens_details.object().map_or(0, |it| it.cached_tokens.or_zero());
        let input = self.prompt_tokens.or_zero().saturating_sub(cached);
        Tokens { input, output: self.completion_tokens.or_zero(), cached }
    }
}

impl Item<'_> {
    /// `answered` holds the calls whose results are already written, because the editor extensions
    /// repeat each result as a message.
    fn write<'a>(&'a self, answered: &mut HashSet<&'a str>, turn: &mut TurnWriter) {
        let Some(message) = self.message.object() else { return };
        if let Some(model) = message.usage.object().and_then(|usage| usage.model.owned()) {
            turn.details().model = Some(model);
        }
        turn.say(Role::Reasoning, self.reasoning.object().map_or("", |it| &it.text));
        let text = message.content.text();
        match &*message.role {
            // The CLI also stores the summary as a message. It is written once, below.
            _ if text == *self.conversation_summary => {}
            "user" => turn.say(Role::User, &text),
            "assistant" => turn.say(Role::Assistant, &text),
            "thinking" => turn.say(Role::Reasoning, &text),
            "tool" if !answered.remove(&*message.tool_call_id) => {
                turn.result(&message.tool_call_id, CallResult::text(&text));
            }
            _ => {}
        }
        for state in self.tool_call_states.objects() {
            let (id, function) = (&*state.tool_call_id, &state.tool_call["function"]);
            turn.call(id, function["name"].as_str().unwrap_or(""), &function["arguments"]);
            let call_result = CallResult::value(&state.output);
            if !call_result.output.is_empty() {
                let exit_code = failure_code(&call_result.output);
                turn.result(id, call_result.exit_code(exit_code));
                answered.insert(id);
            }
        }
        turn.say(Role::Summary, &self.conversation_summary);
    }
}

/// The exit code of a failed command. A reported success is not taken as 0, because a command that
/// fails with nothing on stderr is stored as successful too.
fn failure_code(output: &str) -> Option<i32> {
    let rest = output.strip_prefix("Error executing tool Bash: Error (exit code ")?;
    rest.split_once(')')?.0.parse().ok()
}
