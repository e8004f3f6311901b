use std::fs;
use std::path::Path;

use deja_adapters::{Deletion, Earlier, Launch, Message, Part, Report, Role, Target};
use serde_json::{Value, json};

use crate::support::{Home, joined};

const PATCH: &str =
    "*** Begin Patch\n*** Delete File: old/a.py\n*** Update File: a.py\n@@\n-1\n+2\n*** End Patch";

/// Reads a rollout whole, and checks that reading it after each new line gives the same.
fn read_with_report(mut header: Value, records: &[Value]) -> (Part, Report) {
    let home = Home::empty("codex");
    let path = home.environment.home.join("rollout-t1.jsonl");
    header["id"] = header.get("id").cloned().unwrap_or(json!("t1"));
    let (mut text, mut earlier, mut grown) = (String::new(), Earlier::default(), None::<Part>);
    for (ordinal, record) in
        [&record("session_meta", header)].into_iter().chain(records).enumerate()
    {
        let mut record = record.clone();
        record["ordinal"] = json!(ordinal);
        text += &format!("{record}\n");
        fs::write(&path, &text).unwrap();
        let (mut parts, report) = home.read(&path, &earlier).unwrap();
        earlier.bookmark = report.bookmark;
        grown = match (grown, parts.pop()) {
            (Some(before), Some(part)) if part.continued => Some(joined(before, part)),
            (before, part) => part.or(before),
        };
    }
    let (mut parts, report) = home.read(&path, &Earlier::default()).unwrap();
    let (whole, grown) = (parts.remove(0), grown.unwrap());
    assert_eq!((&grown.messages, &grown.requests), (&whole.messages, &whole.requests));
    assert_eq!(report.skipped.first_cause, None);
    (whole, report)
}

fn legacy(records: &[Value]) -> Vec<String> {
    lines(&read_with_report(json!({"history_mode": "legacy"}), records).0)
}

fn paginated(records: &[Value]) -> Vec<String> {
    lines(&read_with_report(json!({"history_mode": "paginated"}), records).0)
}

/// Each message's role, outcome and first line. An output is named after the call that it answers.
fn lines(session: &Part) -> Vec<String> {
    let name =
        |it: &Message| it.path.clone().unwrap_or(it.text.lines().next().unwrap_or("").into());
    let line = |message: &Message| {
        let is_its_call = |it: &&Message| it.role.is_call() && it.call_id == message.call_id;
        let label = match message.role {
            Role::Tool => {
                format!("output of {}", name(session.messages.iter().find(is_its_call).unwrap()))
            }
            role => role.to_string(),
        };
        let status = message.outcome.status.map(|it| format!(" {it}")).unwrap_or_default();
        let code = message.outcome.exit_code.map(|it| format!(" {it}")).unwrap_or_default();
        format!("{label}{status}{code}: {}", name(message))
    };
    session.messages.iter().map(line).collect()
}

fn record(kind: &str, payload: Value) -> Value {
    json!({"timestamp": "2026-03-02T09:00:00Z", "type": kind, "payload": payload})
}

fn event(payload: Value) -> Value {
    record("event_msg", payload)
}

fn item(item: Value) -> Value {
    event(json!({"type": "item_completed", "item": item}))
}

fn texts(parts: &[&str]) -> Value {
    parts.iter().map(|text| json!({"type": "input_text", "text": text})).collect()
}

fn message(role: &str, parts: &[&str]) -> Value {
    record("response_item", json!({"type": "message", "role": role, "content": texts(parts)}))
}

fn prompt(text: &str) -> Value {
    event(json!({"type": "user_message", "message": text}))
}

fn call(id: &str, name: &str, arguments: Value) -> Value {
    let arguments = arguments.to_string();
    record(
        "response_item",
        json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
    )
}

fn custom_call(id: &str, name: &str, input: &str) -> Value {
    record(
        "response_item",
        json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input}),
    )
}

fn output(id: &str, parts: &[&str]) -> Value {
    record(
        "response_item",
        json!({"type": "function_call_output", "call_id": id, "output": texts(parts)}),
    )
}

fn headed(id: &str, state: &str, printed: &[&str]) -> Value {
    output(id, &[&[&*format!("{state}\nWall time 0.1 seconds\nOutput:\n")], printed].concat())
}

