//! What counts as typed, and what as context.

use deja_adapters::Role;
use serde_json::{Value, json};

use super::transcript::*;

fn enqueue(text: &str) -> Value {
    json!({"type": "queue-operation", "operation": "enqueue", "content": text})
}

fn queue(operation: &str) -> Value {
    json!({"type": "queue-operation", "operation": operation})
}

fn attachment(fields: Value) -> Value {
    json!({"type": "attachment", "attachment": fields})
}

fn slash(name: &str, arguments: &str) -> Value {
    user(format!(
        "<command-message>{name}</command-message>\n<command-name>/{name}</command-name>\n<command-args>{arguments}</command-args>"
    ))
}

#[test]
fn a_slash_command_is_a_prompt_and_its_expansion_is_context() {
    let expansion = with(user("Follow the triage steps."), json!({"isMeta": true}));
    let session = session(&[slash("clear", ""), slash("triage", "why it hangs"), expansion]);
    assert_eq!(texts(&session, Role::User), ["/clear", "/triage why it hangs"]);
    assert_eq!(texts(&session, Role::Context), ["Follow the triage steps."]);
}

#[test]
fn opening_and_leaving_is_no_session() {
    let hook = attachment(json!({"type": "hook_success", "content": "Ready to go"}));
    assert!(Transcript::new().read(&[hook, slash("exit", "")]).0.is_empty());
}

#[test]
fn a_queued_prompt_is_kept_once_however_it_is_delivered() {
    let queued = || attachment(json!({"type": "queued_command", "prompt": "push it"}));
    let late = "queued@1772442001000";
    for (delivery, id) in [
        (vec![queue("remove")], late),
        (vec![queue("remove"), queued()], "u3"),
        (vec![queued(), queue("remove")], "u2"),
        (vec![queue("remove"), reply("Soon."), queued()], late),
        (vec![reply("Built."), queue("dequeue"), user("push it")], "u4"),
        (vec![queue("dequeue"), reply("Built."), user("push it")], "u4"),
    ] {
        let records = [vec![user("build"), enqueue("push it")], delivery, vec![reply("Done.")]];
        let session = session(&records.concat());
        assert_eq!(texts(&session, Role::User), ["build", "push it"], "{records:?}");
        let prompt = session.messages.iter().find(|it| it.text == "push it").unwrap();
        assert_eq!(prompt.id.as_deref(), Some(id));
    }
}

#[test]
fn a_queued_notice_keeps_its_place_in_the_queue() {
    let notice = "<task-notification>\n<task-id>b1</task-id>\n</task-notification>";
    let session = session(&[
        user("build"),
        enqueue(notice),
        enqueue("one"),
        enqueue("two"),
        queue("remove"),
        reply("Built."),
        queue("dequeue"),
        queue("dequeue"),
        user("one\ntwo"),
        reply("Done."),
    ]);
    assert_eq!(texts(&session, Role::User), ["build", "one\ntwo"]);
    assert_eq!(texts(&session, Role::Context), [notice]);
}

#[test]
fn a_forks_prompt_is_queued_before_the_turns_that_it_copied() {
    let at = |second, record| with(record, json!({"timestamp": time(second)}));
    let session = session(&[
        at(50, enqueue("in blue")),
        at(50, queue("dequeue")),
        user("draw it"),
        reply("Drawn."),
        at(51, user("in blue")),
        at(52, reply("Blue.")),
    ]);
    assert_eq!(texts(&session, Role::User), ["draw it", "in blue"]);
}

#[test]
fn a_prompt_that_was_never_delivered_is_not_lost() {
    let killed = vec![user("build"), enqueue("and the walrus")];
    let (parts, report) = Transcript::new().read(&killed);
    assert_eq!(texts(&parts[0], Role::Context), ["and the walrus"]);
    assert_eq!(report.bookmark, None);

    let (parts, report) = Transcript::new().read(&[killed.clone(), vec![user("again")]].concat());
    assert_eq!(texts(&parts[0], Role::User), ["build", "and the walrus", "again"]);
    assert!(!report.bookmark.unwrap().contains("walrus"));

    let taken_back = &session(&[killed, vec![queue("popAll")]].concat()).messages[1];
    assert_eq!((taken_back.role, taken_back.active), (Role::User, false));
}

