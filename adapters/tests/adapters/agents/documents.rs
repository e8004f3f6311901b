use serde_json::json;

use super::{lines, sessions, usage, write};
use crate::support::Home;

#[test]
fn continue_has_attachments_refusals_and_compactions() {
    let call = json!({"toolCallId": "c", "status": "canceled", "toolCall": {"function": {"name": "Bash", "arguments": {"command": "rm a"}}}});
    let history = [
        json!({"message": {"role": "user", "content": "go"}, "contextItems": [{"content": "a file"}]}),
        json!({"message": {"role": "assistant", "content": "Done."}, "conversationSummary": "so far"}),
        json!({"message": {"role": "assistant"}, "toolCallStates": [call]}),
    ];
    let used = json!({"totalCost": 0.5, "promptTokens": 100, "promptTokensDetails": {"cachedTokens": 60, "cacheWriteTokens": 30}});
    let home = Home::empty("continue");
    write(
        &home,
        ".continue/sessions/s.json",
        &json!({"history": history, "usage": used}).to_string(),
    );
    let session = sessions(&home).remove(0);
    assert_eq!(
        lines(&session),
        [
            "[user: go]",
            "[context: a file]",
            "[assistant: Done.]",
            "summary: so far",
            "command refused: rm a"
        ]
    );
    assert_eq!(usage(&session), [([10, 0, 60, 30], Some(0.5))]);
}

#[test]
fn openhands_has_each_request_refusals_and_forgotten_events() {
    let used = json!({"response_id": "r", "prompt_tokens": 100, "completion_tokens": 5, "cache_write_tokens": 30});
    let metrics =
        json!({"accumulated_token_usage": used, "token_usages": [used], "costs": [{"cost": 0.5}]});
    let events = [
        json!({"id": "e", "kind": "MessageEvent", "llm_message": {"role": "user", "content": "go"}}),
        json!({"kind": "ActionEvent", "timestamp": "2026-03-02T09:00:00", "llm_response_id": "r", "tool_name": "terminal", "tool_call_id": "c", "action": {"command": "rm a"}}),
        json!({"kind": "UserRejectObservation", "tool_call_id": "c", "rejection_reason": "keep it"}),
        json!({"kind": "Condensation", "summary": "so far", "forgotten_event_ids": ["e"]}),
    ];
    let (home, folder) = (Home::empty("openhands"), ".openhands/conversations/s");
    let state = json!({"id": "s", "stats": {"usage_to_metrics": {"agent": metrics}}});
    write(&home, &format!("{folder}/base_state.json"), &state.to_string());
    for (number, event) in events.iter().enumerate() {
        write(&home, &format!("{folder}/events/event-{number}-e.json"), &event.to_string());
    }
    let session = sessions(&home).remove(0);
    assert_eq!(
        lines(&session),
        ["[user: go]", "command refused: rm a", "tool: keep it", "summary: so far"]
    );
    assert_eq!(usage(&session), [([70, 5, 0, 30], Some(0.5))]);
    assert_eq!(session.requests[0].time, "2026-03-02T09:00:00Z".parse().ok());
}

#[test]
fn zerostack_s_totals_depend_on_the_provider() {
    let input = |provider: &str| {
        let home = Home::empty("zerostack");
        let messages = [json!({"role": "user", "content": "go"})];
        let session = json!({"provider": provider, "messages": messages, "total_input_tokens": 100, "total_cached_input_tokens": 60});
        let path = write(&home, "s.json", &session.to_string());
        home.read(&path, &Default::default()).unwrap().0[0].requests[0].usage.input
    };
    assert_eq!([input("anthropic"), input("openai")], [100, 40]);
}

#[test]
fn nanocoder_s_summary_is_no_prompt() {
    let home = Home::empty("nanocoder");
    let content = "<conversation-summary>\nIt went well.\n</conversation-summary>\n\n(The above is automated.)";
    let document = json!({"messages": [{"role": "user", "content": content}]});
    write(&home, ".local/share/nanocoder/sessions/s.json", &document.to_string());
    assert_eq!(lines(&sessions(&home)[0]), ["summary: It went well."]);
}
