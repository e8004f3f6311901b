use deja_adapters::{Parent, Relation};

use super::*;

const SCHEMA: &str = r#"
    CREATE TABLE ai_queries (conversation_id, start_ts, input);
    CREATE TABLE agent_conversations (conversation_id, conversation_data);
    CREATE TABLE agent_tasks (conversation_id, task);
    INSERT INTO ai_queries VALUES ('c1', '2026-03-02 09:00:00', '[{"Query":{"text":"fix lint"}}]');
    INSERT INTO agent_conversations VALUES ('c0', '{"server_conversation_token":"s0"}'),
        ('c1', '{"forked_from_server_conversation_token":"s0"}');"#;

fn message(kind: usize, fields: &[Vec<u8>]) -> Vec<u8> {
    field(5, field(kind, fields.concat()))
}

fn store(home: &Home, tasks: &[Vec<u8>]) -> Connection {
    let store = database(home, ".local/state/warp-terminal/tui/warp.sqlite", SCHEMA);
    for task in tasks {
        store.execute("INSERT INTO agent_tasks VALUES ('c1', ?)", [task]).unwrap();
    }
    store
}

#[test]
fn a_conversation_is_read_whole() {
    let compacted = [field(1, "t2"), field(3, field(1, "t1")), message(2, &[field(1, "hello")])];
    let exit_code = [0x10, 2];
    let root = [
        field(1, "t1"),
        message(4, &[field(1, "a"), field(19, [field(1, "t2"), field(7, "")].concat())]),
        message(16, &[field(1, field(1, "We said hello."))]),
        message(2, &[field(1, "fix lint")]),
        message(4, &[field(1, "b"), field(2, field(1, "make"))]),
        message(
            5,
            &[field(1, "b"), field(2, field(5, [&field(1, "no rule")[..], &exit_code].concat()))],
        ),
        message(
            4,
            &[field(1, "c"), field(6, field(3, [field(1, "Makefile"), field(2, "all:")].concat()))],
        ),
        message(5, &[field(1, "c"), field(14, "")]),
        message(99, &[field(1, "new words")]),
        message(3, &[field(1, "Done.")]),
    ];
    let home = Home::empty("warp");
    store(&home, &[compacted.concat(), root.concat()]);
    let session = first_session(&home);
    assert_eq!(
        lines(&session),
        [
            "call: subagent\nt2",
            "user (inactive): hello",
            "summary: We said hello.",
            "user: fix lint",
            "command (failed 2): make",
            "tool: no rule",
            "edit (refused): +all:",
            "context: message/99\nnew words",
            "assistant: Done.",
        ]
    );
    assert_eq!(session.details.parent, Some(Parent { id: "c0".into(), relation: Relation::Fork }));
}

#[test]
fn the_prompts_of_a_purged_conversation_replace_nothing() {
    let home = Home::empty("warp");
    let store = store(
        &home,
        &[[message(2, &[field(1, "fix lint")]), message(3, &[field(1, "Done.")])].concat()],
    );
    let whole = first_session(&home);
    store.execute_batch("DELETE FROM agent_tasks").unwrap();
    let purged = first_session(&home);
    assert!(purged.continued && !whole.continued);
    assert_eq!(purged.messages, whole.messages[..1]);
}
