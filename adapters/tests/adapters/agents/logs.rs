use serde_json::{Value, json};

use super::{lines, read_log, sessions, usage, write};
use crate::support::Home;

const KIMI: &str = ".kimi-code/sessions/p/s/agents/main/wire.jsonl";

#[test]
fn kimi_labels_undone_turns_and_reads_the_user_s_commands() {
    let message = |origin: &str, text: &str| json!({"type": "context.append_message", "message": {"role": "user", "origin": {"kind": origin}, "content": text}});
    let session = read_log(
        "kimi",
        KIMI,
        &[
            message("user", "one"),
            message("user", "two"),
            message("injection", "a reminder"),
            json!({"type": "context.undo", "count": 1}),
            message("shell_command", "<bash-input>\nls &amp;&amp; pwd\n</bash-input>"),
            message("shell_command", "<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>"),
        ],
    );
    assert_eq!(
        lines(&session),
        ["user: one", "[user: two]", "[context: a reminder]", "command ok 0: ls && pwd", "tool: a"]
    );
}

#[test]
fn a_streamed_reply_keeps_its_id_as_it_grows() {
    let kimi = |text: &str| json!({"type": "context.append_loop_event", "time": 1_772_442_000, "event": {"type": "content.part", "part": {"type": "text", "text": text}}});
    let grok = |text: &str| {
        update(json!({"sessionUpdate": "agent_message_chunk", "content": {"text": text}}))
    };
    for (agent, path, pieces) in
        [("kimi", KIMI, ["Do", "ne"].map(kimi)), ("grok", GROK, ["Do", "ne"].map(grok))]
    {
        let [start, whole] =
            [1, 2].map(|count| read_log(agent, path, &pieces[..count]).messages.remove(0));
        assert_eq!((&*start.text, &*whole.text), ("Do", "Done"));
        assert!(start.id.is_some() && start.id == whole.id, "{agent}");
    }
}

const GROK: &str = ".grok/sessions/p/s/updates.jsonl";

fn update(update: Value) -> Value {
    json!({"timestamp": 1_772_442_000, "params": {"update": update}})
}

#[test]
fn grok_has_rewinds_exit_codes_and_usage() {
    let prompt = |index: u8, text: &str| json!({"sessionUpdate": "user_message_chunk", "content": {"text": text}, "_meta": {"promptIndex": index}});
    let sums = json!({"inputTokens": 100, "outputTokens": 5, "cachedReadTokens": 60, "cacheCreationTokens": 30, "costUsdTicks": 5_000_000_000_u64});
    let updates = [
        prompt(0, "one"),
        prompt(1, "two"),
        json!({"sessionUpdate": "rewind_marker", "target_prompt_index": 1}),
        prompt(1, "three"),
        json!({"sessionUpdate": "tool_call", "toolCallId": "c", "kind": "execute", "rawInput": {"command": "make"}}),
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": "completed", "rawOutput": {"type": "Bash", "output": [110, 111], "output_for_prompt": "no", "exit_code": 2}}),
        json!({"sessionUpdate": "turn_completed", "usage": {"modelUsage": {"m": sums}}}),
    ];
    let session = read_log("grok", GROK, &updates.map(update));
    assert_eq!(
        lines(&session),
        ["user: one", "[user: two]", "user: three", "command failed 2: make", "tool: no"]
    );
    assert_eq!(usage(&session), [([10, 5, 60, 30], Some(0.5))]);
}

#[test]
fn vibe_is_read_without_its_metadata() {
    let path = ".vibe/logs/session/session_20260302_090000_ab12cd34/messages.jsonl";
    let call = json!({"id": "c", "function": {"name": "bash", "arguments": {"command": "rm a"}}});
    let skipped = "<user_cancellation>Tool execution skipped by user.</user_cancellation>";
    let session = read_log(
        "vibe",
        path,
        &[
            json!({"role": "user", "content": "go"}),
            json!({"role": "user", "content": "plan first", "injected": true}),
            json!({"role": "assistant", "tool_calls": [call]}),
            json!({"role": "tool", "tool_call_id": "c", "content": skipped}),
        ],
    );
    assert_eq!(session.id, "ab12cd34");
    assert_eq!(lines(&session)[..3], ["user: go", "context: plan first", "command refused: rm a"]);
}