#[test]
fn remarks_and_answers_given_through_a_tool_are_the_users() {
    let refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n";
    let answers = json!({
        "questions": [{"question": "Which?"}, {"question": "And when?"}],
        "answers": {"And when?": "Today", "Which?": "The blue one"},
        "annotations": {"Which?": {"notes": "but darker"}},
    });
    let unanswered = with(answers.clone(), json!({"afkTimeoutMs": 60_000}));
    let session = session(&[
        bash("t1", "git push"),
        error("t1", &format!("{refusal}use a branch")),
        bash("t2", "cat log"),
        error("t2", "Exit code 1\nthe user said: hello"),
        call("t3", "AskUserQuestion", json!({})),
        detailed("t3", "Answered", answers),
        call("t4", "AskUserQuestion", json!({})),
        detailed("t4", "No answer", unanswered),
        call("t5", "AskUserQuestion", json!({})),
        error(
            "t5",
            &format!(
                "{refusal}The user wants to clarify these questions.\n- \"Size?\"\n  Answer: Small"
            ),
        ),
        user(
            json!([{"type": "tool_result", "tool_use_id": "t6"}, {"type": "text", "text": "and test it"}]),
        ),
    ]);
    assert_eq!(
        texts(&session, Role::User),
        ["use a branch", "The blue one\nbut darker\nToday", "Small", "and test it"]
    );
}

#[test]
fn notices_are_context_and_the_records_marks_come_first() {
    let notices = ["Tool loaded.", "Operation stopped by hook: busy", "<ci-event>red</ci-event>"];
    let mut records = Vec::from(notices.map(user));
    records.extend([
        with(user("Review this"), json!({"origin": {"kind": "peer"}})),
        with(reply("API Error: overloaded"), json!({"isApiErrorMessage": true})),
        with(user("<my-tag>mine</my-tag>"), json!({"promptSource": "typed"})),
    ]);
    let session = session(&records);
    assert_eq!(texts(&session, Role::User), ["<my-tag>mine</my-tag>"]);
    assert_eq!(
        texts(&session, Role::Context),
        [&notices[..], &["Review this", "API Error: overloaded"]].concat()
    );
}

#[test]
fn other_records_are_context_and_unknown_types_are_reported() {
    let shown = json!({"rendered": [{"content": "Today is 2026-03-02."}]});
    let (parts, report) = Transcript::new().read(&[
        user("go"),
        attachment(json!({"type": "hook_success", "content": "Lint is clean", "stdout": "Lint is clean\n", "toolUseID": "t1"})),
        with(attachment(json!({"type": "date", "date": "2026-03-02"})), shown),
        attachment(json!({"type": "task_reminder", "content": [], "itemCount": 0})),
        attachment(json!({"type": "prompt_snapshot", "systemPrompt": "You are an agent"})),
        attachment(json!({"type": "weather", "sky": "light rain"})),
        json!({"type": "system", "subtype": "api_error", "error": {"message": "Timed out"}}),
        json!({"type": "pr-link", "prUrl": "https://example.com/pull/7"}),
        json!({"type": "last-prompt", "lastPrompt": "go on"}),
        json!({"type": "sticky-note", "note": "buy milk"}),
        reply(json!([{"type": "web_search_tool_result", "content": [{"title": "On walruses"}]}])),
        call("t1", "Bash", json!({"command": "make", "description": "Build it all"})),
    ]);
    assert_eq!(
        texts(&parts[0], Role::Context),
        [
            "attachment/hook_success\ncontent: Lint is clean",
            "attachment/date\nToday is 2026-03-02.",
            "attachment/weather\nsky: light rain",
            "system/api_error\nmessage: Timed out",
            "pr-link\nprUrl: https://example.com/pull/7",
            "sticky-note\nnote: buy milk",
            "web_search_tool_result\ntitle: On walruses",
            "Build it all",
        ]
    );
    assert_eq!(Vec::from_iter(report.unknown_types.keys()), ["attachment/weather", "sticky-note"]);
}

#[test]
fn a_file_of_unknown_records_is_still_a_session() {
    let session = session(&[json!({"type": "human", "text": "fix the tax"})]);
    assert_eq!(texts(&session, Role::Context), ["human\ntext: fix the tax"]);
}

#[test]
fn a_moved_session_has_its_new_folder() {
    let moved = json!({"type": "relocated", "relocatedCwd": "/new"});
    let details = session(&[user("go"), moved, reply("Gone.")]).details;
    assert_eq!((details.cwd.as_deref(), details.has_moved), (Some("/new"), true));
}