fn process_output(id: &str, state: &str, text: &str) -> Value {
    output(id, &[&format!("Chunk ID: a1\nProcess {state}\nOutput:\n{text}")])
}

/// A command's whole result, as a script prints it.
fn result(fact: &str, text: &str) -> String {
    format!(r#"{{"chunk_id":"a1","wall_time_seconds":0.1,{fact},"output":"{text}"}}"#)
}

fn executed(id: &str, line: &str, code: i32, text: &str) -> Value {
    let command = ["/bin/bash", "-lc", line];
    item(
        json!({"type": "CommandExecution", "id": id, "command": command, "exit_code": code, "aggregated_output": text}),
    )
}

fn counted(total: u64, last: u64) -> Value {
    let info = json!({"total_token_usage": {"output_tokens": total}, "last_token_usage": {"output_tokens": last}});
    event(json!({"type": "token_count", "info": info}))
}

fn output_tokens(header: Value, records: &[Value]) -> Vec<u64> {
    read_with_report(header, records).0.requests.iter().map(|it| it.usage.output).collect()
}

#[test]
fn injected_text_is_context_and_a_prompt_is_kept_once() {
    let from_editor = "# Open tabs: tax.py\n## My request for Codex:\nfix the tax";
    let records = [
        message("developer", &["Be brief."]),
        message(
            "user",
            &["<recommended_plugins>\nSome.\n</recommended_plugins>", "# AGENTS.md instructions"],
        ),
        message("user", &["<image>", "</image>", from_editor]),
        prompt(from_editor),
        event(json!({"type": "error", "message": "The limit is reached."})),
    ];
    let mut lines = legacy(&records);
    // The archive stores equal context once.
    assert_eq!(lines.remove(5), lines[3]);
    let expected = [
        "context: Be brief.",
        "context: <recommended_plugins>",
        "context: # AGENTS.md instructions",
        "context: # Open tabs: tax.py",
        "user: fix the tax",
        "context: The limit is reached.",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn with_pages_only_text_that_has_an_item_was_typed() {
    let mut standing = message("developer", &["You are an agent."]);
    standing["payload"]["internal_chat_message_metadata_passthrough"] =
        json!({"content_item_kinds": ["model.base_instructions"]});
    let records = [
        standing,
        message("user", &["A notice of a new kind"]),
        message("user", &["fix the tax"]),
        item(json!({"type": "UserMessage", "id": "u1", "content": texts(&["fix the tax"])})),
        message("user", &["A last notice"]),
    ];
    assert_eq!(
        paginated(&records),
        ["context: A notice of a new kind", "user: fix the tax", "context: A last notice"]
    );
}

#[test]
fn with_pages_a_reply_that_has_no_item_is_context_unless_it_is_a_summary() {
    let records = [
        item(json!({"type": "AgentMessage", "id": "m1", "content": texts(&["done"])})),
        message("assistant", &["done"]),
        message("assistant", &["from the parent"]),
        message("assistant", &["a recap"]),
        record("compacted", json!({"message": "a recap"})),
    ];
    assert_eq!(
        paginated(&records),
        ["assistant: done", "context: from the parent", "summary: a recap"]
    );
}

#[test]
fn answers_and_goals_are_the_users() {
    let goal = |text| event(json!({"type": "thread_goal_updated", "goal": {"objective": text}}));
    let records = [
        goal("pass the tests"),
        call("c1", "request_user_input", json!({})),
        output("c1", &[r#"{"answers":{"rate":{"answers":["user_note: use 20"]}}}"#]),
        goal("pass the tests"),
        call("c2", "create_goal", json!({})),
        goal("tidy up"),
    ];
    let typed = legacy(&records).into_iter().filter(|line| line.starts_with("user"));
    assert_eq!(Vec::from_iter(typed), ["user: pass the tests", "user: use 20"]);
}

#[test]
fn a_plan_is_kept_once() {
    let records = [
        item(json!({"type": "Plan", "id": "p1", "text": "# Raise it\n"})),
        message("assistant", &["<proposed_plan>\n# Raise it\n</proposed_plan>"]),
    ];
    assert_eq!(legacy(&records), ["assistant: # Raise it"]);
}

#[test]
fn a_record_of_an_unknown_type_is_reported_and_kept() {
    let records = [
        event(json!({"type": "forecast", "text": "rain at noon"})),
        record("world_state", json!({})),
    ];
    let (session, report) = read_with_report(json!({}), &records);
    assert_eq!(lines(&session), ["context: event_msg/forecast"]);
    assert!(session.messages[0].text.contains("rain at noon"));
    assert_eq!(Vec::from_iter(report.unknown_types), [("event_msg/forecast".to_owned(), 1)]);
}

#[test]
fn each_command_of_a_script_gets_its_own_output() {
    let source = r#"const all = await Promise.all([tools.exec_command({cmd: "ls"}), tools.exec_command({cmd: "make"})]);
        all.forEach(r => text(`${r.output}\nexit=${r.exit_code}`));"#;
    let start = custom_call("c1", "exec", source);
    assert_eq!(
        legacy(&[
            start.clone(),
            headed("c1", "Script completed", &["a.py\nexit=0", "no rule\nexit=2"])
        ]),
        [
            "call ok: exec",
            "command ok 0: ls",
            "command failed 2: make",
            "output of ls: a.py",
            "output of make: no rule"
        ]
    );
    assert_eq!(
        legacy(&[start, headed("c1", "Script completed", &["both at once"])]),
        ["call ok: exec", "command: ls", "command: make", "output of exec: both at once"]
    );
}

#[test]
fn items_end_a_scripts_commands_in_any_order_and_repeat_nothing() {
    let source = r#"for (const cmd of ["ls", "make", "touch /x"]) text((await tools.exec_command({cmd})).output)"#;
    let records = [
        custom_call("c1", "exec", source),
        executed("exec-1", "make", 2, "no rule"),
        executed("exec-2", "ls", 0, "a.py"),
        headed("c1", "Script completed", &["a.py", "no rule", "read-only"]),
    ];
    let expected = [
        "call ok: exec",
        "command ok 0: ls",
        "command failed 2: make",
        "command: touch /x",
        "output of make: no rule",
        "output of ls: a.py",
        "output of touch /x: read-only",
    ];
    assert_eq!(paginated(&records), expected);
}

#[test]
fn calls_without_an_item_are_kept() {
    let records = [
        call("c1", "exec_command", json!({"cmd": "touch /x"})),
        call("c2", "exec_command", json!({"cmd": "rm x"})),
        output("c2", &["exec command rejected by user"]),
        process_output("c1", "exited with code 1", "read-only"),
        custom_call("c3", "exec", "text(6 * 7)"),
        headed("c3", "Script completed", &["42"]),
    ];
    let expected = [
        "command failed 1: touch /x",
        "command refused: rm x",
        "output of rm x: exec command rejected by user",
        "output of touch /x: read-only",
        "call ok: exec",
        "output of exec: 42",
    ];
    assert_eq!(paginated(&records), expected);
}

#[test]
fn a_process_is_running_until_a_poll_or_an_item_tells_its_end() {
    let mut records = vec![
        call("c1", "exec_command", json!({"cmd": "make"})),
        process_output("c1", "running with session ID 7", "building"),
        call("c2", "write_stdin", json!({"session_id": 7, "chars": ""})),
    ];
    assert_eq!(legacy(&records), ["command running: make", "output of make: building"]);
    let ended = ["command failed 2: make", "output of make: building", "output of make: no rule"];
    records.push(process_output("c2", "exited with code 2", "no rule"));
    assert_eq!(legacy(&records), ended);
    records.insert(3, executed("c1", "make", 2, "no rule"));
    assert_eq!(paginated(&records), ended);
}

#[test]
fn a_process_is_followed_through_waits_and_later_scripts() {
    let records = [
        custom_call("c1", "exec", "text(await tools.exec_command({cmd: 'make'}))"),
        headed("c1", "Script running with cell ID 3", &[]),
        call("c2", "wait", json!({"cell_id": "3"})),
        headed("c2", "Script completed", &[&result(r#""session_id":7"#, "building")]),
        custom_call("c3", "exec", "text(await tools.write_stdin({session_id: 7, chars: ''}))"),
        headed("c3", "Script completed", &[&result(r#""exit_code":0"#, "built")]),
    ];
    assert_eq!(legacy(&records[..2]), ["command running: make"]);
    assert_eq!(
        legacy(&records),
        ["command ok 0: make", "output of make: building", "output of make: built"]
    );
}

#[test]
fn a_patch_in_a_script_takes_its_status_and_file_contents_from_its_event() {
    let source = format!("const patch = {}; text(await tools.apply_patch(patch));", json!(PATCH));
    let changes = json!({
        "/w/a.py": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-1\n+2\n"},
        "/w/old/a.py": {"type": "delete", "content": "gone\n"},
    });
    let applied = event(
        json!({"type": "patch_apply_end", "call_id": "exec-1", "success": true, "stdout": "Success.", "changes": changes}),
    );
    let edits = |source: &str| {
        let records = [
            custom_call("c1", "exec", source),
            applied.clone(),
            headed("c1", "Script completed", &["{}"]),
        ];
        read_with_report(json!({"history_mode": "legacy"}), &records).0
    };
    let session = edits(&source);
    assert_eq!(
        lines(&session)[1..],
        ["edit ok: old/a.py", "edit ok: a.py", "output of a.py: Success."]
    );
    let before = session.messages[1..3].iter().map(|it| it.outcome.files.before.as_deref());
    assert_eq!(Vec::from_iter(before), [Some("gone\n"), None]);
    assert_eq!(
        lines(&edits("await tools.apply_patch(build())"))[1..3],
        ["edit ok: /w/a.py", "edit ok: /w/old/a.py"]
    );
}

#[test]
fn every_edit_of_a_patch_that_was_not_applied_says_so() {
    let failure = "apply_patch verification failed: no such lines";
    let direct = custom_call("c1", "apply_patch", PATCH);
    let script = custom_call("c1", "exec", &format!("await tools.apply_patch({})", json!(PATCH)));
    for (records, status) in [
        ([direct.clone(), output("c1", &[failure])], "failed"),
        ([direct.clone(), output("c1", &["patch rejected by user"])], "refused"),
        (
            [direct, item(json!({"type": "FileChange", "id": "c1", "status": "declined"}))],
            "refused",
        ),
        (
            [script, headed("c1", "Script failed", &[&format!("Script error:\n{failure}")])],
            "failed",
        ),
    ] {
        let edits = paginated(&records).into_iter().filter(|line| line.starts_with("edit"));
        assert_eq!(
            Vec::from_iter(edits),
            ["old/a.py", "a.py"].map(|path| format!("edit {status}: {path}"))
        );
    }
}

#[test]
fn an_mcp_call_in_a_script_keeps_its_error() {
    let result = json!({"Ok": {"content": texts(&["no such page"]), "isError": true}});
    let invocation = json!({"server": "docs", "tool": "fetch", "arguments": {"page": 3}});
    let end = event(
        json!({"type": "mcp_tool_call_end", "call_id": "exec-1", "invocation": invocation, "result": result}),
    );
    assert_eq!(legacy(&[end]), ["call failed: docs.fetch", "output of docs.fetch: no such page"]);
}

#[test]
fn a_command_that_the_user_ran_is_kept_once() {
    let mut ran = executed("e1", "ls", 0, "a.py");
    ran["payload"]["item"]["source"] = json!("user_shell");
    let told = "<user_shell_command>\n<command>\nls\n</command>\n<result>\nExit code: 0\nOutput:\na.py</result>\n</user_shell_command>";
    assert_eq!(
        paginated(&[ran, message("user", &[told])]),
        ["command ok 0: ls", "output of ls: a.py"]
    );
}

#[test]
fn a_total_that_repeats_restarts_or_skips_counts_each_token_once() {
    let totals = [(900, 900), (900, 900), (900, 0), (40, 40), (50, 10), (80, 20), (500, 500)];
    let records = [vec![prompt("go")], totals.map(|(total, last)| counted(total, last)).to_vec()];
    assert_eq!(output_tokens(json!({}), &records.concat()), [900, 40, 10, 30, 500]);
}

#[test]
fn a_request_has_the_model_of_its_turn_or_of_its_usage_record() {
    let usage = json!({"input_tokens": 100, "cached_input_tokens": 60, "cache_write_input_tokens": 30, "output_tokens": 5});
    let records = [
        prompt("go"),
        record("turn_context", json!({"model": "small"})),
        counted(7, 7),
        record(
            "token_usage_record",
            json!({"response_id": "r1", "model": "large", "usage": usage}),
        ),
        counted(12, 5),
    ];
    let requests = read_with_report(json!({}), &records).0.requests;
    let [first, second] = &requests[..] else { panic!("{requests:?}") };
    assert_eq!([first, second].map(|it| it.model.as_deref()), [Some("small"), Some("large")]);
    assert_eq!(
        (second.usage.input, second.usage.cache_read, second.usage.cache_write),
        (10, 60, 30)
    );
}

#[test]
fn a_fork_gives_copied_requests_their_ids_and_leaves_out_an_inherited_total() {
    let copied = [prompt("go"), message("assistant", &["done"]), counted(900, 900)];
    let fork = json!({"id": "t2", "forked_from_id": "t1"});
    let ids = [json!({}), fork.clone()]
        .map(|header| read_with_report(header, &copied).0.requests.remove(0).id);
    assert_eq!(ids[0], ids[1]);

    let own = [counted(900, 900), prompt("go"), message("assistant", &["done"]), counted(940, 40)];
    assert_eq!(output_tokens(fork, &own), [40]);
}

#[test]
fn a_subagent_leaves_out_the_requests_that_it_copied() {
    let copied = [
        record("session_meta", json!({"id": "t0"})),
        item(json!({"type": "AgentMessage", "id": "m1", "content": texts(&["done"])})),
        counted(900, 900),
    ];
    let turn = |id| event(json!({"type": "task_started", "turn_id": id}));
    let records = |start: Value| [&copied[..], &[start, counted(940, 40)]].concat();

    let marked = json!({"parent_thread_id": "t0", "subagent_history_start_ordinal": 4});
    assert_eq!(output_tokens(marked, &records(prompt("go"))), [40]);

    let unmarked = json!({"id": "0199a213-81c0-7800-8aa1-bbab2a035a53", "parent_thread_id": "t0"});
    let [parents, own] =
        ["0199a213-0000-7000-8000-000000000001", "0199a213-81c1-7000-8000-000000000002"];
    assert!(output_tokens(unmarked.clone(), &records(turn(parents))).is_empty());
    assert_eq!(output_tokens(unmarked.clone(), &records(turn(own))), [40]);

    let mut later = prompt("go");
    later["timestamp"] = json!("2026-03-02T09:00:05Z");
    assert_eq!(output_tokens(unmarked, &records(later)), [40]);
}

#[test]
fn the_file_name_stands_in_for_a_damaged_header() {
    let home = Home::empty("codex");
    let id = "0199a213-81c0-7800-8aa1-bbab2a035a53";
    let path = home.environment.home.join(format!("rollout-2026-03-02T09-00-00-{id}.jsonl"));
    let prompt = r#"{"type":"event_msg","payload":{"type":"user_message","message":"Hello"}}"#;
    fs::write(&path, format!("{{\"type\":\"session_me\n{prompt}\n")).unwrap();
    let (sessions, report) = home.read(&path, &Earlier::default()).unwrap();
    assert_eq!((sessions[0].id.as_str(), report.skipped.count), (id, 1));
}

#[test]
fn commands_select_the_home_that_holds_the_thread() {
    let Home { environment, agent, .. } = &Home::empty("codex");
    let usual = environment.home.join(".codex");
    let target = Target {
        medium: deja_adapters::Medium::Disk,
        id: "t1",
        store: &usual,
        source: Path::new("rollout-t1.jsonl"),
    };
    let resume = |target| agent.adapter.resume(target, environment);
    let (plain, second) = (Launch::new(["codex", "resume", "t1"]), Path::new("/second"));

    assert_eq!(resume(target), Some(plain.clone()));
    let elsewhere = Target { store: second, ..target };
    assert_eq!(resume(elsewhere), Some(plain.with_path("CODEX_HOME", second)));
    assert_eq!(resume(Target { source: Path::new("rollout-t1.json"), ..target }), None);
    let delete = Deletion::Command(Launch::new(["codex", "delete", "t1"]));
    assert_eq!(agent.adapter.deletion(target, environment), delete);
}