#[test]
fn gptme_links_every_result_and_counts_its_cache() {
    let used = json!({"input_tokens": 1, "output_tokens": 2, "cache_read_tokens": 3, "cache_creation_tokens": 4});
    let session = read_log(
        "gptme",
        ".local/share/gptme/logs/s/conversation.jsonl",
        &[
            json!({"role": "system", "content": "You are an agent.", "pinned": true, "hide": true}),
            json!({"role": "user", "content": "go"}),
            json!({"role": "assistant", "content": "```save a\nx\n```\n```shell\nrm a\n```", "metadata": {"usage": used, "cost": 0.5}}),
            json!({"role": "system", "content": "Saved to a"}),
            json!({"role": "system", "content": "Declined by user"}),
            json!({"role": "system", "content": "a lesson", "hide": true}),
        ],
    );
    assert_eq!(
        lines(&session),
        [
            "user: go",
            "edit ok: +x",
            "command refused: rm a",
            "tool: Saved to a",
            "tool: Declined by user",
            "context: a lesson"
        ]
    );
    assert_eq!(usage(&session), [([1, 2, 3, 4], Some(0.5))]);
}

#[test]
fn ante_has_refusals_usage_and_events_of_unknown_types() {
    let events = [
        json!({"ToolStart": {"id": "c", "name": "Bash", "args": {"command": "rm a"}}}),
        json!({"ToolEnd": {"tool_use_id": "c", "status": "Denied"}}),
        json!({"UsageUpdate": {"usage": {"input_tokens": 10, "output_tokens": 2, "cache_read_tokens": 3}}}),
        json!({"Hunch": "try again"}),
    ];
    let session = read_log(
        "ante",
        ".ante/sessions/s/events.jsonl",
        &events.map(|event| json!({"event": event})),
    );
    assert_eq!(lines(&session), ["command refused: rm a", "context: Hunch | Hunch: try again"]);
    assert_eq!(usage(&session), [([7, 2, 3, 0], None)]);
}

#[test]
fn mux_counts_a_cached_token_once() {
    let reply = |input: u64| json!({"role": "assistant", "parts": "Done.", "metadata": {"usage": {"inputTokens": input, "cachedInputTokens": 90}}});
    let session = read_log("mux", ".mux/sessions/s/chat.jsonl", &[reply(100), reply(10)]);
    assert_eq!(usage(&session), [([10, 0, 90, 0], None); 2]);
}

#[test]
fn aider_keeps_typed_commands_long_notices_and_its_token_reports() {
    let home = Home::empty("aider");
    let log = "# aider chat started at 2026-03-02 09:00:00\n\n#### /add a.py  \n> It failed:\nno such file  \n\n\
               #### go  \n\nDone.\n\n> Tokens: 2.4k sent, 400 cache write, 1.0k cache hit, 13 received.\n\
               Cost: $0.25 message, $0.50 session.  \n";
    write(&home, ".aider.chat.history.md", log);
    let session = sessions(&home).remove(0);
    assert_eq!(
        lines(&session),
        ["user: /add a.py", "context: It failed: | no such file", "user: go", "assistant: Done."]
    );
    assert_eq!(usage(&session), [([1000, 13, 1000, 400], Some(0.25))]);
}

#[test]
fn reasonix_says_how_each_call_ended() {
    let call = |id: &str| json!({"id": id, "name": "write_file", "arguments": {"path": id, "content": id}});
    let result = |id: &str, state: &str, text: &str| json!({"role": "tool", "tool_call_id": id, "tool_run_state": state, "content": text});
    let session = read_log(
        "reasonix",
        ".reasonix/sessions/s.jsonl",
        &[
            json!({"role": "assistant", "tool_calls": [call("a"), call("b")]}),
            result("a", "completed", "wrote it"),
            result("b", "not_started", "blocked: by a rule"),
        ],
    );
    assert_eq!(lines(&session)[..2], ["edit ok: +a", "edit refused: +b"]);
}

