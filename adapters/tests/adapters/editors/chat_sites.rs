use serde_json::json;

use super::*;

fn read(agent: &str, conversation: Value) -> Part {
    let home = Home::empty(agent);
    let path = put(&home, "conversations.json", json!([conversation]));
    home.read(&path, &Earlier::default()).unwrap().0.remove(0)
}

#[test]
fn claude_keeps_pastes_artifacts_and_retried_replies() {
    let attachments = json!([{"file_name": "paste.txt", "extracted_content": "it overflows"}, {"file_name": "a.csv", "extracted_content": "1,2"}]);
    let artifact =
        json!({"type": "tool_use", "name": "artifacts", "input": {"content": "def f(): pass"}});
    let result = json!({"type": "tool_result", "content": [{"type": "text", "text": "OK"}]});
    let messages = json!([
        {"uuid": "1", "parent_message_uuid": "0", "sender": "human", "attachments": attachments},
        {"uuid": "2", "parent_message_uuid": "1", "text": "No idea."},
        {"uuid": "3", "parent_message_uuid": "1", "text": "Not supported.", "content": [artifact, result]},
    ]);
    assert_eq!(
        lines(&read("claude-export", json!({"uuid": "c1", "chat_messages": messages}))),
        [
            "user: it overflows",
            "context: a.csv\n1,2",
            "assistant (inactive): No idea.",
            "call (ok): artifacts\ncontent: def f(): pass",
            "tool: OK",
        ]
    );
}

#[test]
fn chatgpt_links_results_and_keeps_unknown_content() {
    let node = |parent, role, content| json!({"parent": parent, "message": {"author": {"role": role}, "content": content}});
    let mapping = json!({
        "1": node("", "assistant", json!({"content_type": "code", "text": "6 * 7"})),
        "2": node("1", "tool", json!({"content_type": "execution_output", "text": "42"})),
        "3": node("2", "tool", json!({"content_type": "map", "place": "Rue Neuve"})),
    });
    assert_eq!(
        lines(&read("chatgpt-export", json!({"id": "c1", "mapping": mapping}))),
        ["call: 6 * 7", "tool: 42", "context: map\ncontent_type: map\nplace: Rue Neuve"]
    );
}
