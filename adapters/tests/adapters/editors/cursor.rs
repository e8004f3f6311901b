use serde_json::json;

use super::*;

const TRANSCRIPT: &str = ".cursor/projects/shop/agent-transcripts/c1";

fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "message": {"content": [{"type": "text", "text": text}]}})
}

#[test]
fn a_transcript_gives_times_and_context_but_no_hidden_thinking() {
    let records = [
        said(
            "user",
            "<timestamp>Monday, Jul 6, 2026, 1:15 PM (UTC+3)</timestamp>\n<open_files>a.py</open_files>\n<user_query>\ngo\n</user_query>",
        ),
        said("assistant", "[REDACTED]"),
        said("assistant", "Done.\n\n[REDACTED]"),
        said("assistant", "The key is [REDACTED]"),
        json!({"type": "turn_ended", "status": "error", "error": "out of credit"}),
    ];
    let session = read_file("cursor", &format!("{TRANSCRIPT}.jsonl"), jsonl(&records));
    assert_eq!(
        lines(&session),
        [
            "context: <open_files>a.py</open_files>",
            "user: go",
            "assistant: Done.",
            "assistant: The key is [REDACTED]",
            "context: out of credit",
        ]
    );
    assert_eq!(session.messages[1].time.unwrap().to_string(), "2026-07-06T10:15:00Z");
}

#[test]
fn an_argument_in_plain_text_goes_on_until_the_next_marker() {
    let text = "user:\ngo\n\nassistant:\n[Tool call] Write\n  path: a.yml\n  contents: jobs:\n  name: lint\n\nend\n\n\
                [Tool result] Write\n\nassistant:\n[Tool call] StrReplace\n  path: a.yml\n  old_string: a\nb\n  new_string: a\nc\n\n\
                [Tool result] StrReplace\n\nassistant:\nDone.\n";
    assert_eq!(
        lines(&read_file("cursor", &format!("{TRANSCRIPT}.txt"), text)),
        [
            "user: go",
            "edit: +jobs:\n+  name: lint\n+\n+end",
            "edit:  a\n-b\n+c",
            "assistant: Done."
        ]
    );
}

#[test]
fn the_data_folder_is_followed_and_a_slug_is_matched_to_its_folder() {
    let mut home = Home::empty("cursor");
    home.environment.platform = deja_adapters::Platform::CURRENT;
    let project = put(&home, "dana.lee/shop_api/README", "").parent().unwrap().to_owned();
    let slug = project.to_str().unwrap().replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    put(&home, &format!("data/projects/{slug}/agent-transcripts/c1.txt"), "user:\ngo\n");
    let data = home.environment.home.join("data");
    home.environment.variables.insert("CURSOR_DATA_DIR".into(), data.into());
    assert_eq!(first_session(&home).details.cwd.map(std::path::PathBuf::from), Some(project));
}

#[test]
fn moving_the_settings_leaves_the_transcripts_in_place() {
    let mut home = Home::empty("cursor");
    let transcript = put(&home, &format!("{TRANSCRIPT}.txt"), "user:\ngo\n");
    let settings = home.environment.home.join("settings");
    home.environment.variables.insert("CURSOR_CONFIG_DIR".into(), settings.into());
    assert_eq!(home.sources(), [transcript]);
}

#[test]
fn turns_before_a_summary_are_kept_as_inactive() {
    let home = Home::empty("cursor");
    let schema = "CREATE TABLE meta (key, value); CREATE TABLE blobs (id, data)";
    let store = database(&home, ".cursor/chats/f0/c1/store.db", schema);
    let prompt =
        |text| json!({"role": "user", "content": format!("<user_query>{text}</user_query>")});
    let summary = json!({"role": "user", "content": "So far.", "providerOptions": {"cursor": {"isSummary": true}}});
    let blobs = [
        prompt("first").to_string().into_bytes(),
        summary.to_string().into_bytes(),
        prompt("second").to_string().into_bytes(),
        [field(1, [0]), field(4, [1])].concat(),
        [field(1, [1]), field(1, [2]), field(13, [3])].concat(),
    ];
    for (id, blob) in blobs.iter().enumerate() {
        store.execute("INSERT INTO blobs VALUES (?, ?)", (format!("{id:02}"), blob)).unwrap();
    }
    store
        .execute_batch(r#"INSERT INTO meta VALUES ('0', hex('{"latestRootBlobId":"04"}'))"#)
        .unwrap();
    assert_eq!(
        lines(&first_session(&home)),
        ["user (inactive): first", "summary: So far.", "user: second"]
    );
}

#[test]
fn an_editors_reply_has_the_id_that_it_has_in_the_transcript() {
    let home = Home::empty("cursor");
    let path = ".config/Cursor/User/globalStorage/state.vscdb";
    let store = database(&home, path, "CREATE TABLE cursorDiskKV (key, value)");
    let edit = json!({"name": "edit_file", "status": "completed", "userDecision": "rejected",
                      "params": r#"{"relativeWorkspacePath": "a.py"}"#});
    let chat = json!({"conversation": [{"type": 1, "text": "go"}, {"type": 2, "text": "Do", "toolFormerData": edit}]});
    store
        .execute("INSERT INTO cursorDiskKV VALUES ('composerData:c1', ?)", [chat.to_string()])
        .unwrap();
    let session = first_session(&home);
    assert_eq!(lines(&session), ["user: go", "assistant: Do", "edit (refused): "]);

    let records = jsonl(&[said("user", "go"), said("assistant", "Done.")]);
    let transcript = read_file("cursor", &format!("{TRANSCRIPT}.jsonl"), records);
    assert_eq!(
        session.messages[1].id.as_ref().unwrap(),
        transcript.messages[1].id.as_ref().unwrap()
    );
}