#[test]
fn grok_s_subagent_has_a_parent_which_counts_its_tokens() {
    let home = Home::empty("grok");
    let updates = [
        json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "search", "rawInput": {"for": "a"}}),
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "c", "kind": "other", "title": "Looking", "content": {"text": "why"}, "rawInput": {"for": "a"}}),
        json!({"sessionUpdate": "turn_completed", "usage": {"outputTokens": 5}}),
    ];
    write(&home, GROK, &updates.map(|it| format!("{}\n", update(it))).concat());
    write(&home, ".grok/sessions/p/s/summary.json", r#"{"session_kind": "subagent"}"#);
    write(&home, ".grok/sessions/q/main/subagents/s/meta.json", "{}");
    let session = sessions(&home).remove(0);
    assert_eq!(lines(&session), ["call: search | for: a"]);
    assert_eq!((&*session.details.parent.unwrap().id, session.requests.len()), ("main", 0));
}

#[test]
fn nanobot_s_failures_start_with_error() {
    let call = |id: &str| json!({"id": id, "name": "write_file", "arguments": {"path": id, "content": id}});
    let session = read_log(
        "nanobot",
        ".nanobot/sessions/s.jsonl",
        &[
            json!({"role": "assistant", "tool_calls": [call("a"), call("b")]}),
            json!({"role": "tool", "tool_call_id": "a", "content": "Successfully wrote it"}),
            json!({"role": "tool", "tool_call_id": "b", "content": "Error: outside the workspace"}),
        ],
    );
    assert_eq!(lines(&session)[..2], ["edit ok: +a", "edit failed: +b"]);
}

#[test]
fn grok_keeps_a_compaction_s_summary_in_a_side_file() {
    let home = Home::empty("grok");
    let updates = [
        json!({"sessionUpdate": "user_message_chunk", "content": {"text": "go"}}),
        json!({"sessionUpdate": "compaction_checkpoint", "checkpoint_file": "compaction_checkpoints/c.json"}),
    ];
    let made = |text| json!({"synthetic_reason": "compaction_meta", "content": [{"text": text}]});
    let checkpoint = json!({"compacted_history": [made("Linux"), made("It went well.")]});
    write(&home, GROK, &updates.map(|it| format!("{}\n", update(it))).concat());
    write(&home, ".grok/sessions/p/s/compaction_checkpoints/c.json", &checkpoint.to_string());
    assert_eq!(lines(&sessions(&home)[0]), ["user: go", "summary: It went well."]);
}

#[test]
fn reasonix_s_summary_is_in_what_the_model_is_sent() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let event = |kind, payload: serde_json::Value| json!({"event": {"kind": kind, "payload": BASE64_STANDARD.encode(payload.to_string())}});
    let records = [
        json!({"recordType": "batch/begin"}),
        event("message/complete", json!({"message": {"role": "user", "content": "go"}})),
        event(
            "model/context-replace",
            json!({"messages": [{"role": "user", "content": "<compaction-summary>\nWell.\n</compaction-summary>"}]}),
        ),
        json!({"recordType": "batch/end"}),
    ];
    let frames = records.map(|record| {
        let json = record.to_string();
        let frame = zstd::encode_all(json.as_bytes(), 0).unwrap();
        [
            &b"RX4F"[..],
            &(frame.len() as u32).to_be_bytes(),
            &(json.len() as u32).to_be_bytes(),
            &frame,
        ]
        .concat()
    });
    let (home, path) =
        (Home::empty("reasonix"), ".reasonix/projects/p/sessions-v4/s/events.frames");
    write(&home, path, "");
    std::fs::write(home.environment.home.join(path), frames.concat()).unwrap();
    assert_eq!(lines(&sessions(&home)[0]), ["user: go", "summary: Well."]);
}
