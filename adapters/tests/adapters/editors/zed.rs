use serde_json::json;

use super::*;

#[test]
fn mentions_summaries_and_file_contents_are_kept() {
    let mention =
        json!({"Mention": {"uri": {"File": {"abs_path": "/w/a.rs"}}, "content": "fn main() {}"}});
    let edit = json!({"ToolUse": {"id": "t1", "name": "edit_file", "input": {"path": "w/a.rs"}}});
    let result = json!({"output": {"old_text": "a\n", "new_text": "b\n"}});
    let thread = json!({"messages": [
        {"User": {"content": [{"Text": "why does "}, mention, {"Text": " fail"}]}},
        {"Compaction": {"Summary": "It lacks a type."}},
        "Resume",
        {"Agent": {"content": [edit], "tool_results": {"t1": result}}},
    ]});
    let home = Home::empty("zed");
    let store = database(
        &home,
        ".local/share/zed/threads/threads.db",
        "CREATE TABLE threads (id, data_type, data)",
    );
    store.execute("INSERT INTO threads VALUES ('z1', 'json', ?)", [thread.to_string()]).unwrap();
    let session = first_session(&home);
    assert_eq!(
        lines(&session),
        [
            "user (inactive): why does @/w/a.rs fail",
            "context (inactive): fn main() {}",
            "summary: It lacks a type.",
            "edit (ok): -a\n+b",
        ]
    );
    assert_eq!(session.messages[3].outcome.files.before.as_deref(), Some("a\n"));
}
