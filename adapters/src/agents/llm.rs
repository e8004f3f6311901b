//! llm: `logs.db`. Earlier releases wrote a row of `responses` for each prompt and its answer. Later
//! ones write `threads`, each the tip of a chain of shared messages, and leave the old rows as they are.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::records::{self, Record, utc};
use crate::formats::sqlite::{Cell, Database};
use crate::formats::tools::CallResult;
use crate::formats::{json, openai};
use crate::layout::{Layout, StoreLocation};
use crate::{Parent, ReadError, Reading, Relation, Role, Usage};

pub(super) static LLM: Layout = Layout {
    resume: Some("llm chat --cid {id}"),
    ..Layout::new(
        &[StoreLocation {
            variables: &["LLM_USER_PATH"],
            usual: &["<config>/io.datasette.llm"],
            files: &["logs.db"],
        }],
        read,
    )
};

/// The messages from a thread's root to its tip. `UNION` drops repeats, so a cycle cannot run for
/// ever.
const CHAIN: &str = "
    WITH RECURSIVE chain AS (
        SELECT hash, parent_hash, role FROM messages WHERE hash = ?
        UNION
        SELECT messages.hash, messages.parent_hash, messages.role
        FROM messages JOIN chain ON messages.hash = chain.parent_hash
    )
    SELECT hash, role, type, text, payload
    FROM (SELECT *, row_number() OVER () AS age FROM chain) LEFT JOIN parts ON message_hash = hash
    ORDER BY age DESC, position";

const TOOL_CALLS: &str =
    "SELECT tool_call_id, name, arguments FROM tool_calls WHERE response_id = ? ORDER BY id";

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut database = Database::open(source, reading.environment)?;
    let has_threads = database.find("threads")?.is_some();
    let tool_results = database.find("tool_results")?.map(|table| {
        let columns = table.columns("tool_call_id, output, exception");
        format!("SELECT {columns} FROM tool_results WHERE response_id = ? ORDER BY id")
    });
    let details = database.find("turns")?.map_or("NULL", |turns| turns.column("token_details"));
    let responses = database.require("responses", &["id", "conversation_id"])?;
    let responses = format!(
        "SELECT {}, {}, id, {} FROM responses \
         WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id",
        utc(responses.column("datetime_utc")),
        responses.columns("model, input_tokens, output_tokens, token_details"),
        responses.columns("prompt, response, reasoning"),
    );
    let sessions = database.records(&list(has_threads), &[])?;
    records::read_chats(&sessions, Record::id, reading, |session, chat, reading| {
        let [_, response_ids, tip, forked_from, turn_ids] = session.texts();
        if !forked_from.is_empty() {
            let parent = Parent { id: forked_from.to_owned(), relation: Relation::Fork };
            chat.details(reading).parent = Some(parent);
        }
        let responses = database.records(&responses, &[response_ids])?;
        for response in &responses {
            let [_, _, _, _, _, id, prompt, answer, reasoning] = response.texts();
            let (results, calls) = match &tool_results {
                Some(sql) => (database.records(sql, &[id])?, database.records(TOOL_CALLS, &[id])?),
                None => Default::default(),
            };
            let mut turn = begin_exchange(response, chat, reading);
            for [call_id, output, exception] in results.iter().map(Record::texts) {
                turn.result(call_id, ended(CallResult::text(output), exception));
            }
            turn.say(Role::User, prompt);
            turn.say(Role::Reasoning, reasoning);
            turn.say(Role::Assistant, answer);
            for [call_id, name, arguments] in calls.iter().map(Record::texts) {
                turn.call(call_id, name, &arguments.into());
            }
        }
        if !tip.is_empty() {
            let turns = format!(
                "SELECT {}, model, input_tokens, output_tokens, {details}, parent_message_hash, \
                   tip_message_hash \
                 FROM turns WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id",
                utc("datetime_utc")
            );
            let turns = database.records(&turns, &[turn_ids])?;
            let parts = database.records(CHAIN, &[tip])?;
            write_thread(&parts, &turns, !responses.is_empty(), chat, reading);
        }
        Ok(())
    })
}

