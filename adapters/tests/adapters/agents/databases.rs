use deja_adapters::Earlier;

use super::{lines, read_database, usage, write};
use crate::support::Home;

#[test]
fn goose_counts_its_ledger_and_what_came_before_it() {
    let sql = r#"
        CREATE TABLE sessions (id, created_at, parent_session_id, accumulated_input_tokens, accumulated_output_tokens, accumulated_cache_read_tokens);
        INSERT INTO sessions VALUES ('a', NULL, NULL, 300, 12, 60), ('b', NULL, 'a', 0, 0, 0);
        CREATE TABLE usage_ledger (session_id, input_tokens, output_tokens, cache_read_tokens, cost);
        INSERT INTO usage_ledger VALUES ('a', 100, 5, 60, 0.5);
        CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, created_timestamp, metadata_json, content_json);
        INSERT INTO messages VALUES
            (1, 'a', 'user', 0, '{"userVisible":false}', '[{"type":"text","text":"a hint"}]'),
            (2, 'a', 'assistant', 0, NULL, '[{"type":"toolRequest","id":"c","toolCall":{"value":{"name":"shell","arguments":{"command":"rm a"}}}}]'),
            (3, 'a', 'user', 0, NULL, '[{"type":"toolResponse","id":"c","toolResult":{"value":{"isError":true,"content":[{"text":"The user has declined to run this tool."}]}}}]'),
            (4, 'b', 'user', 0, NULL, '[{"type":"text","text":"a task"}]');"#;
    let sessions = read_database("goose", ".local/share/goose/sessions/sessions.db", sql);
    assert_eq!(lines(&sessions[0])[..2], ["context: a hint", "command refused: rm a"]);
    assert_eq!(usage(&sessions[0]), [([40, 5, 60, 0], Some(0.5)), ([200, 7, 0, 0], None)]);
    assert_eq!(sessions[1].details.parent.as_ref().unwrap().id, "a");
}

#[test]
fn crush_counts_a_subagent_s_cost_once_and_names_a_growing_reply() {
    let sql = r#"
        CREATE TABLE sessions (id, parent_session_id, cost);
        INSERT INTO sessions VALUES ('a', NULL, 0.75), ('b', 'a', 0.25);
        CREATE TABLE messages (id, session_id, role, created_at, parts);
        INSERT INTO messages VALUES
            ('m', 'a', 'assistant', 0, '[{"type":"text","data":{"text":"Do"}},{"type":"tool_call","data":{"name":"bash","input":""}}]'),
            ('n', 'b', 'assistant', 0, '[{"type":"tool_call","data":{"id":"c","name":"bash","input":{"command":"serve"}}},
                {"type":"tool_result","data":{"tool_call_id":"c","content":"Background shell started with ID: 1"}}]');"#;
    let sessions = read_database("crush", "project/.crush/crush.db", sql);
    assert_eq!(lines(&sessions[0]), ["assistant: Do"]);
    assert_eq!(sessions[0].messages[0].id.as_deref(), Some("m/text"));
    assert_eq!(lines(&sessions[1])[0], "command running: serve");
    assert_eq!([usage(&sessions[0])[0].1, usage(&sessions[1])[0].1], [Some(0.5), Some(0.25)]);
}

#[test]
fn llm_has_reasoning_and_cached_tokens() {
    let home = Home::empty("llm");
    let path = write(&home, "logs.db", "");
    let sql = r#"
        CREATE TABLE responses (id, conversation_id, prompt, reasoning, input_tokens, token_details);
        INSERT INTO responses VALUES
            ('1', 'a', 'go', 'hm', 100, '{"prompt_tokens_details":{"cached_tokens":60}}'),
            ('2', 'a', 'on', NULL, 40, '{"cache_read_input_tokens":60}');"#;
    rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
    let session = home.read(&path, &Earlier::default()).unwrap().0.remove(0);
    assert_eq!(lines(&session), ["user: go", "reasoning: hm", "user: on"]);
    assert_eq!(usage(&session), [([40, 0, 60, 0], None); 2]);
}

#[test]
fn shelley_has_usage_and_generations() {
    let sql = r#"
        CREATE TABLE conversations (conversation_id, current_generation);
        INSERT INTO conversations VALUES ('a', 2);
        CREATE TABLE messages (conversation_id, sequence_id, type, generation, usage_data, llm_data);
        INSERT INTO messages VALUES
            ('a', 1, 'agent', 1, '{"input_tokens":1,"cache_creation_input_tokens":4,"cost_usd":0.5}', '{"Content":[{"Type":2,"Text":"Done."}]}'),
            ('a', 2, 'error', 2, NULL, '{"Content":[{"Type":2,"Text":"rate limit"}]}');"#;
    let session = read_database("shelley", ".config/shelley/shelley.db", sql).remove(0);
    assert_eq!(lines(&session), ["[assistant: Done.]", "context: rate limit"]);
    assert_eq!(usage(&session), [([1, 0, 0, 4], Some(0.5))]);
}

#[test]
fn forge_has_usage() {
    let sql = r#"
        CREATE TABLE conversations (conversation_id, context);
        INSERT INTO conversations VALUES ('a', '{"messages":[{"message":{"text":{"role":"Assistant","content":"Done."}},
            "usage":{"prompt_tokens":{"actual":100},"completion_tokens":{"approx":5},"cached_tokens":{"actual":60},"cost":0.5}}]}');"#;
    assert_eq!(
        usage(&read_database("forge", ".forge/.forge.db", sql)[0]),
        [([40, 5, 60, 0], Some(0.5))]
    );
}

#[test]
fn omnigent_s_own_shell_is_a_command_with_an_exit_code() {
    let sql = r#"
        CREATE TABLE conversations (id);
        INSERT INTO conversations VALUES ('a');
        CREATE TABLE conversation_items (conversation_id, position, type, created_at, data);
        INSERT INTO conversation_items VALUES
            ('a', 1, 2, 0, '{"name":"sys_os_shell","call_id":"c","arguments":"{\"command\":\"make\"}"}'),
            ('a', 2, 3, 0, '{"call_id":"c","output":"{\"stdout\":\"no\",\"exit_code\":2}"}');"#;
    let session = read_database("omnigent", ".omnigent/chat.db", sql).remove(0);
    assert_eq!(lines(&session), ["command failed 2: make", "tool: no"]);
}

#[test]
fn omnigent_keeps_a_session_s_tokens_compressed() {
    let sums = r#"{"by_model": {"m": {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 60}}}"#;
    let frame = String::from_iter(
        zstd::encode_all(sums.as_bytes(), 0).unwrap().iter().map(|it| format!("{it:02x}")),
    );
    let sql = format!(
        r#"CREATE TABLE conversations (id, session_usage);
        INSERT INTO conversations VALUES ('a', x'0001{frame}');
        CREATE TABLE conversation_items (conversation_id, position, type, created_at, data);
        INSERT INTO conversation_items VALUES ('a', 1, 1, 0, '{{"role":"user","content":[{{"text":"go"}}]}}');"#
    );
    let session = read_database("omnigent", ".omnigent/chat.db", &sql).remove(0);
    assert_eq!(usage(&session), [([10, 5, 60, 0], None)]);
}
