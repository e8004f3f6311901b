use deja_adapters::Part;
use serde_json::{Value, json};

use super::{lines, read_log, usage};

fn read(entries: &[Value]) -> Part {
    let header = json!({"type": "session", "id": "s"});
    read_log("pi", ".pi/agent/sessions/--p--/s.jsonl", &[&[header], entries].concat())
}

fn entry(id: &str, parent: &str, message: Value) -> Value {
    json!({"type": "message", "id": id, "parentId": parent, "message": message})
}

#[test]
fn abandoned_branches_and_compacted_turns_are_inactive() {
    let prompt = |id, parent| entry(id, parent, json!({"role": "user", "content": id}));
    let session = read(&[
        prompt("a", ""),
        prompt("b", "a"),
        prompt("c", "b"),
        prompt("d", "b"),
        json!({"type": "compaction", "id": "e", "parentId": "d", "firstKeptEntryId": "b", "summary": "so far", "usage": {"output": 9}}),
    ]);
    assert_eq!(
        lines(&session),
        ["[user: a]", "user: b", "[user: c]", "user: d", "summary: so far"]
    );
    assert_eq!(usage(&session), [([0, 9, 0, 0], None)]);
}

#[test]
fn an_edit_is_linked_and_a_request_has_its_cost() {
    let call = json!({"type": "toolCall", "id": "c", "name": "edit", "arguments": {"path": "a", "oldText": "1", "newText": "2"}});
    let used = json!({"input": 1, "output": 2, "cacheRead": 3, "cacheWrite": 9, "cacheWrite1h": 5, "cost": {"total": 0.25}});
    let session = read(&[
        entry(
            "a",
            "",
            json!({"role": "user", "content": "<skill name=\"tidy\">be brief</skill>\n\ngo"}),
        ),
        entry("b", "a", json!({"role": "assistant", "content": [call], "usage": used})),
        entry(
            "c",
            "b",
            json!({"role": "toolResult", "toolCallId": "c", "isError": true, "content": "no match"}),
        ),
        json!({"type": "custom_message", "id": "d", "parentId": "c", "content": "lint failed"}),
    ]);
    assert_eq!(
        lines(&session),
        [
            "context: <skill name=\"tidy\">be brief</skill>",
            "user: go",
            "edit failed: -1 | +2",
            "tool: no match",
            "context: lint failed",
        ]
    );
    assert_eq!(usage(&session), [([1, 2, 3, 4], Some(0.25))]);
    assert_eq!(session.requests[0].usage.cache_write_1h, 5);
}
