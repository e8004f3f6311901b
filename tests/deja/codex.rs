//! Codex's rollouts.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Codex, Home, NOTHING};

/// Writes a compressed copy beside the rollout.
fn compress(rollout: &Path) {
    let compressed = zstd::encode_all(fs::File::open(rollout).unwrap(), 0).unwrap();
    fs::write(rollout.with_added_extension("zst"), compressed).unwrap();
}

fn archived(rollout: &Path) -> PathBuf {
    Path::new(".codex/archived_sessions").join(rollout.file_name().unwrap())
}

/// Writes a rollout as releases did before pagination.
fn write_unpaginated(home: &Home, id: &str, time: &str, records: &[(&str, Value)]) {
    let line = |(kind, payload): &(&str, Value)| {
        format!("{}\n", json!({"timestamp": time, "type": kind, "payload": payload}))
    };
    home.write(Codex::new(home, id).path(), records.iter().map(line).collect::<String>());
}

fn header(id: &str, forked_from: Option<&str>) -> (&'static str, Value) {
    ("session_meta", json!({"id": id, "forked_from_id": forked_from, "cwd": "/work/shop"}))
}

/// What the model is shown under the user's role, whether or not the user typed it.
fn input(text: &str) -> (&'static str, Value) {
    let content = json!([{"type": "input_text", "text": text}]);
    ("response_item", json!({"type": "message", "role": "user", "content": content}))
}

fn prompt(text: &str) -> [(&'static str, Value); 2] {
    [input(text), ("event_msg", json!({"type": "user_message", "message": text}))]
}

#[test]
fn compressed_and_archived_rollouts_are_found() {
    let home = Home::new();
    let compressed = Codex::new(&home, "compressed").user("feed the walrus").path();
    compress(&compressed);
    fs::remove_file(compressed).unwrap();
    let shelved = Codex::new(&home, "shelved").user("buy herring").path();
    home.rename(&shelved, archived(&shelved));

    assert_eq!(home.search(&["walrus"]), ["compressed"]);
    assert_eq!(home.search(&["herring"]), ["shelved"]);
    assert_eq!(home.session("shelved")["archived"], true);
}

#[test]
fn a_plain_and_a_compressed_copy_are_one_session() {
    let home = Home::new();
    let session = Codex::new(&home, "s1").user("feed the walrus");
    compress(&session.path());
    session.assistant("fed");

    assert_eq!(home.list(&[]), ["s1"]);
    assert_eq!(home.transcript("s1"), ["user: feed the walrus", "assistant: fed"]);
}

#[test]
fn a_rollout_stays_one_live_session_when_it_is_archived_and_compressed() {
    let home = Home::new();
    let rollout = Codex::new(&home, "s1").user("feed the walrus").assistant("fed").path();
    let shelved = home.path(archived(&rollout));
    let assert_unchanged = |is_archived: bool| {
        assert_eq!(home.list(&[]), ["s1"]);
        assert_eq!(home.deleted(), NOTHING);
        assert_eq!(home.transcript("s1"), ["user: feed the walrus", "assistant: fed"]);
        assert_eq!(home.session("s1")["archived"], is_archived);
    };
    assert_unchanged(false);

    home.rename(&rollout, &shelved);
    assert_unchanged(true);

    home.rename(&shelved, &rollout);
    assert_unchanged(false);

    compress(&rollout);
    assert_unchanged(false);
    fs::remove_file(&rollout).unwrap();
    assert_unchanged(false);
}

#[test]
fn a_fork_keeps_its_own_id_and_its_copied_turns_are_no_second_hit() {
    let home = Home::new();
    let parent = [&[header("parent", None)][..], &prompt("feed the walrus")].concat();
    let fork = [&[header("fork", Some("parent"))], &parent[..], &prompt("buy herring")].concat();
    write_unpaginated(&home, "parent", "2026-03-02T09:00:00Z", &parent);
    write_unpaginated(&home, "fork", "2026-03-02T10:00:00Z", &fork);

    assert_eq!(home.search(&["walrus"]), ["parent"]);
    assert_eq!(home.search(&["herring"]), ["fork"]);
    assert_eq!(home.transcript("parent"), ["user: feed the walrus"]);
    let fork = home.session("fork");
    assert_eq!([&fork["parent"], &fork["relation"]], ["parent", "fork"]);
}

#[test]
fn injected_context_is_neither_a_turn_nor_the_title() {
    let home = Home::new();
    let opening = [
        header("s1", None),
        input("# AGENTS.md instructions for /work/shop\n\nUse tabs."),
        input("<environment_context><cwd>/work/shop</cwd></environment_context>"),
    ];
    let records = [&opening[..], &prompt("feed the walrus")].concat();
    write_unpaginated(&home, "s1", "2026-03-02T09:00:00Z", &records);

    assert_eq!(home.transcript("s1"), ["user: feed the walrus"]);
    assert_eq!(home.session("s1")["title"], "feed the walrus");
}

#[test]
fn a_rename_shows_although_the_rollout_is_unchanged() {
    let home = Home::new();
    let session = Codex::new(&home, "s1").user("feed the walrus").title("Chores");
    assert_eq!(home.session("s1")["title"], "Chores");

    session.title("Zoo chores");
    assert_eq!(home.session("s1")["title"], "Zoo chores");
}

#[test]
fn unknown_records_and_items_are_passed_over() {
    let home = Home::new();
    Codex::new(&home, "s1")
        .user("feed the walrus")
        .record("weather_report", json!([1, 2]))
        .record("event_msg", json!({"type": "item_completed", "item": {"type": "Hologram"}}))
        .assistant("fed");

    assert_eq!(home.ok(&["index"]).stderr, "");
    assert_eq!(home.transcript("s1"), ["user: feed the walrus", "assistant: fed"]);
}

#[test]
fn a_subagent_is_a_session_of_its_own() {
    let home = Home::new();
    Codex::new(&home, "s1").user("feed the walrus").subagent("helper").assistant("bought herring");

    assert_eq!(home.search(&["herring"]), ["helper"]);
    let helper = home.session("helper");
    assert_eq!([&helper["parent"], &helper["relation"]], ["s1", "subagent"]);
}
