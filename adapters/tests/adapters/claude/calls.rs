//! Links, statuses, side files and file states.

use deja_adapters::Status::{self, Failed, Refused, Running};
use deja_adapters::{Part, Role};
use serde_json::{Value, json};

use super::transcript::*;

fn endings(session: &Part) -> Vec<(Status, Option<i32>)> {
    let calls = session.messages.iter().filter(|it| it.role.is_call());
    calls.map(|it| (it.outcome.status.unwrap(), it.outcome.exit_code)).collect()
}

/// Each output, after the call that it is linked to.
fn pairs(session: &Part) -> Vec<String> {
    let results = session.messages.iter().enumerate().filter(|(_, it)| it.role == Role::Tool);
    let pair = results.map(|(index, result)| {
        let mut earlier = session.messages[..index].iter().rev();
        let call = earlier.find(|it| it.role.is_call() && it.call_id == result.call_id).unwrap();
        format!("{}: {}", call.text, result.text)
    });
    pair.collect()
}

#[test]
fn parallel_calls_get_their_own_results() {
    let session = session(&[
        bash("t1", "a"),
        bash("t2", "b"),
        result("t1", "A"),
        error("t2", "Exit code 2\nB"),
    ]);
    assert_eq!(pairs(&session), ["a: A", "b: B"]);
    assert_eq!(endings(&session), [(Status::Ok, Some(0)), (Failed, Some(2))]);
}

#[test]
fn calls_whose_ids_were_scrubbed_stay_apart() {
    let id = "REDACTED";
    let session = session(&[
        bash(id, "a"),
        bash(id, "b"),
        bash(id, "a"),
        with(result(id, "B"), json!({"sourceToolAssistantUUID": "u1"})),
        result(id, "A"),
        error(id, "Exit code 1\nA again"),
    ]);
    assert_eq!(pairs(&session), ["b: B", "a: A", "a: A again"]);
    assert_eq!(
        endings(&session),
        [(Status::Ok, Some(0)), (Status::Ok, Some(0)), (Failed, Some(1))]
    );
    assert_ne!(session.messages[0].id, session.messages[2].id);
}

#[test]
fn a_call_that_was_not_allowed_is_refused() {
    let edit =
        || call("t1", "Edit", json!({"file_path": "a", "old_string": "1", "new_string": "2"}));
    for (ending, status) in [
        (error("t1", "<tool_use_error>String to replace not found.</tool_use_error>"), Failed),
        (error("t1", "The user doesn't want to proceed with this tool use."), Refused),
        (error("t1", "PreToolUse:Edit hook error: frozen"), Refused),
        (with(error("t1", "Not now"), json!({"toolDenialKind": "automode-blocked"})), Refused),
        (detailed("t1", "Held for review", json!({"staged": true})), Refused),
        (result("t1", "Updated"), Status::Ok),
    ] {
        assert_eq!(endings(&session(&[edit(), ending])), [(status, None)]);
    }
}

#[test]
fn a_search_without_matches_is_ok_but_did_not_exit_with_0() {
    let details = json!({"returnCodeInterpretation": "No matches found"});
    let session = session(&[bash("t1", "grep a b"), detailed("t1", "", details)]);
    assert_eq!(endings(&session), [(Status::Ok, None)]);
}

