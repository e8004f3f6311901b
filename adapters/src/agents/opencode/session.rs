//! A session and its messages. Their JSON is nearly the same in the file tree and in both database
//! schemas.

use jiff::Timestamp;
use serde::Deserialize;

use super::record::{Data, Part};
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::injected;
use crate::formats::json::{self, Field};
use crate::formats::tools::CallResult;
use crate::{Kind, Message, Parent, Reading, Relation, Role, TitleRank};

const PLACEHOLDER_TITLES: [&str; 2] = ["New session - ", "Child session - "];
/// An attached file's text follows in a synthetic part, and a tool that has not started has no input yet.
const WORDLESS_PARTS: [&str; 8] =
    ["agent", "compaction", "file", "patch", "snapshot", "step-finish", "step-start", "tool"];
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
    /// The id of the first message that the user has undone. The next prompt deletes those.
    pub reverted_from: Option<String>,
}

/// A message as it is stored: JSON that is yet to be parsed.
#[derive(Default)]
pub(super) struct StoredMessage {
    pub id: String,
    /// Since 2.x the role is in a column of its own.
    pub role: Option<String>,
    pub time: Option<Timestamp>,
    pub data: String,
    pub parts: Vec<String>,
}

impl Session {
    /// A revert that starts within a message leaves that message standing, and is not labelled.
    pub(super) fn first_reverted(revert: &serde_json::Value) -> Option<String> {
        revert["messageID"].as_str().filter(|_| revert["partID"].is_null()).map(str::to_owned)
    }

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
        let undone = messages.iter().position(|it| Some(&it.id) == self.reverted_from.as_ref());
        let end = undone.unwrap_or(messages.len());
        let active = first_kept(&messages[..end]).unwrap_or(0)..end;
        for (index, message) in messages.iter().enumerate() {
            message.write(active.contains(&index), &mut chat, reading);
        }
    }
}

/// The position of the first message that the last finished compaction left to the model.
fn first_kept(messages: &[StoredMessage]) -> Option<usize> {
    let summary = messages.iter().rposition(StoredMessage::is_finished_summary)?;
    if messages[summary].role.is_some() {
        return Some(summary);
    }
    // In 1.x the summary answers a message that asks for it, and that may name turns to keep.
    let request = summary.checked_sub(1)?;
    let mut parts = messages[request].parts.iter();
    let tail =
        parts.find_map(|part| serde_json::from_str::<Part>(part).ok()?.tail_start_id.owned());
    Some(messages.iter().position(|it| Some(&it.id) == tail.as_ref()).unwrap_or(request))
}

impl StoredMessage {
    fn is_finished_summary(&self) -> bool {
        let data = || serde_json::from_str::<Data>(&self.data).unwrap_or_default();
        match self.role.as_deref() {
            Some("compaction") => matches!(&*data().status, "" | "completed"),
            None if self.data.contains("\"summary\"") => {
                let Data { summary, finish, error, .. } = data();
                matches!(summary, Field::Bool(true)) && !finish.is_empty() && error.is_null()
            }
            _ => false,
        }
    }

    fn write(&self, active: bool, chat: &mut Chat, reading: &mut Reading) {
        let json = json::repair(self.data.as_bytes());
        let Some(data) = parse::<Data>(&json, reading) else { return };
        let texts: Vec<_> = self.parts.iter().map(|part| json::repair(part.as_bytes())).collect();
        let texts = texts
            .iter()
            .map(|text| &**text)
            .chain(data.content.iter().flatten().map(|it| it.get()));
        let parts: Vec<(Part, &str)> =
            texts.filter_map(|text| Some((parse(text, reading)?, text))).collect();
        let time = data.time.object().and_then(|it| it.created.time(reading.environment));
        let time = time.or(self.time);

        let mut writer = Writer { turn: chat.at(time, reading), time, texts_written: 0 };
        writer.turn.active = active;
        let role = match self.role.as_deref().unwrap_or(&data.role) {
            "user" => Role::User,
            "assistant" if matches!(data.summary, Field::Bool(true)) => Role::Summary,
            "assistant" => Role::Assistant,
            "compaction" => Role::Summary,
            "synthetic" | "system" | "skill" => Role::Context,
            "shell" => {
                let output = CallResult::value(&data.output).output;
                return writer.turn.command(&data.command, &output, data.exit.get());
            }
            "agent-switched" | "idle" | "location-switched" | "model-switched" => return,
            kind => return writer.turn.unknown(kind, &json::value(&json)),
        };
        data.describe(&mut writer.turn);
        writer.say(role, data.summary.text().unwrap_or(&data.text));
        for (part, json) in &parts {
            writer.part(role, part, json);
        }
        writer.turn.describe(
            "error",
            data.error.pointer("/data/message").unwrap_or(&data.error["message"]),
        );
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
        let parts = match role {
            Role::Context => vec![Message::context(text)],
            Role::User => injected::split(role, text),
            _ => vec![Message::new(role, text)],
        };
        for mut part in parts.into_iter().filter(|part| !part.text.trim().is_empty()) {
            if part.role != Role::Context {
                self.texts_written += 1;
                let id = |time: Timestamp| {
                    format!("{}/{role}/{}", time.as_millisecond(), self.texts_written)
                };
                part.id = self.time.map(id);
            }
            self.turn.push(part);
        }
    }

    fn part(&mut self, role: Role, part: &Part, json: &str) {
        match (&*part.r#type, part.state.object()) {
            ("text", _) if part.synthetic.0 || part.ignored.0 => {
                self.say(Role::Context, &part.text)
            }
            ("text", _) => self.say(role, &part.text),
            ("reasoning", _) => self.say(Role::Reasoning, &part.text),
            ("tool", Some(state)) if !matches!(&*state.status, "pending" | "streaming") => {
                let id = part.call_id.given().unwrap_or(&part.id);
                let tool = part.tool.given().unwrap_or(&part.name);
                self.turn.call(id, tool, &state.input);
                self.turn.result(id, state.call_result());
            }
            // A command that hands its prompt to a subagent.
            ("subtask", _) => self.say(role, &part.prompt),
            ("retry", _) => {
                self.turn.describe("retry", &json::value(json)["error"]["data"]["message"])
            }
            (kind, _) if WORDLESS_PARTS.contains(&kind) => {}
            (kind, _) => self.turn.unknown(kind, &json::value(json)),
        }
    }
}
