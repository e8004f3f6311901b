use serde_json::{Value, json};

use super::{about_the_pool, output_in, session_in};
use crate::support::{Claude, Home, NOTHING, Remains};

/// Returns its id.
fn remember(home: &Home, project: &str, arguments: &[&str]) -> String {
    let printed = output_in(home, project, &[&["remember", "--json"], arguments].concat());
    let document: Value = serde_json::from_str(&printed).unwrap();
    document["note"]["session"]["id"].as_str().unwrap().to_owned()
}

fn texts(home: &Home, project: &str) -> Vec<String> {
    let document: Value =
        serde_json::from_str(&output_in(home, project, &["remember", "--list", "--json"])).unwrap();
    let notes = document["notes"].as_array().unwrap();
    notes.iter().map(|note| note["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_note_is_for_its_project_or_for_all_and_is_kept_once() {
    let home = Home::new();
    home.write("shop/.git/config", "");
    let id = remember(&home, "shop/web", &["we use a hard cap"]);
    assert_eq!(remember(&home, "shop", &["we", "use", "a", "hard", "cap"]), id);
    remember(&home, "shop", &["--global", "rebase, never merge"]);
    remember(&home, "shop", &["--project", "blog", "posts are Markdown"]);
    assert_eq!(texts(&home, "shop"), ["rebase, never merge", "we use a hard cap"]);
    assert_eq!(texts(&home, "blog"), ["posts are Markdown", "rebase, never merge"]);
    assert_eq!(home.json(&["stats"])["total_sessions"], 0);
    home.run(&["remember", " "]).assert_says("the note is empty");
    home.run(&["remember", &"long ".repeat(4000)]).assert_says("at most 16 KiB");
    home.run(&["resume", &id]).assert_says("is a note");
}

#[test]
fn a_note_ranks_above_the_sessions_that_say_more() {
    let home = Home::new();
    let session = about_the_pool(&session_in(&home, "shop", "s1")).title("walrus pool");
    about_the_pool(&session);
    let id = remember(&home, "shop", &["never resize the walrus pool at night"]);
    assert_eq!(home.search(&["walrus", "pool"]), [&id, "s1"]);
    assert_eq!(home.search(&["walrus", "pool", "--project", "shop"]), [&id, "s1"]);
}

#[test]
fn a_note_is_redacted_and_an_edit_or_a_forget_leaves_nothing_of_it() {
    let home = Home::new();
    let mut random = fastrand::Rng::with_seed(1);
    let secret = String::from_iter((0..36).map(|_| random.alphanumeric()));
    home.ok(&["remember", &format!("the narwhal takes ghp_{secret}"), "--tag", "ops"])
        .assert_says("is masked");
    Remains::of(&home).assert_none(&secret);

    let id = home.search(&["narwhal"]).remove(0);
    home.ok(&["remember", "--edit", &id[..9], "the beluga needs no key"]).assert_says(&id);
    assert_eq!(home.search(&["beluga", "--tag", "ops"]), [&id[..]]);
    Remains::of(&home).assert_none("narwhal");

    home.ok(&["forget", &id]).assert_says("Forgot 1 note.");
    assert_eq!(texts(&home, ""), NOTHING);
    Remains::of(&home).assert_none("beluga");
}

#[test]
fn notes_outlast_a_lost_archive_a_clearing_out_and_an_export() {
    let home = Home::new();
    about_the_pool(&session_in(&home, "shop", "s1"));
    remember(&home, "shop", &["we use a hard cap"]);
    home.ok(&["forget", "--before", "2099-01-01", "--yes"]).assert_says("Forgot 1 session (");
    home.ok(&["index", "--rebuild"]);
    std::fs::remove_file(home.path(".local/share/deja/archive.sqlite")).unwrap();
    assert_eq!(texts(&home, "shop"), ["we use a hard cap"]);
    assert_eq!(home.deleted(), NOTHING);

    let other = Home::new();
    other.write("backup.jsonl", home.ok(&["export", "--all"]).stdout);
    other.ok(&["import", "backup.jsonl"]);
    assert_eq!(texts(&other, "shop"), ["we use a hard cap"]);
}

#[test]
fn an_excluded_project_takes_no_note() {
    let home = Home::new();
    home.write(".config/deja/deja.toml", "exclude_projects = ['client']");
    home.run(&["remember", "--project", "client", "the narwhal"])
        .assert_says("exclude this project");
    Remains::of(&home).assert_none("narwhal");
}

#[test]
fn a_rejected_approach_shows_on_every_hit_until_it_is_accepted_again() {
    let home = Home::new();
    about_the_pool(&session_in(&home, "shop", "s1"));
    home.ok(&["promote", "s1", "--state", "rejected", "--note", "it starves the workers"]);
    assert_eq!(home.session("s1")["lifecycle"], "rejected");
    for question in [
        &["walrus"][..],
        &["ctx", "s1"],
        &["show", "s1"],
        &["recall", "walrus pool leaks"],
        &["brief"],
    ] {
        let printed = output_in(&home, "shop", question).to_lowercase();
        assert!(printed.contains("rejected: it starves the workers"), "{question:?}\n{printed}");
    }
    home.ok(&["promote", "s1"]);
    assert_eq!(home.session("s1")["lifecycle"], "accepted");
    assert!(!output_in(&home, "shop", &["brief"]).contains("Rejected"));
}

#[test]
fn a_promoted_note_quotes_its_session_and_outlasts_it() {
    let home = Home::new();
    about_the_pool(&session_in(&home, "shop", "s1"));
    home.ok(&["promote", "s1"]).assert_says("for shop");
    home.ok(&["forget", "s1"]).assert_says("note-");
    assert!(texts(&home, "shop")[0].ends_with("It has a hard cap now."));
}

#[test]
fn deja_vus_notes_stand_among_ours_and_its_file_stays_as_it_is() {
    let home = Home::new();
    about_the_pool(&session_in(&home, "shop", "s1"));
    let lines = [
        json!({"ts": "2026-03-01T09:00:00Z", "project": "shop", "text": "deploy on Mondays"}),
        json!({"ts": "2026-03-02T09:00:00Z", "project": "blog", "text": "for another project"}),
        json!({"ts": "2026-03-03T09:00:00Z", "project": "shop", "text": "too slow",
               "kind": "promoted", "session": "claude:s1", "state": "rejected"}),
    ];
    home.write(".local/share/deja/notes.jsonl", lines.map(|line| line.to_string()).join("\n"));
    let before = home.fingerprint();
    remember(&home, "shop", &["ours"]);
    assert_eq!(texts(&home, "shop"), ["ours", "Rejected: too slow", "deploy on Mondays"]);
    assert_eq!(home.session("s1")["lifecycle_note"], "too slow");
    home.run(&["remember", "--edit", "deja-2026-03-01-shop", "new"]).assert_says("deja only reads");
    assert_eq!(home.fingerprint(), before);
}

#[test]
fn a_note_from_an_agents_shell_is_labelled() {
    let mut home = Home::new();
    home.set("CODEX_THREAD_ID", "t1");
    let id = remember(&home, "shop", &["the walrus tests are flaky"]);
    assert_eq!(home.session(&id)["author"], "agent");
    home.ok(&["walrus"]).assert_says("[agent's note]");
    assert!(output_in(&home, "shop", &["brief"]).contains("(an agent's note) the walrus"));
}

#[test]
fn a_pinned_session_leads_lists_but_is_not_the_last_one() {
    let home = Home::new();
    Claude::new(&home, "old").user("first");
    Claude::new(&home, "new").at("2026-04-01T09:00:00Z").user("second");
    home.ok(&["tag", "old", "pinned"]);
    assert_eq!(home.list(&[]), ["old", "new"]);
    assert_eq!(home.json(&["last", "1"])["sessions"][0]["id"], "new");
}
