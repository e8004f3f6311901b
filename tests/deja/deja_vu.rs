//! Taking deja-vu's place.

use std::fs;
use std::process::Stdio;

use crate::support::{Claude, Codex, Home, NOTHING, Remains, sorted};

#[test]
fn its_tombstones_hold_from_the_first_run_and_its_files_stay_as_they_are() {
    let home = Home::new();
    for id in ["s1", "s10", "s2", "s3"] {
        Claude::new(&home, id).user(&format!("walrus {id}secret"));
    }
    Claude::new(&home, "s1").subagent("a1").user("walrus");
    let files = [
        home.write(".config/deja/tombstones", "# mine\r\n claude:s1 \r\n\r\ncodex:s10\nclaude:s"),
        home.write(".cache/deja/index.db/tombstones", "claude:s2\nclaude:s3\0deja-note-day:x\n"),
        home.write(".cache/deja/index.db/records.bin", "its own"),
    ];
    let contents = || files.each_ref().map(|file| fs::read(file).unwrap());
    let before = contents();
    assert_eq!(sorted(home.search(&["walrus"])), ["s10", "s3"]);
    Remains::of(&home).assert_none("s1secret");

    home.ok(&["forget", "--unforget", "claude:s1"]);
    home.ok(&["index", "--rebuild"]);
    assert_eq!(contents(), before);
    fs::remove_dir_all(home.path(".cache")).unwrap();
    assert_eq!(sorted(home.search(&["walrus"])), ["a1", "s1", "s10", "s3"]);
}

#[test]
fn a_tombstone_that_it_adds_or_withdraws_later_is_followed() {
    let home = Home::new();
    Claude::new(&home, "s1").user("walrus");
    Claude::new(&home, "s2").user("walrus");
    home.ok(&["forget", "s2"]);
    home.write(".config/deja/tombstones", "claude:s1\nclaude:s2\n");
    assert_eq!(home.search(&["walrus"]), NOTHING);
    home.write(".config/deja/tombstones", "");
    assert_eq!(home.search(&["walrus"]), ["s1"]);
}

#[test]
fn a_list_that_cannot_be_read_stops_deja() {
    for list in ["tombstones", "exclude"] {
        let home = Home::new();
        Claude::new(&home, "s1").user("walrus");
        fs::create_dir_all(home.path(".config/deja").join(list)).unwrap();
        home.run(&["walrus"]).assert_says(&format!("error: cannot read ~/.config/deja/{list}"));
        assert!(!home.path(".local").exists());
    }
}

#[test]
fn its_exclusions_match_every_name_that_it_gave_a_project() {
    let mut home = Home::new();
    for (id, cwd) in [
        ("s1", "/work/ACME-api"),
        ("s2", "/x/client-work"),
        ("s3", "/team/billing"),
        ("s4", "/y/hobby"),
        ("s5", "/work/shop"),
    ] {
        Claude::new(&home, id).cwd(cwd).user("walrus");
    }
    Codex::new(&home, "s6").user("walrus");
    home.write(".config/deja/exclude", "# private\nacme\nclient/work\nteam/*\nharness:codex\n");
    home.set("DEJA_EXCLUDE_PROJECTS", "nothing, HOBBY");
    assert_eq!(home.search(&["walrus"]), ["s5"]);
}

#[test]
fn its_notes_are_searchable_under_its_ids() {
    let home = Home::new();
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    let promoted = |text| {
        format!(
            r#"{{"ts":"2026-03-03T09:00:00Z","kind":"promoted","session":"claude:x","text":"{text}"}}"#
        )
    };
    let notes = [
        format!(
            r#"{{"ts":"2026-03-02T09:00:00Z","project":"shop","text":"walrus {token}","tags":["zoo"]}}"#
        ),
        r#"{"ts":"soon","text":"walrus"}"#.to_owned(),
        promoted("first thought"),
        promoted("second thought"),
    ];
    home.write(".local/share/deja/notes.jsonl", notes.join("\n"));
    assert_eq!(home.search(&["walrus", "--project", "shop"]), ["deja-2026-03-02-shop"]);
    assert_eq!(
        home.transcript("deja-2026-03-02-shop"),
        ["user: walrus [redacted:github-token] #zoo"]
    );
    assert_eq!(home.transcript("deja-note-claude-x"), ["user: second thought"]);
}

#[test]
fn its_commands_and_flags_work() {
    let home = Home::new();
    Claude::new(&home, "s1").command("make", "walrus", 0);
    home.ok(&["warmup"]);
    home.ok(&["version"]).assert_says("deja 0.");
    assert_eq!(
        home.search(&[
            "--harness=claude",
            "--no-embed",
            "--rebuild",
            "--role",
            "tool-output",
            "--",
            "walrus"
        ]),
        ["s1"]
    );
    assert_eq!(home.json(&["last", "1"])["sessions"][0]["id"], "s1");
    home.ok(&["forget", "--session", "s1"]).assert_says("Forgot 1 session");
}

#[test]
fn its_hooks_succeed_at_once_and_in_silence() {
    let home = Home::new();
    home.write(".config/deja/deja.toml", "broken");
    let mut hook = home.deja(&["hook-prompt", "--plain", "--unheard-of"]);
    let mut hook =
        hook.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _held_open = hook.stdin.take();
    assert_eq!(home.finished(hook.wait_with_output().unwrap()).to_string(), "");
    assert!(!home.path(".local").exists());
}

#[test]
fn a_command_that_deja_lacks_is_not_taken_for_a_search() {
    let home = Home::new();
    Claude::new(&home, "s1").user("review the walrus");
    let run = home.run(&["review", "the walrus"]);
    assert_eq!((run.code, run.stdout.as_str()), (Some(1), ""));
    run.assert_says("`review` is a command of deja-vu");
    assert_eq!(home.search(&["review"]), ["s1"]);
}
