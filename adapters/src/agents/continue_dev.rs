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
use crate::formats::openai;
use crate::formats::paths::stem;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Environment, ReadError, Reading, Request, Role, TitleRank};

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
    /// Files and the like that were attached to a prompt.
    context_items: Field<'a, Attachment<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Attachment<'a> {
    content: Text<'a>,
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
    status: Text<'a>,
    output: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Usage<'a> {
    model: Text<'a>,
    total_cost: Field<'a>,
    prompt_tokens: Integer,
    completion_tokens: Integer,
    prompt_tokens_details: Field<'a, CacheUsage>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CacheUsage {
    cached_tokens: Integer,
    cache_write_tokens: Integer,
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

    let items = Vec::from_iter(session.history.objects());
    let last_summary = items.iter().rposition(|item| !item.conversation_summary.is_empty());
    let mut answered = HashSet::new();
    for (index, item) in items.into_iter().enumerate() {
        // A summary covers the item that holds it too.
        turn.active = Some(index) > last_summary;
        item.write(&mut answered, &mut turn);
        turn.active = Some(index) >= last_summary;
        turn.say(Role::Summary, &item.conversation_summary);
    }
    // Replies have counts too, but a fork copies those and does not say so, and a compaction drops them.
    session
        .usage
        .objects()
        .for_each(|total| turn.add_request(Request { time: started, ..total.request(&id) }));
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
    fn request(&self, session: &str) -> Request {
        let cache = self.prompt_tokens_details.object().copied().unwrap_or_default();
        let counts = [
            self.prompt_tokens,
            self.completion_tokens,
            cache.cached_tokens,
            cache.cache_write_tokens,
        ];
        let (usage, cost) = (openai::usage(counts.map(Integer::or_zero)), self.total_cost.number());
        Request { id: format!("total of {session}"), usage, cost, ..Request::default() }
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
            // The CLI also stores the summary as a message. It is written once, by the caller.
            _ if text == *self.conversation_summary => {}
            "user" => turn.say(Role::User, &text),
            "assistant" => turn.say(Role::Assistant, &text),
            "thinking" => turn.say(Role::Reasoning, &text),
            "tool" if !answered.remove(&*message.tool_call_id) => {
                turn.result(&message.tool_call_id, CallResult::text(&text));
            }
            "tool" => {}
            "system" => turn.system(&text),
            role => turn.unknown(role, &text.into()),
        }
        // Those of a result repeat it.
        if &*message.role == "user" {
            self.context_items.objects().for_each(|item| turn.say(Role::Context, &item.content));
        }
        for state in self.tool_call_states.objects() {
            let (id, function) = (&*state.tool_call_id, &state.tool_call["function"]);
            turn.call(id, function["name"].as_str().unwrap_or(""), &function["arguments"]);
            let call_result = CallResult::value(&state.output);
            let has_output = !call_result.output.is_empty();
            let exit_code = failure_code(&call_result.output);
            let call_result = (call_result.exit_code(exit_code))
                .failed((&*state.status == "errored").then_some(true))
                .completed(&*state.status == "done")
                .refused(&*state.status == "canceled");
            if has_output {
                answered.insert(id);
            }
            if has_output || call_result.status.is_some() || call_result.failed.is_some() {
                turn.result(id, call_result);
            }
        }
    }
}

/// The exit code of a failed command. A reported success is not taken as 0, because a command that
/// fails with nothing on stderr is stored as successful too.
fn failure_code(output: &str) -> Option<i32> {
    let rest = output.strip_prefix("Error executing tool Bash: Error (exit code ")?;
    rest.split_once(')')?.0.parse().ok()
}
