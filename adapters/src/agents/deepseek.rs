//! DeepSeek Harness: a folder for each session, with a log of events that is usually compressed.

use std::cmp::Reverse;
use std::mem;
use std::ops::RangeInclusive;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{Field, Flag, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::update;
use crate::formats::paths::folder_name;
use crate::formats::raw_json::Raw;
use crate::formats::tools::CallResult;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Kind, Message, Parent, ReadError, Reading, Relation, Role, Scan, Store, TitleRank};

pub(super) static DEEPSEEK: Layout = Layout {
    refine: newest_generations,
    delete: Removal::Folder,
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_DEEPSEEK_ROOT", "DSH_HOME/sessions"],
            usual: &["~/.dsh/sessions"],
            files: &["*/*/session*.jsonl", "*/*/session*.jsonl.zstd"],
        }],
        read,
    )
};

/// Events that hold the standing instructions, or repeat what other events hold.
const REPEATS: &[&str] = &[
    "agent/inbox/spliced",
    "assistant/attempt",
    "reasoning-chunks",
    "job/registered",
    "request/context",
    "request/header",
    "session/title-llm-request",
    "system/message",
    "todo/write",
    "tool-call-chunks",
    "web/deepseek-search-llm-request",
];
/// The other events that the agent defines, by what precedes the `/`.
const NOTICES: &[&str] = &[
    "agent-preset",
    "approval",
    "command",
    "compaction",
    "feedback",
    "goal",
    "hook",
    "job",
    "llm",
    "model",
    "permission",
    "plan",
    "sandbox",
    "schedule",
    "session",
    "session-log-deepseek",
    "step",
    "subagent",
    "team",
    "tool",
    "tool-workflow",
    "turn",
];

/// An upgrade writes `session.v3.jsonl.zstd` and leaves the older log beside it.
fn newest_generations(_: &Store, mut scan: Scan) -> Scan {
    let generation = |path: &Path| -> Option<u32> {
        path.file_name()?.to_str()?.strip_prefix("session.v")?.split('.').next()?.parse().ok()
    };
    scan.sources.sort_by_cached_key(|source| {
        (source.path.parent().map(Path::to_owned), Reverse(generation(&source.path)))
    });
    scan.sources.dedup_by(|a, b| a.path.parent() == b.path.parent());
    scan
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut log = Log { chat: Chat::new(&folder_name(source, 1)), ..Log::default() };
    jsonl::preview(source, reading.environment, |line| {
        if line.contains(r#""replace""#) {
            log.compacted
                .extend(serde_json::from_str::<Replacement>(line).unwrap_or_default().range());
        }
    })?;
    jsonl::read(source, &mut log, reading)
}

/// A compaction is a user message that takes the place of a range of earlier events.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Replacement {
    r#type: String,
    surface_op: Value,
}