/// SQL for each session's id, responses, tip, parent and turns. Responses are not indexed by
/// session, so their ids are collected in one pass.
fn list(has_threads: bool) -> String {
    let responses = "SELECT conversation_id AS session, id AS response, NULL AS tip, \
                       NULL AS parent, NULL AS turn FROM responses";
    let threads = "WHERE id NOT IN (SELECT id FROM turns) \
                   UNION ALL SELECT id, NULL, tip_message_hash, forked_from, NULL FROM threads \
                   UNION ALL SELECT thread_id, NULL, NULL, NULL, id FROM turns";
    format!(
        "SELECT coalesce(session, response), json_group_array(response), max(tip), max(parent), \
           json_group_array(turn) FROM ({responses} {}) GROUP BY 1",
        if has_threads { threads } else { "" }
    )
}

/// `exchange` must start with a time, a model, the input and output token counts, and their details.
fn begin_exchange<'a, 'r>(
    exchange: &Record,
    chat: &'a mut Chat,
    reading: &'a mut Reading<'r>,
) -> TurnWriter<'a, 'r> {
    let [time, model, input, output, details] = exchange.cells();
    let count = |cell: Cell| cell.integer().and_then(|it| it.try_into().ok()).unwrap_or(0);
    let mut turn = chat.at(time.time(reading.environment), reading);
    turn.details().model = model.string();
    turn.add_tokens(usage(
        count(input),
        count(output),
        &json::value(&details.text().unwrap_or_default()),
    ));
    turn
}

/// The details are the provider's own. OpenAI's input includes the cache, and Anthropic's does not.
fn usage(input: u64, output: u64, details: &Value) -> Usage {
    let count = |pointer| details.pointer(pointer).and_then(Value::as_u64);
    match count("/prompt_tokens_details/cached_tokens")
        .or(count("/input_tokens_details/cached_tokens"))
    {
        Some(cached) => openai::usage([input, output, cached, 0]),
        None => Usage {
            input,
            output,
            cache_read: count("/cache_read_input_tokens").unwrap_or(0),
            cache_write: count("/cache_creation_input_tokens").unwrap_or(0),
            cache_write_1h: 0,
        },
    }
}

fn ended(result: CallResult, exception: &str) -> CallResult {
    let has_raised = !exception.is_empty();
    result
        .failed(has_raised.then_some(true))
        .completed(!has_raised)
        .refused(exception.starts_with("CancelToolCall"))
}

fn write_thread(
    parts: &[Record],
    turns: &[Record],
    follows_responses: bool,
    chat: &mut Chat,
    reading: &mut Reading,
) {
    let mut times = HashMap::new();
    for turn in turns {
        begin_exchange(turn, chat, reading);
        let ([time], [_, _, _, _, _, prompt, answer]) = (turn.cells(), turn.texts());
        times.extend([prompt, answer].map(|hash| (hash, time.time(reading.environment))));
    }
    // A thread that carries on an old conversation starts with copies of its responses.
    let is_copy = |[hash, ..]: &[&str; 5]| follows_responses && !times.contains_key(hash);
    for [hash, role, kind, text, payload] in parts.iter().map(Record::texts).skip_while(is_copy) {
        let payload = match kind {
            "tool_call" | "tool_result" => {
                records::parse(&json::repair(payload.as_bytes()), reading)
            }
            _ => None,
        };
        let payload: Value = payload.unwrap_or_default();
        let [call_id, name] =
            ["tool_call_id", "name"].map(|key| payload[key].as_str().unwrap_or(""));
        let mut turn = chat.at(times.get(hash).copied().flatten(), reading);
        match (kind, role) {
            ("text", "user") => turn.say(Role::User, text),
            ("text", "assistant") => turn.say(Role::Assistant, text),
            ("reasoning", _) => turn.say(Role::Reasoning, text),
            ("tool_call", _) => turn.call(call_id, name, &payload["arguments"]),
            ("tool_result", _) => {
                let exception = payload["exception"].as_str().unwrap_or_default();
                turn.result(call_id, ended(CallResult::value(&payload["output"]), exception));
            }
            ("text", _) => turn.system(text),
            ("" | "attachment", _) => {}
            _ => turn.unknown(kind, &text.into()),
        }
    }
}
