//! A forget takes what was meant and no more, and what it took stays away.

use std::fs;

use jiff::Timestamp;

use super::{ARCHIVE, SETTINGS, purge};
use crate::support::{Claude, Home, NOTHING, Remains, sorted};

#[test]
fn a_project_named_by_its_path_takes_no_neighbour() {
    let home = Home::new();
    for (id, folder) in [
        ("api", "work/api"),
        ("within", "work/api/src"),
        ("gateway", "work/api-gateway"),
        ("home", "homework/api"),
    ] {
        Claude::new(&home, id).cwd(format!("/dev/{folder}")).user(id);
    }
    home.ok(&["forget", "--project", "work/api", "--yes"]);
    assert_eq!(sorted(home.list(&[])), ["gateway", "home"]);
}

#[test]
fn a_selection_by_age_spares_all_of_a_session_of_which_a_part_is_in_use() {
    let (home, now) = (Home::new(), Timestamp::now().to_string());
    for (id, in_use) in [("a", "parent"), ("b", "subagent"), ("c", "neither")] {
        let parent = Claude::new(&home, id).user(id);
        let subagent = parent.subagent(&format!("{id}-sub")).user("look around");
        match in_use {
            "parent" => drop(parent.at(&now).user("go on")),
            "subagent" => drop(subagent.at(&now).user("go on")),
            _ => {}
        }
    }
    home.ok(&["forget", "--before", "30d", "--yes"]);
    assert_eq!(sorted(home.list(&["--all"])), ["a", "a-sub", "b", "b-sub"]);
}

#[test]
fn an_imported_session_and_one_that_a_moved_home_has_lost_are_only_copies() {
    let (mut home, other) = (Home::new(), Home::new());
    for id in ["lost-before", "lost-after", "kept"] {
        Claude::new(&home, id).user(id);
    }
    other.write("in.jsonl", home.ok(&["export", "kept"]).stdout);
    other.ok(&["import", "in.jsonl"]);
    let only_copies =
        |home: &Home, id| home.json(&["forget", id, "--dry-run"])["only_copies"].take();
    assert_eq!([only_copies(&other, "kept"), only_copies(&home, "kept")], [1, 0]);

    fs::remove_file(Claude::new(&home, "lost-before").path()).unwrap();
    [".claude", ".local"].iter().for_each(|it| home.rename(it, format!("moved/{it}")));
    home.set_home_folder(&home.path("moved"));
    purge(&home, &[Claude::in_folder(&home, "moved/.claude/projects/-work-shop", "lost-after")]);
    assert_eq!(["lost-before", "lost-after", "kept"].map(|id| only_copies(&home, id)), [1, 1, 0]);
    assert_eq!(home.deleted(), ["lost-after"]);
}

#[test]
fn a_conflicted_copy_of_a_forgotten_session_stays_out_until_that_is_let_back_in() {
    let home = Home::new();
    let session = Claude::new(&home, "s1").user("walrus").assistant("yes");
    home.ok(&["forget", "s1"]);
    fs::copy(session.path(), session.path().with_file_name("s1 (conflicted copy).jsonl")).unwrap();
    home.write(SETTINGS, "redact_patterns = ['walrus']");
    let copied = fs::read_to_string(session.path()).unwrap().replace(r#""s1""#, r#""fork""#);
    fs::write(session.path().with_file_name("fork.jsonl"), copied).unwrap();
    Claude::new(&home, "fork").user("new work");
    assert_eq!(home.list(&["--all"]), ["fork"]);
    home.ok(&["forget", "--unforget", "claude:s1"]);
    assert_eq!(home.list(&["--all"]).len(), 3);
}

#[test]
fn a_forgotten_aider_session_stays_out_in_a_renamed_project_and_another_time_zone() {
    let mut home = Home::new();
    home.write(SETTINGS, "project_roots = ['~/work']");
    home.write(
        "work/shop/.aider.chat.history.md",
        "\n# aider chat started at 2026-03-02 09:00:00\n\n#### walrus plan  \n\nSure.\n",
    );
    home.ok(&["forget", &home.search(&["walrus"])[0]]);
    home.rename("work/shop", "work/store");
    assert_eq!(home.search(&["walrus"]), NOTHING);
    home.set("TZ", "Asia/Tokyo");
    home.ok(&["index", "--rebuild"]);
    assert_eq!(home.search(&["walrus"]), NOTHING);
}

#[test]
fn a_forget_outlasts_an_archive_that_is_removed_or_put_back_from_an_older_copy() {
    for is_put_back in [false, true] {
        let home = Home::new();
        Claude::new(&home, "s1").user("walrus");
        home.ok(&["index"]);
        let older = fs::read(home.path(ARCHIVE)).unwrap();
        home.ok(&["forget", "s1"]);
        fs::remove_file(home.path(ARCHIVE)).unwrap();
        if is_put_back {
            home.write(ARCHIVE, older);
        }
        assert_eq!(home.search(&["walrus"]), NOTHING);
        Remains::of(&home).assert_none("walrus");
    }
}

#[test]
fn a_reader_that_stays_holds_up_neither_a_forget_nor_a_search() {
    let home = Home::new();
    Claude::new(&home, "s1").user("walrus");
    Claude::new(&home, "s2").user("penguin");
    home.ok(&["index"]);
    let reader = rusqlite::Connection::open(home.path(ARCHIVE)).unwrap();
    reader.execute_batch("BEGIN; CREATE TEMP TABLE seen AS SELECT id FROM sessions").unwrap();
    home.ok(&["forget", "s1"]).assert_says("still reading the archive");
    let mut search = home.deja(&["penguin"]);
    let search = home.finished(search.env("DEJA_LOG", "debug").output().unwrap());
    assert!(search.stdout.contains("penguin") && !search.stderr.contains("rewriting"), "{search}");
    drop(reader);
    home.ok(&["index"]);
    Remains::of(&home).assert_none("walrus");
}
