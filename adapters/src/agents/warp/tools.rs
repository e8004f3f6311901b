//! `ToolCall` and `ToolCallResult`: an id, and one field whose number says which tool it is.

use crate::formats::chat::TurnWriter;
use crate::formats::diff;
use crate::formats::protobuf::Proto;
use crate::formats::tools::CallResult;
use crate::{Message, Role, Status};

const CALL_ID: u64 = 1;
const SHELL: u64 = 2;
/// Run on Warp's server. Its payload is opaque.
const SERVER: u64 = 4;
const APPLY_DIFFS: u64 = 6;
const RESULT_CONTEXT: u64 = 11;
const CANCELLED: u64 = 14;
/// The results whose field 2 is an error: searches, reads, edits and MCP.
const FALLIBLE: [u64; 8] = [3, 5, APPLY_DIFFS, 9, 10, 15, 16, 19];

const NAMES: [(u64, &str); 14] = [
    (3, "search_codebase"),
    (5, "read_files"),
    (7, "suggest_plan"),
    (9, "grep"),
    (10, "file_glob"),
    (11, "read_mcp_resource"),
    (12, "call_mcp_tool"),
    (13, "write_to_long_running_shell_command"),
    (15, "file_glob"),
    (19, "subagent"),
    (20, "read_documents"),
    (21, "edit_documents"),
    (22, "create_documents"),
    (23, "read_shell_command_output"),
];

pub(super) fn write_call(call: Proto, turn: &mut TurnWriter) {
    let id = call.text(CALL_ID);
    match call.fields().find(|&(field, _)| field != CALL_ID) {
        None | Some((SERVER, _)) => {}
        Some((SHELL, shell)) => turn.start_command(id, shell.text(1)),
        Some((APPLY_DIFFS, diffs)) => {
            turn.say(Role::Context, diffs.text(1));
            turn.start(id, edits(diffs));
        }
        Some((tool, arguments)) => {
            let name = NAMES.iter().find(|&&(field, _)| field == tool);
            let name = name.map_or(format!("tool_{tool}"), |(_, name)| (*name).to_owned());
            let text = format!("{name}\n{}", arguments.all_text());
            turn.start(id, vec![Message::new(Role::Call, text.trim_end())]);
        }
    }
}

fn edits(diffs: Proto) -> Vec<Message> {
    let [replacement, new_file, deletion, patch] = [2, 3, 4, 5];
    let hunk = |hunk: Proto| {
        let [before, old, new, after] = [2, 3, 4, 5].map(|field| hunk.text(field));
        let side = |middle| {
            Vec::from_iter([before, middle, after].into_iter().flat_map(str::lines)).join("\n")
        };
        diff::replaced(&side(old), &side(new))
    };
    let edit = |(field, file): (u64, Proto)| {
        let body = match field {
            _ if field == replacement => diff::replaced(file.text(2), file.text(3)),
            _ if field == new_file => diff::created(file.text(2)),
            _ if field == deletion => String::new(),
            _ if field == patch => Vec::from_iter(file.all(3).map(hunk)).join("\n@@\n"),
            _ => return None,
        };
        Some(Message::edit(file.text(1), body))
    };
    diffs.fields().filter_map(edit).collect()
}

pub(super) fn write_result(result: Proto, turn: &mut TurnWriter) {
    let (result_of_tool, status) =
        match result.fields().find(|&(field, _)| field != CALL_ID && field != RESULT_CONTEXT) {
            None | Some((SERVER, _)) => return,
            Some((SHELL, shell)) => shell_result(shell),
            Some((CANCELLED, _)) => (CallResult::default(), Some(Status::Refused)),
            Some((tool, body)) => {
                let status = if body.find(2).is_some() { Status::Failed } else { Status::Ok };
                (CallResult::text(&body.all_text()), FALLIBLE.contains(&tool).then_some(status))
            }
        };
    turn.result_with(result.text(CALL_ID), result_of_tool, status);
}

fn shell_result(shell: Proto) -> (CallResult, Option<Status>) {
    match [4, 5, 6].map(|field| shell.find(field)) {
        [Some(running), ..] => (CallResult::text(running.text(1)), Some(Status::Running)),
        [.., Some(_denied)] => (CallResult::default(), Some(Status::Refused)),
        [_, finished, _] => {
            // Early releases have the same two fields on the result itself.
            let finished = finished.unwrap_or(shell);
            (CallResult::text(finished.text(1)).exit_code(Some(finished.number(2) as i32)), None)
        }
    }
}
