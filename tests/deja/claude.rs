//! Claude Code's transcripts.

use std::fs::File;
use std::time::UNIX_EPOCH;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::{Claude, Home, NOTHING};

fn compact(session: &Claude, summary: &str) {
    session
        .record(json!({"type": "system", "subtype": "compact_boundary", "parentUuid": null}))
        .record(json!({"type": "user", "isCompactSummary": true, "message": {"content": summary}}));
}

#[test]
fn unknown_records_and_every_shape_of_content_are_tolerated() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .record(json!({"type": "weather-report", "message": 7}))
        .message("user", json!("as a string"))
        .message("assistant", json!(null))
        .message("user", json!([{"type": "hologram"}, {"type": "text", "text": "as blocks"}]));

    assert_eq!(home.ok(&["index"]).stderr, "");
    assert_eq!(home.transcript("s1"), ["user: as a string", "user: as blocks"]);
}

#[test]
fn compactions_repeats_and_a_broken_chain_leave_each_turn_once() {
    let home = Home::new();
    let prompt = |uuid, parent, text| json!({"type": "user", "uuid": uuid, "parentUuid": parent, "message": {"content": text}});
    let session = Claude::new(&home, "s1").record(prompt("a", None, "feed the walrus"));
    compact(&session, "it was fed");
    session.record(prompt("a", None, "feed the walrus")).record(prompt("b", Some("a"), "weigh it"));
    home.ok(&["index"]);
    compact(&session, "it was weighed");
    session.record(prompt("b", Some("a"), "weigh it")).record(prompt("c", Some("lost"), "wash it"));

    let expected = [
        "user: feed the walrus",
        "summary: it was fed",
        "user: weigh it",
        "summary: it was weighed",
        "user: wash it",
    ];
    assert_eq!(home.transcript("s1"), expected);
    home.ok(&["index", "--rebuild"]);
    assert_eq!(home.transcript("s1"), expected);
}

#[test]
fn one_id_in_two_project_folders_keeps_the_turns_of_both() {
    let home = Home::new();
    Claude::in_folder(&home, ".claude/projects/-old", "s1").user("feed the walrus");
    Claude::in_folder(&home, ".claude/projects/-new", "s1")
        .at("2026-03-03T09:00:00Z")
        .user("weigh it");

    assert_eq!(home.list(&[]), ["s1"]);
    assert_eq!(home.transcript("s1"), ["user: feed the walrus", "user: weigh it"]);
}

#[test]
fn the_title_is_the_first_thing_that_the_user_typed() {
    let home = Home::new();
    let session = Claude::new(&home, "s1");
    compact(&session, "An earlier conversation");
    session
        .record(json!({"type": "user", "isMeta": true, "message": {"content": "# Project rules"}}))
        .user("<command-name>/clear</command-name>")
        .user("<local-command-stdout>Cleared</local-command-stdout>")
        .user("<system-reminder>Mind the rules</system-reminder>")
        .user("feed the walrus");

    assert_eq!(home.session("s1")["title"], "feed the walrus");
    assert_eq!(home.search(&["rules"]), NOTHING);
}

#[test]
fn the_last_rename_wins_over_a_generated_title() {
    let home = Home::new();
    let session = Claude::new(&home, "s1").user("feed the walrus").title("Chores");
    assert_eq!(home.session("s1")["title"], "Chores");

    session.title("Zoo chores").record(json!({"type": "ai-title", "aiTitle": "Feeding"}));
    assert_eq!(home.session("s1")["title"], "Zoo chores");
}

#[test]
fn a_tool_result_is_not_something_that_the_user_said() {
    let home = Home::new();
    Claude::new(&home, "s1").user("who lives here").command("ls", "walrus", 0);

    assert_eq!(home.transcript("s1"), ["user: who lives here", "command: ls", "tool: walrus"]);
    assert_eq!(home.search(&["walrus"]), ["s1"]);
    assert_eq!(home.search(&["walrus", "--role", "user"]), NOTHING);
}

