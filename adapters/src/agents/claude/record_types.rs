//! The types of record, besides those of the conversation, that Claude Code writes as of 2.1.358.

/// Copies of other records, and state without words.
const BOOKKEEPING: &str = "\
    api-request api-request-blob api-request-route api-request-shape atis-latch \
    attribution-snapshot bridge-session call-started content-replacement cost-state \
    data-flow-incomplete data-flow-records file-history-delta file-history-snapshot last-prompt \
    mode permission-mode tools-used";

/// State that may have words.
const STATE: &str = "\
    agent-color agent-name agent-setting continued-in derived-from ended-by-model \
    fork-context-ref history-suppression isolation-latch memory-mode observer-ref tag \
    worktree-state artifact-autoreact-ledger artifact-comment-monitor";

const SYSTEM_NOTICES: &str = "\
    agents_killed api_error api_metrics away_summary bridge_status compact_boundary \
    file_snapshot informational local_command memory_saved microcompact_boundary \
    model_consent_fallback model_fallback model_refusal_fallback model_refusal_no_fallback \
    permission_retry scheduled_task_fire stop_hook_summary voice_call_talk";

const ATTACHMENTS: &str = "\
    agent_listing_delta agent_mention already_read_file async_hook_response auto_mode \
    auto_mode_exit bash_output_audience_note batching_reminder_sent budget_usd \
    command_permissions compact_file_reference compaction_reminder companion_intro \
    context_efficiency cowork_memory_context credential_org critical_system_reminder date \
    date_change deferred_tools_delta deferred_tools_record diagnostics directory dynamic_skill \
    edited_image_file edited_text_file environment file goal_status hook_additional_context \
    hook_blocking_error hook_cancelled hook_deferred_tool hook_error_during_execution \
    hook_non_blocking_error hook_permission_decision hook_stopped_continuation hook_success \
    hook_system_message instructions invoked_skills language max_turns_reached \
    mcp_instructions_delta mcp_resource memory_update model nested_memory opened_file_in_ide \
    output_style output_style_instructions output_token_usage pdf_reference plan_file_reference \
    plan_mode plan_mode_exit plan_mode_reentry read_truncation_notice relevant_memories \
    remote_session_change sandbox_instructions selected_lines_in_diff selected_lines_in_ide \
    session_context silent_turn_reminder skill_listing structured_output task_reminder \
    task_status team_context teammate_mailbox teammate_shutdown_batch thinking_drop \
    thinking_stripped todo_reminder token_usage tool_search_usage_reminder total_tokens_reminder \
    ultra_effort_enter ultra_effort_exit ultrathink_effort verify_plan_reminder \
    workflow_keyword_request";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Handling {
    Dropped,
    /// Kept as context if it has any text, even only a path or an address.
    Kept,
    /// Kept as context if it has words.
    KeptIfWords,
    /// The same, and reported.
    Unknown,
}

pub(super) fn handling(kind: &str, subtype: &str) -> Handling {
    let has = |list: &str, name| list.split(' ').any(|known| known == name);
    match (kind, subtype) {
        // The snapshot is the system prompt.
        ("system", "turn_duration") | ("attachment", "prompt_snapshot") => Handling::Dropped,
        ("pr-link" | "frame-link", _) => Handling::Kept,
        ("system", _) if subtype.is_empty() || has(SYSTEM_NOTICES, subtype) => Handling::Kept,
        ("attachment", _) if has(ATTACHMENTS, subtype) => Handling::Kept,
        _ if has(BOOKKEEPING, kind) => Handling::Dropped,
        _ if has(STATE, kind) => Handling::KeptIfWords,
        _ => Handling::Unknown,
    }
}

/// For the blocks of a message that are neither text, a call nor a result.
pub(super) fn is_known_block(kind: &str) -> bool {
    matches!(kind, "document" | "fallback" | "search_result" | "tool_reference" | "compaction")
        || kind.ends_with("_tool_result")
}
