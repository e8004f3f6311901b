//! Gemini CLI and Qwen Code.

use serde_json::{Value, json};

use super::{lines, read_log, sessions, write};
use crate::support::Home;

const GEMINI: &str = ".gemini/tmp/p/chats/session-1.jsonl";
const QWEN: &str = ".qwen/projects/p/chats/s.jsonl";

#[test]
fn context_alone_makes_no_session_unless_its_type_is_unknown() {
    let count = |record: Value| {
        let home = Home::empty("gemini");
        write(&home, GEMINI, &format!("{}\n{record}\n", json!({"sessionId": "s"})));
        sessions(&home).len()
    };
    assert_eq!(
        count(
            json!({"id": "1", "type": "user", "content": "<session_context>a b</session_context>"})
        ),
        0
    );
    assert_eq!(count(json!({"id": "1", "type": "human", "content": "fix it"})), 1);
}

#[test]
fn gemini_keeps_attachments_notices_and_what_a_file_held() {
    let edit = |status: &str, response: Value| {
        json!({
            "id": "c", "name": "replace", "status": status,
            "args": {"file_path": "a", "old_string": "1", "new_string": "2"},
            "result": [{"functionResponse": {"response": response}}],
            "resultDisplay": {"originalContent": "x 1\n", "newContent": "x 2\n"},
        })
    };
    let calls =
        [edit("cancelled", json!({"error": "no"})), edit("success", json!({"output": "done"}))];
    let session = read_log(
        "gemini",
        GEMINI,
        &[
            json!({"sessionId": "s"}),
            json!({"id": "1", "type": "user", "content": [{"text": "fix @a"}, {"text": "x 1"}], "displayContent": "fix @a"}),
            json!({"id": "2", "type": "gemini", "toolCalls": calls}),
            json!({"id": "3", "type": "warning", "content": "a hook failed"}),
        ],
    );
    assert_eq!(
        lines(&session),
        [
            "user: fix @a",
            "context: x 1",
            "edit refused: -1 | +2",
            "tool: no",
            "edit ok: -1 | +2",
            "tool: done",
            "context: a hook failed",
        ]
    );
    let files = |at: usize| {
        (
            session.messages[at].outcome.files.before.as_deref(),
            session.messages[at].outcome.files.after.as_deref(),
        )
    };
    assert_eq!([files(2), files(4)], [(None, None), (Some("x 1\n"), None)]);
}

#[test]
fn qwen_labels_rewound_turns_in_a_log_that_only_grows() {
    let prompt = |id: &str, parent: &str| json!({"uuid": id, "parentUuid": parent, "type": "user", "message": {"parts": [{"text": id}]}});
    let session = read_log(
        "qwen",
        QWEN,
        &[
            prompt("one", ""),
            prompt("two", "one"),
            json!({"uuid": "r", "parentUuid": "one", "type": "system", "subtype": "rewind"}),
            prompt("three", "r"),
            json!({"uuid": "c", "type": "system", "subtype": "slash_command", "systemPayload": {"phase": "invocation", "rawCommand": "/model fast", "hiddenInvocation": true}}),
        ],
    );
    assert_eq!(lines(&session), ["user: one", "[user: two]", "user: three", "user: /model fast"]);
}

#[test]
fn qwen_s_shortened_contents_are_not_taken_for_the_file() {
    let call = json!({"functionCall": {"id": "c", "name": "write_file", "args": {"file_path": "a", "content": "x"}}});
    let result = json!({"functionResponse": {"id": "c", "response": {"output": "done"}}});
    let before = |is_truncated: bool| {
        let shown = json!({"originalContent": "old", "newContent": "x", "truncatedForSession": is_truncated});
        let mut session = read_log(
            "qwen",
            QWEN,
            &[
                json!({"type": "assistant", "message": {"parts": [call]}}),
                json!({"type": "tool_result", "message": {"parts": [result]}, "toolCallResult": {"resultDisplay": shown}}),
            ],
        );
        session.messages.remove(0).outcome.files.before
    };
    assert_eq!([before(false), before(true)], [Some("old".to_owned()), None]);
}

#[test]
fn the_turns_that_gemini_keeps_in_a_compaction_are_there_once() {
    let said = |id: &str, kind: &str, text: &str| json!({"id": id, "type": kind, "content": [{"text": text}]});
    let thanks = "Got it. Thanks for the additional context!";
    let compaction = |ids: [&str; 3], summary: &str, removed: Value| {
        let removal = json!({"$patch": {"removeIds": removed}});
        [
            said(ids[0], "user", summary),
            said(ids[1], "gemini", thanks),
            said(ids[2], "user", "kept"),
            removal,
        ]
    };
    let start = [json!({"sessionId": "s"}), said("a", "user", "old"), said("b", "user", "kept")];
    let first = compaction(["c", "d", "e"], "so far", json!(["a", "b"]));
    let second = compaction(["f", "g", "h"], "in short", json!(["c", "d", "e"]));
    let read = |records: &[&[Value]]| {
        let mut lines = lines(&read_log("gemini", GEMINI, &records.concat()));
        lines.retain(|line| !line.contains(thanks));
        lines
    };
    assert_eq!(read(&[&start, &first]), ["[user: old]", "user: kept", "summary: so far"]);
    assert_eq!(
        read(&[&start, &first, &second]),
        ["[user: old]", "user: kept", "[summary: so far]", "summary: in short"]
    );
}
