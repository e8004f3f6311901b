//! A session and its messages. Their JSON is nearly the same in the file tree and in both database
//! schemas.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Flag, Integer, Text};
use crate::formats::lazy_session::update;
use crate::formats::tools::CallResult;
use crate::{Kind, Message, Parent, Reading, Relation, Role, TitleRank, Tokens};

const PLACEHOLDER_TITLES: [&str; 2] = ["New session - ", "Child session - "];
const SUBAGENT_PREAMBLE: &str = "You are a subagent spawned by another session.";

#[derive(Clone, Default, Hash)]
pub(super) struct Session {
    pub id: String,
    pub title: Option<String>,
    pub directory: Option<String>,
    pub spawned_by: Option<String>,
    pub forked_from: Option<String>,
    pub is_archived: bool,
    pub started: Option<Timestamp>,
}

/// A message as it is stored: JSON that is yet to be parsed.
#[derive(Default)]
pub(super) struct StoredMessage {
    /// Since 2.x the role is in a column of its own.
    pub role: Option<String>,
    pub time: Option<Timestamp>,
    pub data: String,
    pub parts: Vec<String>,
}

impl Session {
    pub(super) fn write(self, messages: &[StoredMessage], reading: &mut Reading) {
        let mut chat = Chat::new(&self.id);
        let details = chat.details(reading);
        let title = self.title.unwrap_or_default();
        if !PLACEHOLDER_TITLES.iter().any(|placeholder| title.starts_with(placeholder)) {
            details.offer_title(TitleRank::Given, &title);
        }
        details.cwd = self.directory;
        details.started = self.started;
        details.archived = Some(self.is_archived);
        details.kind = self.spawned_by.is_some().then_some(Kind::Subagent);
        details.parent = (self.spawned_by.map(|id| Parent { id, relation: Relation::Subagent }))
            .or(self.forked_from.map(|id| Parent { id, relation: Relation::Fork }));
        for message in messages {
            message.write(&mut chat, reading);
        }
    }
}

impl StoredMessage {
    fn write(&self, chat: &mut Chat, reading: &mut Reading) {
        let data = json::repair(self.data.as_bytes());
        let Some(data) = parse::<Data>(&data, reading) else { return };
        let parts: Vec<_> = self.parts.iter().map(|part| json::repair(part.as_bytes())).collect();
        let parts: Vec<Part> = parts.iter().filter_map(|part| parse(part, reading)).collect();
        let time = data.time.object().and_then(|it| it.created.time(reading.environment));
        let time = time.or(self.time);

        let mut writer = Writer { turn: chat.at(time, reading), time, texts_written: 0 };
        let role = match self.role.as_deref().unwrap_or(&data.role) {
            "user" => Role::User,
            "assistant" if matches!(data.summary, Field::Bool(true)) => Role::Summary,
            "assistant" => Role::Assistant,
            "compaction" => Role::Summary,
            "shell" => {
                let output = CallResult::value(&data.output).output;
                return writer.turn.command(&data.command, &output, data.exit.get());
            }
            _ => return,
        };
        data.describe(&mut writer.turn);
        writer.say(role, data.summary.text().unwrap_or(&data.text));
        for part in parts.iter().chain(data.content.objects()) {
            writer.part(role, part);
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str, reading: &mut Reading) -> Option<T> {
    serde_json::from_str(text).inspect_err(|error| reading.skip(json::cause(error))).ok()
}

struct Writer<'a, 'r> {
    turn: TurnWriter<'a, 'r>,
    time: Option<Timestamp>,
    texts_written: usize,
}

impl Writer<'_, '_> {
    /// Adds a text with an id, so that a later read replaces a text that was still streaming. The
    /// id is made from the time, because a part's own id changes when OpenCode migrates its
    /// storage.
    fn say(&mut self, role: Role, text: &str) {
        let text = text.strip_prefix(SUBAGENT_PREAMBLE).map_or(text, str::trim_start);
        if !text.trim().is_empty() {
            self.texts_written += 1;
            let id = self
                .time
                .map(|time| format!("{}/{role}/{}", time.as_millisecond(), self.texts_written));
            self.turn.push(Message { id, ..Message::new(role, text) });
        }
    }

    fn part(&mut self, role: Role, part: &Part) {
        match (&*part.r#type, part.state.object()) {
            _ if part.synthetic.0 || part.ignored.0 => {}
            ("text", _) => self.say(role, &part.text),
            ("reasoning", _) => self.say(Role::Reasoning, &part.text),
            ("tool", Some(state)) if !matches!(&*state.status, "pending" | "streaming") => {
                let id = part.call_id.given().unwrap_or(&part.id);
                self.turn.call(id, part.tool.given().unwrap_or(&part.name), &state.input);
                self.turn.result(id, state.call_result());
            }
            _ => {}
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Data<'a> {
    role: Text<'a>,
    time: Field<'a, Times<'a>>,
    text: Text<'a>,
    /// A flag on a 1.x assistant message, diffs on a user's, and the text of a 2.x compaction.
    summary: Field<'a>,
    #[serde(alias = "parts")]
    content: Field<'a, Part<'a>>,
    #[serde(rename = "modelID")]
    model_id: Text<'a>,
    model: Field<'a, Model<'a>>,
    path: Field<'a, Paths<'a>>,
    tokens: Field<'a, Usage<'a>>,
    command: Text<'a>,
    output: Value,
    exit: Integer,
}

impl Data<'_> {
    fn describe(&self, turn: &mut TurnWriter) {
        let details = turn.details();
        update(&mut details.model, self.model.object().map_or(&self.model_id, |model| &model.id));
        if details.cwd.is_none() {
            details.cwd = self.path.object().and_then(|path| path.cwd.owned());
        }
        if let Some(usage) = self.tokens.object() {
            let cache = usage.cache.object().copied().unwrap_or_default();
            turn.add_tokens(Tokens {
                input: usage.input.or_zero() + cache.write.or_zero(),
                output: usage.output.or_zero(),
                cached: cache.read.or_zero(),
            });
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Times<'a> {
    pub created: Field<'a>,
    pub archived: Integer,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Model<'a> {
    #[serde(alias = "modelID")]
    id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Paths<'a> {
    cwd: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Usage<'a> {
    input: Integer,
    output: Integer,
    cache: Field<'a, Cache>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Cache {
    read: Integer,
    write: Integer,
}

/// A tool has `callID` and `tool` in 1.x, `id` and `name` in 2.x.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Part<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
    synthetic: Flag,
    ignored: Flag,
    #[serde(rename = "callID")]
    call_id: Text<'a>,
    tool: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    state: Field<'a, ToolState<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolState<'a> {
    status: Text<'a>,
    input: Value,
    output: Option<Value>,
    content: Option<Value>,
    error: Option<Value>,
    metadata: Field<'a, Metadata>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    exit: Integer,
}

impl ToolState<'_> {
    /// Ignores `status`, because a command that failed is `completed` too.
    fn call_result(&self) -> CallResult {
        let result = self.error.as_ref().or(self.output.as_ref()).or(self.content.as_ref());
        let exit_code = self.metadata.object().and_then(|metadata| metadata.exit.get());
        result.map(CallResult::value).unwrap_or_default().exit_code(exit_code)
    }
}