#[test]
fn a_background_command_runs_until_something_says_that_it_ended() {
    let notice = |fields: &str| format!("<task-notification>\n{fields}\n</task-notification>");
    let failed = notice(
        "<task-id>b1</task-id><status>failed</status><summary>\"make\" failed with exit code 2</summary>",
    );
    let polled = |status| {
        result(
            "t2",
            &format!(
                "<retrieval_status>success</retrieval_status>\n<task_id>b1</task_id>\n{status}"
            ),
        )
    };
    for started in [
        result(
            "t1",
            "Command running in background with ID: b1. Output is being written to: /tmp/b1",
        ),
        detailed("t1", "Still going", json!({"backgroundTaskId": "b1"})),
    ] {
        for (later, ending) in [
            (user(notice("<task-id>b2</task-id><status>completed</status>")), (Running, None)),
            (user(failed.as_str()), (Failed, Some(2))),
            (
                json!({"type": "queue-operation", "operation": "enqueue", "content": failed}),
                (Failed, Some(2)),
            ),
            (
                user(notice("<tool-use-id>t1</tool-use-id><status>completed</status>")),
                (Status::Ok, None),
            ),
            (polled("<status>running</status>"), (Running, None)),
            (polled("<status>completed</status><exit_code>0</exit_code>"), (Status::Ok, Some(0))),
            (
                detailed("t2", "", json!({"shellId": "b1", "status": "failed", "exitCode": 3})),
                (Failed, Some(3)),
            ),
            (
                detailed(
                    "t2",
                    "",
                    json!({"task_id": "b1", "message": "Successfully stopped task"}),
                ),
                (Failed, None),
            ),
        ] {
            let records = [bash("t1", "make"), started.clone(), later];
            assert_eq!(endings(&session(&records)), [ending], "{records:?}");
        }
    }
}

#[test]
fn a_large_result_is_read_from_its_side_file() {
    let transcript = Transcript::new();
    transcript.side_file("tool-results/t1.txt", "every row");
    transcript.side_file("tool-results/t2.json", r#"[{"type":"text","text":"one\ntwo"}]"#);
    transcript.side_file("private.txt", "not a result");
    let preview = |path| {
        format!(
            "<persisted-output>\nOutput too large. Full output saved to: {path}\n\nPreview</persisted-output>"
        )
    };
    let (quoted, outside, whole) =
        ("log: output saved to /a/t1.txt", preview("../private.txt"), "row\n".repeat(99));
    let (parts, _) = transcript.read(&[
        result("t1", &preview(r"C:\old\tool-results\t1.txt")),
        result(
            "t2",
            "Error: result (90,000 characters) exceeds maximum allowed tokens. Output has been \
             saved to /old/t2.json.\nFormat: JSON",
        ),
        detailed("t3", &preview("/gone.txt"), json!([{"type": "text", "text": whole}])),
        result("t4", quoted),
        result("t5", &outside),
    ]);
    assert_eq!(texts(&parts[0], Role::Tool), ["every row", "one\ntwo", &whole, quoted, &outside]);
}

#[test]
fn an_edit_keeps_the_file_states_that_its_diff_does_not_give() {
    let edit = |old: &str, new: &str, details: Value| {
        let input = json!({"file_path": "a", "old_string": old, "new_string": new});
        let usual = json!({"filePath": "a", "oldString": old, "newString": new});
        [call("t", "Edit", input), detailed("t", "Updated", with(usual, details))]
    };
    let steps =
        json!([{"old_string": "e", "new_string": "f"}, {"old_string": "f", "new_string": "g"}]);
    let records = [
        [
            call("t", "Write", json!({"file_path": "a", "content": "a a"})),
            detailed(
                "t",
                "Created",
                json!({"type": "create", "filePath": "a", "content": "a a", "originalFile": null}),
            ),
        ],
        edit("a", "b", json!({"originalFile": "a a", "replaceAll": true})),
        edit("b b", "c", json!({"originalFile": "b b"})),
        edit("x", "", json!({"originalFile": "c\nx\n"})),
        edit("c", "d", json!({"originalFile": "c\n", "newString": "e", "userModified": true})),
        [
            call("t", "MultiEdit", json!({"file_path": "a", "edits": steps})),
            detailed(
                "t",
                "Applied",
                json!({"filePath": "a", "edits": steps, "originalFileContents": "e\n"}),
            ),
        ],
        edit("g", "h", json!({"originalFile": null})),
    ];
    let session = session(&records.concat());
    let states =
        session.messages.iter().filter(|it| it.role == Role::Edit).map(|it| &it.outcome.files);
    assert_eq!(
        Vec::from_iter(states.map(|it| (it.before.as_deref(), it.after.as_deref()))),
        [
            (Some(""), Some("a a")),
            (None, Some("b b")),
            (None, None),
            (Some("c\nx\n"), None),
            (None, Some("e\n")),
            (None, None),
            (None, None),
        ]
    );
}
