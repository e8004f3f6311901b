use deja_adapters::{Flags, Launch, Parent, Part, Relation, Role, Status};
use serde_json::json;

use super::*;

fn fork_of(id: &str) -> Option<Parent> {
    Some(Parent { id: id.into(), relation: Relation::Fork })
}

#[test]
fn droid_tells_prompts_from_notices_and_knows_forks() {
    let message = |id, content| json!({"type": "message", "id": id, "message": {"role": "user", "content": content}});
    let records = [
        json!({"type": "session_start", "parent": "d0", "forkedAtMessageId": "m1", "cwd": "/a", "lastCwd": "/b"}),
        message("m1", json!(["fix @a.py", "Contents of /a/a.py (lines 1-1 of 1):\nx = 1"])),
        json!({"type": "message", "message": {"role": "user", "visibility": "llm_only", "content": "A task ended."}}),
        json!({"type": "compaction_state", "summaryText": "So far.", "anchorMessage": {"id": "m1"}}),
        message(
            "m2",
            json!(r#"{"type":"bash_result","command":"make","stderr":"no rule","exitCode":2}"#),
        ),
    ];
    let mut home = Home::empty("droid");
    put(&home, "moved/.factory/sessions/p/d1.jsonl", jsonl(&records));
    let moved = home.environment.home.join("moved");
    home.environment.variables.insert("FACTORY_HOME_OVERRIDE".into(), moved.into());
    let session = first_session(&home);
    assert_eq!(
        lines(&session),
        [
            "user (inactive): fix @a.py",
            "context (inactive): Contents of /a/a.py (lines 1-1 of 1):\nx = 1",
            "context: A task ended.",
            "summary: So far.",
            "command (failed 2): make",
            "tool: no rule",
        ]
    );
    assert_eq!((session.details.parent, session.details.cwd), (fork_of("d0"), Some("/b".into())));
}

#[test]
fn amazon_q_reads_a_history_of_pairs() {
    let call = json!({"id": "t1", "name": "execute_bash", "args": {"command": "make"}});
    let refusal = json!({"tool_use_id": "t1", "status": "Error", "content": [{"Text": "Tool use was cancelled by the user"}]});
    let history = json!([
        [{"content": {"Prompt": {"prompt": "build"}}}, {"ToolUse": {"tool_uses": [call]}}],
        [{"content": {"CancelledToolUses": {"prompt": "not now", "tool_use_results": [refusal]}}}, {"Response": {"content": "Fine."}}],
    ]);
    let home = Home::empty("amazon-q");
    let store = database(
        &home,
        ".local/share/amazon-q/data.sqlite3",
        "CREATE TABLE conversations (key, value)",
    );
    let conversation = json!({"conversation_id": "q1", "history": history});
    store
        .execute("INSERT INTO conversations VALUES ('/w', ?)", [conversation.to_string()])
        .unwrap();
    assert_eq!(
        lines(&first_session(&home)),
        [
            "user: build",
            "command (refused): make",
            "tool: Tool use was cancelled by the user",
            "user: not now",
            "assistant: Fine.",
        ]
    );
}

#[test]
fn workbuddy_keeps_a_prompt_that_follows_context() {
    let prompt = |text| json!({"type": "message", "role": "user", "content": [{"text": text}]});
    let counts = json!({"inputTokens": 100, "outputTokens": 5, "inputTokensDetails": [{"cached_tokens": 90}]});
    let reply = json!({"messageId": "r1", "usage": counts});
    let records = [
        prompt(
            "<system-reminder data-role=\"x\">Be brief.</system-reminder>\n<user_query>fix the tax</user_query>",
        ),
        json!({"type": "reasoning", "rawContent": [{"text": "Hm."}], "providerData": reply}),
        json!({"type": "message", "role": "assistant", "content": "Fixed.", "providerData": reply}),
        json!({"type": "message", "role": "user", "content": "So far.", "providerData": {"isSummary": true}}),
        prompt("<command-name>/review</command-name> <command-args>the cart</command-args>"),
    ];
    let session = read_file("workbuddy", ".workbuddy/projects/p/w1.jsonl", jsonl(&records));
    assert_eq!(
        lines(&session)[..6],
        [
            "user: fix the tax",
            "context: <system-reminder data-role=\"x\">Be brief.</system-reminder>",
            "reasoning: Hm.",
            "assistant: Fixed.",
            "summary: So far.",
            "user: /review the cart",
        ]
    );
    assert_eq!(usage(&session), [[10, 5, 90, 0]]);
}

#[test]
fn deepseek_keeps_a_commands_words_and_labels_what_was_compacted() {
    let records = [
        json!({"type": "session", "id": "s1", "parentSession": "s0", "seedLength": 1}),
        json!({"type": "command/run", "seq": 0, "data": {"name": "goal", "args": " port the parser"}}),
        json!({"type": "user/message", "seq": 1, "surfaceOp": {"op": "replace", "start": 0, "end": 0},
               "data": {"content": "A checkpoint.", "source": {"kind": "plugin"}}}),
    ];
    let session = read_file("deepseek", ".dsh/sessions/p/s1/session.jsonl", jsonl(&records));
    assert_eq!(
        lines(&session),
        ["user (inactive): /goal port the parser", "context: A checkpoint."]
    );
    assert_eq!(session.details.parent, fork_of("s0"));
}

#[test]
fn amp_keeps_refusals_summaries_and_commands_run_by_hand() {
    let edit = json!({"type": "tool_use", "id": "t1", "name": "create_file", "input": {"path": "a", "content": "x"}});
    let by_hand = json!({"type": "manual_bash_invocation", "args": {"cmd": "make"},
                         "toolRun": {"status": "done", "result": {"output": "no rule", "exitCode": 2}}});
    let thread = json!({"originThreadID": "T-0", "messages": [
        {"role": "assistant", "content": [edit]},
        {"role": "user", "content": [{"type": "tool_result", "toolUseID": "t1", "run": {"status": "rejected-by-user"}}]},
        {"role": "info", "content": [{"type": "summary", "summary": {"summary": "So far."}}, by_hand]},
    ]});
    let session = read_file("amp", ".local/share/amp/threads/T-1.json", thread);
    assert_eq!(
        lines(&session),
        [
            "edit (refused inactive): +x",
            "summary: So far.",
            "command (failed 2): make",
            "tool: no rule"
        ]
    );
    assert_eq!(session.details.parent, fork_of("T-0"));
}

#[test]
fn auggie_counts_the_last_usage_of_each_exchange() {
    let node = |output| json!({"type": 10, "token_usage": {"input_tokens": 3, "output_tokens": output, "cache_read_input_tokens": 90}});
    let exchange = json!({"request_message": "go", "response_nodes": [node(1), node(7)]});
    let session = read_file(
        "auggie",
        ".augment/sessions/a1.json",
        json!({"chatHistory": [{"exchange": exchange}]}),
    );
    assert_eq!(usage(&session), [[3, 7, 90, 0]]);
}

#[test]
fn droid_and_codebuddy_can_fork() {
    for (agent, forked) in
        [("droid", "droid --fork s1"), ("codebuddy", "codebuddy --resume s1 --fork-session")]
    {
        let mut launch =
            Launch { argv: [agent, "--resume", "s1"].map(String::from).into(), env: Vec::new() };
        assert!(Flags::of(agent).fork(&mut launch));
        assert_eq!(launch.argv.join(" "), forked);
    }
}

#[test]
fn deepseek_s_fourth_log_has_one_result_in_each_event() {
    let call = |id, name, arguments| json!({"type": "tool/call", "data": {"callId": id, "name": name, "arguments": arguments}});
    let result = |id, text, failed| {
        let message = json!({"toolCallId": id, "isError": failed, "content": [{"type": "text", "text": text}]});
        json!({"type": "tool/result", "data": {"message": message}, "surfaceOp": "append"})
    };
    let records = [
        call("a", "bash", json!({"command": "make"})),
        result("a", "[exit code: 2]", false),
        call("b", "write", json!({"path": "x", "content": "y"})),
        result("b", "Error: [sandbox: read-only]", true),
    ];
    let session = read_file("deepseek", ".dsh/sessions/p/s1/session.v4.jsonl", jsonl(&records));
    assert_eq!(
        statuses(&session),
        [(Some(Status::Failed), Some(2)), (Some(Status::Refused), None)]
    );
    assert_eq!(session.messages[1].text, "[exit code: 2]");
}

#[test]
fn codebuddy_s_results_give_exit_codes_and_refusals() {
    let exchange = |name, arguments: serde_json::Value, text| {
        [
            json!({"type": "function_call", "callId": text, "name": name, "arguments": arguments.to_string()}),
            json!({"type": "function_call_result", "callId": text, "status": "completed", "output": {"type": "text", "text": text}}),
        ]
    };
    let write = json!({"file_path": "x", "content": "y"});
    let records = [
        exchange("Bash", json!({"command": "make"}), "Command: make\nExit Code: 2\nSignal: (none)"),
        exchange("Write", write.clone(), "Error: Permission to use Write has been denied"),
        exchange("Write", write, "Successfully created x"),
    ];
    let session =
        read_file("codebuddy", ".codebuddy/projects/p/s1.jsonl", jsonl(records.as_flattened()));
    assert_eq!(
        statuses(&session),
        [(Some(Status::Failed), Some(2)), (Some(Status::Refused), None), (Some(Status::Ok), None)]
    );
}

#[test]
fn qwenpaw_s_second_version_has_a_whole_turn_in_one_message() {
    let prompt = |tag, text| json!({"role": "user", "metadata": {"qwenpaw_tag": tag}, "content": [{"type": "text", "text": text}]});
    let content = json!([
    {"type": "tool_call", "id": "c", "name": "execute_shell_command", "input": r#"{"command": "make"}"#},
    {"type": "tool_result", "id": "c", "state": "success", "output": [{"type": "text", "text": "Command failed with exit code 2.\nno rule"}]},
    {"type": "text", "id": "t", "text": "It has no rule."},
    ]);
    let usage = json!({"input_tokens": 100, "cache_input_tokens": 30, "output_tokens": 7});
    let reply = json!({"role": "assistant", "id": "r", "content": content, "usage": usage});
    let context =
        [prompt("external_user_query", "build it"), reply, prompt("auto_continue", "Go on.")];
    let document = json!({"agent": {"state": {"session_id": "s1", "context": context}}});
    let session =
        read_file("qwenpaw", ".qwenpaw/workspaces/default/sessions/a.json", document.to_string());
    let roles = Vec::from_iter(session.messages.iter().map(|it| it.role));
    assert_eq!(roles, [Role::User, Role::Command, Role::Tool, Role::Assistant, Role::Context]);
    assert_eq!(statuses(&session), [(Some(Status::Failed), Some(2))]);
    assert_eq!((session.requests[0].usage.input, session.requests[0].usage.cache_read), (70, 30));
}

fn statuses(session: &Part) -> Vec<(Option<Status>, Option<i32>)> {
    let calls = session.messages.iter().filter(|it| it.role.is_call());
    calls.map(|it| (it.outcome.status, it.outcome.exit_code)).collect()
}