impl Replacement {
    fn range(&self) -> Option<RangeInclusive<u64>> {
        let (start, end) = (self.surface_op["start"].as_u64()?, self.surface_op["end"].as_u64()?);
        // It may start at an earlier summary, which is newer than the events that follow it.
        (self.r#type == "user/message").then_some(if start <= end { start } else { 0 }..=end)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Event<'a> {
    r#type: Text<'a>,
    seq: Integer,
    time: Field<'a>,
    data: Field<'a, Data<'a>>,
    id: Text<'a>,
    created_at: Field<'a>,
    cwd: Text<'a>,
    parent_session: Text<'a>,
    origin: Text<'a>,
    seed_length: Integer,
    surface_op: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Data<'a> {
    content: Field<'a, Block<'a>>,
    source: Field<'a, Origin<'a>>,
    message: Field<'a, Data<'a>>,
    usage: Field<'a, Usage>,
    call_id: Text<'a>,
    tool_call_id: Text<'a>,
    is_error: Flag,
    name: Text<'a>,
    arguments: Value,
    args: Text<'a>,
    title: Text<'a>,
    summary: Field<'a, Block<'a>>,
    chunk: Field<'a, Block<'a>>,
    texts: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Block<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
    tool_call_id: Text<'a>,
    content: Field<'a, Block<'a>>,
    is_error: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Origin<'a> {
    kind: Text<'a>,
    model: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Usage {
    input_tokens: Integer,
    output_tokens: Integer,
    cache_read_tokens: Integer,
    cache_write_tokens: Integer,
}

#[derive(Default)]
struct Log {
    chat: Chat,
    compacted: Vec<RangeInclusive<u64>>,
    /// How many of a subagent's first events are copies of its parent's.
    inherited: u64,
    /// The streamed part of a reply. It is written only if the step ends without a complete
    /// message.
    streamed: String,
    last_time: Option<Timestamp>,
}

impl Log {
    fn take_header(&mut self, header: &Event, reading: &mut Reading) {
        if let Some(id) = header.id.given() {
            self.chat = Chat::new(id);
        }
        let is_subagent = &*header.origin == "subagent";
        let relation = if is_subagent { Relation::Subagent } else { Relation::Fork };
        let started = header.created_at.time(reading.environment);
        let details = self.chat.details(reading);
        details.cwd = header.cwd.owned();
        details.started = started;
        details.kind = is_subagent.then_some(Kind::Subagent);
        details.parent = header.parent_session.owned().map(|id| Parent { id, relation });
        self.inherited = if is_subagent { header.seed_length.or_zero() } else { 0 };
    }
}

impl Format for Log {
    type Record<'a> = Raw<'a, Event<'a>>;
    type State = ();

    fn take(
        &mut self,
        Raw { record: event, json }: Raw<Event>,
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        if &*event.r#type == "session" && !self.chat.has_begun() {
            self.take_header(&event, reading);
        }
        let is_own = event.seq.or_zero() >= self.inherited;
        let Some(data) = event.data.object().filter(|_| is_own) else { return Ok(()) };
        self.last_time = event.time.time(reading.environment).or(self.last_time);
        let mut turn = self.chat.at(self.last_time, reading);
        turn.active = !self.compacted.iter().any(|range| range.contains(&event.seq.or_zero()));
        if matches!(&*event.r#type, "step/start" | "step/end" | "turn/end" | "user/message") {
            turn.say(Role::Assistant, &mem::take(&mut self.streamed));
        }
        let message = data.message.object().unwrap_or(data);
        match &*event.r#type {
            // A shortened copy of an earlier result.
            "tool/result" if event.surface_op.object().is_some() => {}
            "user/message" if message.source.object().is_some_and(|it| &*it.kind == "user") => {
                turn.say(Role::User, &text(&message.content));
            }
            "user/message" => turn.say(Role::Context, &text(&message.content)),
            "command/run" if !data.args.trim().is_empty() => {
                turn.push(Message::new(
                    Role::User,
                    format!("/{} {}", &*data.name, data.args.trim()),
                ));
            }
            "assistant/message" => {
                self.streamed.clear();
                take_reply(message, &mut turn);
            }
            "assistant/chunk" => {
                let delta = data.chunk.object().filter(|chunk| &*chunk.r#type == "text-delta");
                self.streamed.extend(delta.map(|delta| &*delta.text));
            }
            "text-chunks" => {
                self.streamed.extend(data.texts.items().iter().filter_map(Field::text))
            }
            "tool/call" => turn.call(&data.call_id, &data.name, &data.arguments),
            // From version 4 of the log, the message is the result, and no longer a list of them.
            "tool/result" if message.tool_call_id.given().is_some() => {
                let (output, failed) = (text(&message.content), message.is_error.0);
                let is_refused = failed && output.starts_with("Error: [sandbox:");
                turn.result(
                    &message.tool_call_id,
                    CallResult::text(&output).failed(Some(failed)).refused(is_refused),
                );
            }
            "tool/result" => {
                for result in message.content.objects() {
                    let call_result = CallResult::text(&text(&result.content));
                    turn.result(&result.tool_call_id, call_result.failed(Some(result.is_error.0)));
                }
            }
            "session/title" => turn.details().offer_title(TitleRank::Given, &data.title),
            "compaction/summary" => turn.say(Role::Summary, &text(&data.summary)),
            kind if REPEATS.contains(&kind) => {}
            kind if NOTICES.contains(&kind.split('/').next().unwrap_or(kind)) => {
                turn.keep_json(kind, json)
            }
            kind => turn.keep_unknown_json(kind, json),
        }
        if let Some(usage) = data.usage.object() {
            turn.add_tokens(crate::Usage {
                input: usage.input_tokens.or_zero(),
                output: usage.output_tokens.or_zero(),
                cache_read: usage.cache_read_tokens.or_zero(),
                cache_write: usage.cache_write_tokens.or_zero(),
                cache_write_1h: 0,
            });
        }
        Ok(())
    }
}

/// Writes a reply without its tool calls, since each call has an event of its own.
fn take_reply(message: &Data, turn: &mut TurnWriter) {
    if let Some(source) = message.source.object() {
        update(&mut turn.details().model, &source.model);
    }
    for block in message.content.objects() {
        match &*block.r#type {
            "text" => turn.say(Role::Assistant, &block.text),
            "reasoning" => turn.say(Role::Reasoning, &block.text),
            _ => {}
        }
    }
}

fn text(content: &Field<Block>) -> String {
    let items = content.items().iter();
    let texts = items.filter_map(|item| item.text().or_else(|| item.object()?.text.given()));
    texts.collect::<Vec<_>>().join("\n")
}
