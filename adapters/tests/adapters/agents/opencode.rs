use deja_adapters::Part;
use serde_json::{Value, json};

use super::{lines, read_database, usage};

/// Messages are named `m0`, `m1` and so on.
fn read(revert: Value, messages: &[(Value, Vec<Value>)]) -> Part {
    let mut sql = format!(
        "CREATE TABLE session (id, revert); INSERT INTO session VALUES ('s', '{revert}');
         CREATE TABLE message (id, session_id, time_created, data);
         CREATE TABLE part (id INTEGER PRIMARY KEY, message_id, session_id, data);"
    );
    for (number, (message, parts)) in messages.iter().enumerate() {
        sql += &format!(
            "INSERT INTO message VALUES ('m{number}', 's', {}, '{message}');",
            1_772_442_000 + number
        );
        for part in parts {
            sql += &format!("INSERT INTO part VALUES (NULL, 'm{number}', 's', '{part}');");
        }
    }
    read_database("opencode", ".local/share/opencode/opencode.db", &sql).remove(0)
}

fn said(role: &str, text: &str) -> (Value, Vec<Value>) {
    (json!({"role": role}), vec![json!({"type": "text", "text": text})])
}

#[test]
fn reasoning_tokens_count_as_output_once() {
    let reply = |output, total| {
        let tokens = json!({"total": total, "input": 5, "output": output, "reasoning": 70, "cache": {"read": 3, "write": 2}});
        (json!({"role": "assistant", "tokens": tokens, "cost": 0.5}), vec![])
    };
    let session = read(Value::Null, &[said("user", "go"), reply(30, 110), reply(100, 110)]);
    assert_eq!(usage(&session), [([5, 100, 3, 2], Some(0.5)); 2]);
}

#[test]
fn calls_have_a_status_and_other_words_are_context() {
    let tool = |name: &str, state: Value| json!({"type": "tool", "tool": name, "callID": "c", "state": state});
    let make = json!({"command": "make"});
    let parts = vec![
        json!({"type": "text", "synthetic": true, "text": "a file was read"}),
        json!({"type": "hunch", "words": "try the cache"}),
        tool(
            "bash",
            json!({"status": "error", "input": make, "error": "The user rejected permission to use this specific tool call."}),
        ),
        tool(
            "bash",
            json!({"status": "error", "input": make, "error": "aborted", "metadata": {"output": "half"}}),
        ),
        tool(
            "bash",
            json!({"status": "completed", "input": make, "output": "killed", "metadata": {"exit": null}}),
        ),
        tool(
            "write",
            json!({"status": "completed", "input": {"filePath": "a", "content": "x"}, "metadata": {"exists": false}}),
        ),
    ];
    let reply = json!({"role": "assistant", "error": {"data": {"message": "rate limit"}}});
    let session = read(Value::Null, &[(reply, parts)]);
    assert_eq!(
        lines(&session),
        [
            "context: a file was read",
            "context: hunch | type: hunch | words: try the cache",
            "command refused: make",
            "tool: The user rejected permission to use this specific tool call.",
            "command failed: make",
            "tool: aborted | half",
            "command: make",
            "tool: killed",
            "edit ok: +x",
            "context: error | rate limit",
        ]
    );
    assert_eq!(session.messages[8].outcome.files.before.as_deref(), Some(""));
}

#[test]
fn compacted_and_undone_turns_are_inactive() {
    let messages = [
        said("user", "old"),
        said("user", "kept"),
        (json!({"role": "user"}), vec![json!({"type": "compaction", "tail_start_id": "m1"})]),
        (json!({"role": "assistant", "summary": true, "finish": "stop"}), said("", "so far").1),
        said("user", "undone"),
    ];
    let session = read(json!({"messageID": "m4"}), &messages);
    assert_eq!(lines(&session), ["[user: old]", "user: kept", "summary: so far", "[user: undone]"]);
}