#[test]
fn the_project_comes_from_the_first_cwd_rather_than_the_folder_name() {
    let home = Home::new();
    let session = Claude::in_folder(&home, ".claude/projects/-home-a-my-app", "s1");
    session.cwd("/home/a/my.app").user("feed the walrus");
    home.ok(&["index"]);
    session.cwd("/home/a/my.app/docs").user("write it down");

    let session = home.session("s1");
    assert_eq!([&session["project"], &session["cwd"]], ["my.app", "/home/a/my.app"]);
}

#[test]
fn a_subagent_is_a_session_of_its_own() {
    let home = Home::new();
    Claude::new(&home, "s1").user("feed the walrus").subagent("helper").user("buy herring");

    assert_eq!(home.transcript("s1"), ["user: feed the walrus"]);
    assert_eq!(home.search(&["herring"]), ["helper"]);
    let helper = home.session("helper");
    assert_eq!([&helper["parent"], &helper["relation"]], ["s1", "subagent"]);
}

#[test]
fn a_session_without_times_is_as_old_as_its_file() {
    let home = Home::new();
    let undated = json!({"type": "user", "timestamp": null, "message": {"content": "hello"}});
    let file = File::open(Claude::new(&home, "s1").record(undated).path()).unwrap();
    let modified: Timestamp = "2025-06-01T12:00:00Z".parse().unwrap();
    file.set_modified(UNIX_EPOCH + modified.as_duration().unsigned_abs()).unwrap();

    assert_eq!(home.session("s1")["updated"], modified.to_string());
}

#[test]
fn a_session_whose_only_time_is_in_the_future_is_as_old_as_its_file() {
    let home = Home::new();
    let next_year = (Timestamp::now() + SignedDuration::from_hours(24 * 400)).to_string();
    Claude::new(&home, "s1").at(&next_year).user("feed the walrus");

    home.ok(&["list"]).assert_says("just now");
}

#[test]
fn a_session_that_moves_after_it_was_read_takes_its_new_folder() {
    let home = Home::new();
    let session = Claude::new(&home, "s1");
    session.message("user", json!("feed the walrus"));
    home.ok(&["index"]);
    session.record(json!({"type": "relocated", "relocatedCwd": "/work/zoo"}));
    assert_eq!(home.session("s1")["cwd"], "/work/zoo");
}

#[test]
fn an_output_whose_side_file_is_gone_outlasts_a_new_reading() {
    let home = Home::new();
    let session = Claude::new(&home, "s1").user("run it");
    let side_file = home
        .write(session.path().with_extension("").join("tool-results/t1.txt"), "the whole walrus");
    let result = json!({"type": "tool_result", "tool_use_id": "t1", "content": "the wh"});
    session.record(json!({"type": "user", "message": {"content": [result]}, "toolUseResult": {"persistedOutputPath": side_file}}));
    home.ok(&["index"]);
    std::fs::remove_file(side_file).unwrap();
    home.write(".config/deja/deja.toml", "tool_output_limit = 9000");
    assert_eq!(home.transcript("s1"), ["user: run it", "tool: the whole walrus"]);
}

#[test]
fn an_old_summary_titles_the_session_of_its_leaf_in_the_same_folder() {
    let home = Home::new();
    let sibling =
        Claude::in_folder(&home, ".claude/projects/-work-shop-2", "sibling").user("elsewhere");
    let gone = Claude::new(&home, "gone").user("first");
    home.ok(&["index"]);
    std::fs::remove_file(gone.path()).unwrap();
    Claude::new(&home, "other").user("second");
    let summarise = |session: &Claude, leaf: &str, text: &str| {
        session.record(json!({"type": "summary", "leafUuid": leaf, "summary": text}))
    };
    let latest = Claude::new(&home, "latest").user("third");
    for leaf in ["gone-0", "other-0", "sibling-0", "nowhere-0"] {
        summarise(&latest, leaf, &format!("About {leaf}"));
    }
    summarise(&sibling, "latest-0", "From another folder");

    let titles = ["gone", "other", "sibling", "latest"].map(|id| home.session(id)["title"].clone());
    assert_eq!(titles, ["About gone-0", "About other-0", "elsewhere", "third"]);
}
