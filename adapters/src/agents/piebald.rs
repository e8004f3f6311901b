//! Piebald: `app.db`, in which a chat is a tree of messages, a message a list of parts, and a text
//! part a list of nodes.

use std::collections::HashSet;
use std::path::Path;

use crate::formats::chat::Chat;
use crate::formats::records::{self, Record, extents, utc};
use crate::formats::sqlite::{Cell, Database};
use crate::formats::tools::CallResult;
use crate::layout::{Layout, StoreLocation};
use crate::{ReadError, Reading, Role, Status, TitleRank, Usage, dated_id};

pub(super) static PIEBALD: Layout = Layout::new(
    &[StoreLocation {
        variables: &[],
        usual: &["<data>/piebald", "<appdata>/piebald"],
        files: &["app.db"],
    }],
    read,
);

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let environment = reading.environment;
    let mut database = Database::open(source, environment)?;
    let chats = database.require("chats", &["id", "created_at", "project_id"])?;
    let messages = database.require("messages", &["id", "parent_chat_id", "role", "created_at"])?;
    let calls = database.require("message_part_tool_call", &["message_part_id", "tool_name"])?;
    let list = format!(
        "SELECT id, {started}, caller, (SELECT {started} FROM chats WHERE id = caller), \
           (SELECT directory FROM projects WHERE id = project_id), {}, extent \
         FROM chats JOIN {} ON owner = id LEFT JOIN ( \
           SELECT {} AS callee, min(parent_chat_id) AS caller FROM message_part_tool_call \
           JOIN message_parts ON message_parts.id = message_part_id \
           JOIN messages ON messages.id = parent_chat_message_id GROUP BY 1 \
         ) ON callee = id WHERE NOT coalesce({}, 0)",
        chats.columns("worktree_path, current_directory, branch_name, title, updated_at"),
        extents("messages", "parent_chat_id", "role"),
        calls.column("sub_agent_chat_id"),
        chats.column("is_deleted"),
        started = utc("created_at"),
    );
    let transcript = format!(
        "SELECT messages.id, {}, {}, role, is_thinking, \
           (SELECT group_concat(content, '' ORDER BY node_index) FROM message_content_nodes AS nodes \
            JOIN message_node_text ON node_id = nodes.id WHERE parent_text_part_id = parts.id), {}, {} \
         FROM messages LEFT JOIN message_parts AS parts ON parent_chat_message_id = messages.id \
         LEFT JOIN message_part_text AS texts ON texts.message_part_id = parts.id \
         LEFT JOIN message_part_tool_call AS calls ON calls.message_part_id = parts.id \
         WHERE parent_chat_id = ? ORDER BY messages.id, part_index",
        messages.columns("parent_message_id, enabled, model"),
        utc("messages.created_at"),
        calls.columns("provider_tool_use_id, tool_name, tool_input, tool_result, tool_error"),
        messages.columns(
            "input_tokens, output_tokens, reasoning_tokens, cache_read_tokens, cache_write_tokens"
        ),
    );
    let dated = |id: Cell, started: Cell| Some(dated_id(&id.string()?, started.time(environment)));
    let id = |session: &Record| {
        let [id, started] = session.cells();
        dated(id, started).unwrap_or_default()
    };
    let sessions = database.records(&list, &[])?;
    records::read_chats(&sessions, id, reading, |session, chat, reading| {
        let [_, _, parent, parent_started, project, worktree, cwd, branch, title] = session.cells();
        let details = chat.details(reading);
        details.offer_title(TitleRank::Generated, &title.text().unwrap_or_default());
        details.cwd = [worktree, cwd, project].into_iter().find_map(Cell::string);
        details.branch = branch.string();
        if let Some(id) = dated(parent, parent_started) {
            details.set_spawner(id);
        }
        write_parts(&database.records(&transcript, &[&session.id()])?, chat, reading);
        Ok(())
    })
}

fn write_parts(parts: &[Record], chat: &mut Chat, reading: &mut Reading) {
    let mut abandoned = HashSet::new();
    for part in parts {
        let [id, parent, _, _, _, role, _, text, call_id, tool, input, result, error] =
            part.texts();
        let [_, _, enabled, model, time, _, is_thinking] = part.cells();
        if enabled.flag() == Some(false) || abandoned.contains(parent) {
            abandoned.insert(id);
        }
        let mut turn = chat.at(time.time(reading.environment), reading);
        turn.active = !abandoned.contains(id);
        if let Some(model) = model.string() {
            turn.details().model = Some(model);
        }
        turn.request_with_id(id, usage(part));
        match role {
            _ if !tool.is_empty() => {
                turn.call(call_id, tool, &input.into());
                let (output, status) = match (result, error) {
                    ("", "") => ("", None),
                    ("", _) => (error, Some(Status::Failed)),
                    _ => (result, Some(Status::Ok)),
                };
                turn.result_with(call_id, CallResult::text(output), status);
            }
            _ if is_thinking.flag() == Some(true) => turn.say(Role::Reasoning, text),
            "user" => turn.say(Role::User, text),
            "assistant" => turn.say(Role::Assistant, text),
            _ => turn.say(Role::Context, text),
        }
    }
}

/// The counts are the message's, so each of its parts repeats them.
fn usage(part: &Record) -> Usage {
    let [.., input, output, reasoning, cache_read, cache_write] =
        part.cells::<18>().map(|cell| cell.integer().unwrap_or(0).max(0).cast_unsigned());
    Usage { input, output: output + reasoning, cache_read, cache_write, ..Usage::default() }
}
