use serde_json::json;

use super::*;

fn read(requests: Value) -> Part {
    let start = json!({"kind": 0, "v": {"sessionId": "s1", "requests": requests}});
    read_file(
        "vscode-copilot",
        ".config/Code/User/workspaceStorage/w/chatSessions/s1.jsonl",
        jsonl(&[start]),
    )
}

#[test]
fn notices_are_context_and_undone_turns_are_inactive() {
    let session = read(json!([
        {"message": {"text": "test it"}, "response": [{"kind": "novelty", "note": "some words"}]},
        {"message": {"text": "[Terminal 1 ended]"}, "isSystemInitiated": true,
         "result": {"errorDetails": {"message": "Rate limit"}}},
        {"message": {"text": "undo me"}, "shouldBeRemovedOnSend": {"requestId": "r3"}},
    ]));
    assert_eq!(
        lines(&session),
        [
            "user: test it",
            "context: novelty\nkind: novelty\nnote: some words",
            "context: [Terminal 1 ended]",
            "context: Rate limit",
            "user (inactive): undo me",
        ]
    );
}

#[test]
fn tokens_are_counted_by_model_where_the_editor_has_them() {
    let total = json!({"model": "m", "inputTokens": 900, "cachedTokens": 800, "outputTokens": 9});
    let session = read(json!([
        {"message": "a", "promptTokens": 1200, "completionTokens": 80},
        {"message": "b", "promptTokens": 500, "completionTokens": 9, "modelTotals": [total]},
    ]));
    assert_eq!(usage(&session), [[1200, 80, 0, 0], [100, 9, 800, 0]]);
}

#[test]
fn calls_have_their_outcomes_and_what_the_model_was_told() {
    let call = "toolInvocationSerialized";
    let cell = json!([[{"edit": {"text": "df = load()"}}, {"cells": [{"source": "df.head()"}]}]]);
    let session = read(json!([{
        "message": "tidy",
        "response": [
            {"kind": call, "toolId": "readFile", "toolCallId": "t1"},
            {"kind": call, "isConfirmed": {"type": 0}, "toolSpecificData": {"command": "make clean"}},
            {"kind": "notebookEditGroup", "uri": {"path": "/w/etl.ipynb"}, "edits": cell},
        ],
        "result": {"metadata": {
            "toolCallRounds": [{"toolCalls": [{"id": "t1__vscode-7"}]}],
            "toolCallResults": {"t1__vscode-7": {"content": [{"value": {"node": {"children": [{"text": "x = 1"}]}}}]}},
        }},
    }]));
    assert_eq!(
        lines(&session),
        [
            "user: tidy",
            "call: readFile",
            "tool: x = 1",
            "command (refused): make clean",
            "edit: @@ part of the file\n+df = load()\n@@ part of the file\n+df.head()",
        ]
    );
}

#[test]
fn the_fences_around_an_edit_are_not_part_of_the_reply() {
    let fence = json!({"value": "\n```\n"});
    let edit = json!({"kind": "textEditGroup", "uri": {"path": "/a"}, "edits": [[{"text": "x"}]]});
    let response = json!([{"value": "Editing."}, fence, edit, fence, {"value": "Done."}]);
    let session = read(json!([{"message": "go", "response": response}]));
    assert_eq!(
        lines(&session)[1..],
        ["assistant: Editing.", "edit: @@ part of the file\n+x", "assistant: Done."]
    );
}
