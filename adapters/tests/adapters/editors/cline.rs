use serde_json::json;

use super::*;

const ROO_CLI: &str = ".vscode-mock/global-storage/tasks/t1";

fn read(agent: &str, folder: &str, turns: &[Value], shown: Value) -> Part {
    let home = Home::empty(agent);
    let history =
        Vec::from_iter([sent("<task>\nbuild\n</task>")].into_iter().chain(turns.to_vec()));
    put(&home, &format!("{folder}/api_conversation_history.json"), json!(history));
    put(&home, &format!("{folder}/ui_messages.json"), shown);
    first_session(&home)
}

fn sent(text: &str) -> Value {
    json!({"role": "user", "content": [{"type": "text", "text": text}]})
}

fn call(name: &str, input: Value) -> Value {
    json!({"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": name, "input": input}]})
}

fn result(text: &str) -> Value {
    json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": text}]})
}

#[test]
fn a_result_in_a_text_block_answers_a_native_call() {
    let turns = [
        call("execute_command", json!({"command": "make"})),
        sent("[execute_command for 'make'] Result:\nCommand failed with exit code 2."),
        call("write_to_file", json!({"path": "a", "content": "x"})),
        sent(
            "[write_to_file for 'a'] Result:\n<final_file_content path=\"a\">\nx;\n\n</final_file_content>",
        ),
        sent("[TASK RESUMPTION] Interrupted."),
    ];
    let session = read(
        "cline",
        ".cline/data/tasks/1",
        &turns,
        json!([{"conversationHistoryDeletedRange": [1, 2]}]),
    );
    let lines = lines(&session);
    assert_eq!(
        lines[1..4],
        [
            "command (failed 2 inactive): make",
            "tool (inactive): Command failed with exit code 2.",
            "edit (ok): +x",
        ]
    );
    assert_eq!(session.messages[3].outcome.files.after.as_deref(), Some("x;\n"));
    assert_eq!(lines[5], "context: [TASK RESUMPTION] Interrupted.");
}

#[test]
fn words_typed_with_a_refusal_or_an_approval_are_a_prompt() {
    let turns = [
        call("execute_command", json!({"command": "make clean"})),
        result(r#"{"status":"denied","feedback":"keep the build"}"#),
        call("read_file", json!({"path": "a"})),
        result("{\"status\":\"approved\",\"feedback\":\"be quick\"}\n\nx = 1"),
    ];
    assert_eq!(
        lines(&read("roo", ROO_CLI, &turns, json!([])))[1..],
        [
            "command (refused): make clean",
            "user: keep the build",
            "call (ok): read_file\npath: a",
            "tool: x = 1",
            "user: be quick",
        ]
    );
}

#[test]
fn cached_tokens_count_once_whichever_release_wrote_them() {
    let request = |time: u64, protocol: Option<&str>| {
        let counts = json!({"apiProtocol": protocol, "tokensIn": 100, "tokensOut": 5, "cacheWrites": 9, "cacheReads": 90, "cost": 0.5});
        json!({"ts": time, "say": "api_req_started", "text": counts.to_string()})
    };
    let (before, after) = (1_750_000_000_000, 1_772_000_000_000);
    let shown = json!([
        request(after, Some("anthropic")),
        request(before, Some("openai")),
        request(before, Some("anthropic")),
        request(after, None)
    ]);
    let session = read("roo", ROO_CLI, &[], shown);
    assert_eq!(usage(&session), [[1, 5, 90, 9], [1, 5, 90, 9], [100, 5, 90, 9], [100, 5, 90, 9]]);
    assert_eq!(session.requests[0].cost, Some(0.5));
}

#[test]
fn a_failed_edit_of_the_current_cli_is_linked_to_its_result() {
    let edit = call("editor", json!({"path": "a", "old_text": "x", "new_text": "y"}));
    let messages =
        json!({"messages": [edit, result(r#"{"success": false, "error": "no match"}"#)]});
    let session = read_file("cline", ".cline/data/sessions/s/s.messages.json", messages);
    assert_eq!(lines(&session), ["edit (failed): -x\n+y", "tool: no match"]);
}
