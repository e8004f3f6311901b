use deja_adapters::Part;
use serde_json::{Value, json};

use super::{lines, read_log, usage};

fn read(events: &[(&str, Value)]) -> Part {
    let event = |(id, (kind, data)): (usize, &(&str, Value))| json!({"type": kind, "id": format!("e{id}"), "data": data});
    let events = Vec::from_iter(events.iter().enumerate().map(event));
    read_log("copilot", ".copilot/session-state/s/events.jsonl", &events)
}

fn reply(output: u64) -> (&'static str, Value) {
    ("assistant.message", json!({"content": "Done.", "model": "m", "outputTokens": output}))
}

fn shutdown(input: u64, output: u64) -> (&'static str, Value) {
    let usage = json!({"inputTokens": input, "outputTokens": output});
    ("session.shutdown", json!({"modelMetrics": {"m": {"usage": usage}}}))
}

#[test]
fn replies_count_without_a_shutdown_and_once_with_one() {
    let totals = |events: &[_]| {
        usage(&read(events))
            .iter()
            .fold((0, 0), |sum, (counts, _)| (sum.0 + counts[0], sum.1 + counts[1]))
    };
    assert_eq!(totals(&[reply(120)]), (0, 120));
    assert_eq!(totals(&[reply(120), shutdown(900, 120), reply(5)]), (900, 125));
    // After a resume, the totals may go on or start again.
    assert_eq!(totals(&[reply(10), shutdown(900, 10), reply(20), shutdown(2000, 30)]), (2000, 30));
    assert_eq!(totals(&[reply(10), shutdown(900, 10), reply(20), shutdown(1100, 20)]), (2000, 30));
}

#[test]
fn a_compaction_is_a_request_and_makes_earlier_turns_inactive() {
    let used = json!({"inputTokens": 100, "outputTokens": 7, "cacheReadTokens": 60, "cacheWriteTokens": 30});
    let session = read(&[
        ("user.message", json!({"content": "go"})),
        ("session.usage_record", json!({"usage": used})),
        (
            "session.compaction_complete",
            json!({"success": true, "summaryContent": "so far", "compactionTokensUsed": used}),
        ),
        shutdown(100, 7),
    ]);
    assert_eq!(lines(&session), ["[user: go]", "summary: so far"]);
    assert_eq!(usage(&session), [([10, 7, 60, 30], None); 2]);
}

#[test]
fn calls_have_a_status_and_other_words_are_context() {
    let start = |id| {
        (
            "tool.execution_start",
            json!({"toolCallId": id, "toolName": "bash", "arguments": {"command": id}}),
        )
    };
    let sent = "<current_datetime>now</current_datetime>\n\ngo\n\nmind the plan";
    let waiting = "<command with shellId: 3 is still running after 30 seconds>";
    let session = read(&[
        ("user.message", json!({"content": "go", "transformedContent": sent})),
        ("system.message", json!({"content": "You are an agent."})),
        ("assistant.reasoning", json!({"content": "hm"})),
        ("assistant.message", json!({"reasoningText": "hm"})),
        start("rm"),
        (
            "tool.execution_complete",
            json!({"toolCallId": "rm", "success": false, "error": {"code": "denied", "message": "no"}}),
        ),
        start("make"),
        (
            "tool.execution_complete",
            json!({"toolCallId": "make", "success": true, "result": {"content": waiting}}),
        ),
        (
            "system.notification",
            json!({"content": "make has ended", "kind": {"shellId": "3", "exitCode": 2}}),
        ),
    ]);
    assert_eq!(
        lines(&session),
        [
            "user: go",
            "context: mind the plan",
            "reasoning: hm",
            "command refused: rm",
            "tool: no",
            "command failed 2: make",
            &format!("tool: {waiting}"),
            "context: make has ended",
        ]
    );
}
