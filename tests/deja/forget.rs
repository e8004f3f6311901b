use std::fs;

use insta::assert_snapshot;

#[cfg(unix)]
use crate::support::Terminal;
use crate::support::{Claude, Codex, Form, Hermes, Home, NOTHING, Remains};

/// `s1` in the project `shop` and `s10` in `blog`, both indexed.
fn two_sessions() -> (Home, Claude) {
    let home = Home::new();
    let first = Claude::new(&home, "s1").user("kumquat").assistant("noted");
    Claude::new(&home, "s10").cwd("/work/blog").user("walrus");
    home.ok(&["index"]);
    (home, first)
}

#[test]
fn a_forgotten_session_leaves_every_answer_and_the_agents_file_alone() {
    let (home, session) = two_sessions();
    let original = fs::read(session.path()).unwrap();

    assert_snapshot!(home.ok(&["forget", "s1"]), @"
    Forgot 1 session (2 messages).
    The agent's own copy, where there is one, is untouched.
    ");
    assert_eq!(home.list(&["--all"]), ["s10"]);
    assert_eq!(home.search(&["kumquat"]), NOTHING);
    assert_snapshot!(home.run(&["show", "s1"]), @"
    error: session s1 was forgotten
    hint: if its agent still has it, bring it back with `deja forget --unforget claude:s1`
    [exit 1]
    ");
    assert_eq!(fs::read(session.path()).unwrap(), original);
}

#[test]
fn a_forgotten_session_never_returns() {
    let (home, session) = two_sessions();
    home.ok(&["forget", "s1"]);
    let assert_still_gone = || {
        assert_eq!(home.list(&["--all"]), ["s10"]);
        Remains::of(&home).assert_none("kumquat");
    };

    session.user("kumquat again").title("kumquat");
    assert_still_gone();
    fs::rename(session.path().parent().unwrap(), home.path(".claude/projects/-moved")).unwrap();
    assert_still_gone();
    home.ok(&["index", "--rebuild"]);
    assert_still_gone();
    fs::remove_dir_all(home.path(".cache/deja")).unwrap();
    assert_still_gone();
}

#[test]
fn no_byte_of_a_forgotten_session_remains() {
    let home = Home::new();
    let long = "kumquat, and enough after it to be compressed. ".repeat(10);
    let claude = Claude::new(&home, "s1").cwd("/work/kumquat").title("kumquat");
    let codex = Codex::new(&home, "s2").user("kumquat").title("kumquat");
    let hermes = Hermes::new(&home);
    hermes.session("s3");
    // Each round leaves another segment in the index, shared with a session that stays.
    for _ in 0..3 {
        claude.user(&long).edit("/work/kumquat.rs", &long);
        codex.command("kumquat", &long, 1);
        hermes.say("s3", "user", &long);
        Claude::new(&home, "s4").user("walrus");
        home.ok(&["index"]);
    }
    let every_form = [Form::Plain, Form::Compressed, Form::IndexTerm].into();
    assert_eq!(Remains::of(&home).forms("kumquat"), every_form);

    home.ok(&["forget", "s1", "s2", "s3"]);
    Remains::of(&home).assert_none("kumquat");
    home.ok(&["index", "--rebuild"]);
    Remains::of(&home).assert_none("kumquat");
    assert_eq!(home.search(&["walrus"]), ["s4"]);
}

#[test]
fn subagents_go_with_their_parent_even_those_seen_later() {
    let home = Home::new();
    let parent = Claude::new(&home, "s1").user("delegate");
    parent.subagent("early").user("kumquat");

    assert_eq!(home.json(&["forget", "s1"])["sessions"].as_array().unwrap().len(), 2);
    parent.subagent("late").user("kumquat");
    assert_eq!(home.list(&["--all"]), NOTHING);
    Remains::of(&home).assert_none("kumquat");
}

#[test]
fn forks_and_continuations_stay_and_are_named() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    for id in ["first", "branch", "sequel"] {
        hermes.session(id).say(id, "user", id);
    }
    hermes.execute(
        "UPDATE sessions SET end_reason = 'compression', ended_at = started_at WHERE id = 'first';
         UPDATE sessions SET parent_session_id = 'first' WHERE id != 'first';
         UPDATE sessions SET model_config = json_object('_branched_from', 'first')
         WHERE id = 'branch'",
    );

    assert_snapshot!(home.ok(&["forget", "first"]), @"
    Forgot 1 session (1 message).
    The fork branch stays, with any turns that it copied.
    The continuation sequel stays, with any turns that it copied.
    The agent's own copy, where there is one, is untouched.
    ");
    assert_eq!(home.list(&["--all"]), ["sequel", "branch"]);
}

#[test]
fn forgetting_an_id_twice_does_not_take_a_longer_one() {
    let (home, _) = two_sessions();
    home.ok(&["forget", "s1"]);
    assert_eq!(home.run(&["forget", "s1"]).code, Some(1));
    assert_eq!(home.list(&[]), ["s10"]);
}

#[test]
fn a_vague_choice_forgets_nothing() {
    let (home, _) = two_sessions();
    Claude::new(&home, "abcd-1").user("one");
    Claude::new(&home, "abcd-2").user("two");
    let refusal = |choice: &[&str]| home.run(&[&["forget", "--yes"], choice].concat()).to_string();

    assert_snapshot!(refusal(&[]), @"
    error: nothing is chosen to forget
    hint: give an id, --project NAME or --before TIME
    [exit 1]
    ");
    assert_eq!(refusal(&[""]), refusal(&[]));
    assert_eq!(refusal(&["--project", " "]), refusal(&[]));
    assert_eq!(refusal(&["--agent", "claude"]), refusal(&[]));
    assert_snapshot!(refusal(&["--before", "0d"]), @"
    error: --before with an age of zero would forget everything
    hint: give an age such as 90d, or a date
    [exit 1]
    ");
    assert_snapshot!(refusal(&["--project", "sho"]), @"
    error: no project is called `sho`
    hint: give its whole name, such as `--project shop`
    [exit 1]
    ");
    assert_snapshot!(refusal(&["abcd"]), @"
    error: `abcd` could be any of 2 sessions
    hint: abcd-1  claude  one
    hint: abcd-2  claude  two
    [exit 1]
    ");
    assert_snapshot!(refusal(&["s1", "kumquat"]), @"
    error: name the session by its id, and not by `kumquat`
    hint: s1  claude  kumquat
    [exit 1]
    ");
    assert_eq!(home.list(&[]).len(), 4);
}

#[test]
fn a_selection_in_a_script_needs_yes() {
    for selection in [["--project", "shop"], ["--before", "2026-04-01"]] {
        let (home, _) = two_sessions();
        Claude::new(&home, "s10").cwd("/work/blog").at("2026-05-01T09:00:00Z").user("later");

        let refused = home.run(&["forget", selection[0], selection[1]]);
        insta::allow_duplicates!(assert_snapshot!(refused, @"
        error: this would forget 1 session, and needs confirmation
        hint: add --dry-run to list them, or --yes to go ahead
        [exit 1]
        "));
        assert_eq!(home.list(&[]).len(), 2);
        home.ok(&["forget", selection[0], selection[1], "--yes"]);
        assert_eq!(home.list(&[]), ["s10"]);
    }
}

#[test]
#[cfg(unix)]
fn a_selection_on_a_terminal_is_listed_and_then_confirmed() {
    let (home, _) = two_sessions();
    let mut terminal = Terminal::run(&home, &["forget", "--project", "shop"]);
    terminal.wait_for("kumquat").wait_for("Forget 1 session? [y/N]").press("y\r").exits_with(0);
    assert_eq!(home.list(&[]), ["s10"]);
}

#[test]
#[cfg(unix)]
fn a_terminal_is_asked_before_the_only_copy_goes() {
    let (home, session) = two_sessions();
    fs::remove_file(session.path()).unwrap();
    let answer = |keys, code| {
        let mut terminal = Terminal::run(&home, &["forget", "s1"]);
        terminal.wait_for("this cannot be undone").wait_for("[y/N]").press(keys).exits_with(code);
    };

    for no in ["\r", "n\r", "\x04"] {
        answer(no, 1);
        assert_eq!(home.search(&["kumquat"]), ["s1"]);
    }
    answer("y\r", 0);
    assert_eq!(home.list(&["--all"]), ["s10"]);
}

#[test]
#[cfg(unix)]
fn a_terminal_is_not_asked_while_the_agent_has_a_copy() {
    let (home, _) = two_sessions();
    Terminal::run(&home, &["forget", "s1"]).wait_for("Forgot 1 session").exits_with(0);
}

#[test]
fn a_dry_run_counts_and_changes_nothing() {
    let (home, _) = two_sessions();
    let rehearsal = home.ok(&["forget", "--project", "shop", "--dry-run"]);
    assert!(rehearsal.stdout.contains("Would forget 1 session (2 messages)."), "{rehearsal}");
    assert_eq!(home.search(&["kumquat"]), ["s1"]);

    home.ok(&["forget", "s1"]);
    assert_snapshot!(home.ok(&["forget", "--unforget", "s1", "--dry-run"]), @"Would bring back 1 session.");
    assert_eq!(home.json(&["forget", "--list"])["tombstones"][0]["id"], "s1");
    assert_eq!(home.list(&[]), ["s10"]);
}

#[test]
fn forget_can_be_the_very_first_command() {
    let home = Home::new();
    Claude::new(&home, "s1").user("kumquat");
    home.ok(&["forget", "s1"]);
    assert_eq!(home.search(&["kumquat"]), NOTHING);
    Remains::of(&home).assert_none("kumquat");
}

#[test]
fn unforget_brings_back_what_the_agent_still_has() {
    let (home, session) = two_sessions();
    session.subagent("helper").user("pelican");
    home.ok(&["forget", "s1"]);

    assert_snapshot!(home.ok(&["forget", "--unforget", "claude:s1"]), @"Brought back 2 sessions.");
    assert_eq!(home.search(&["kumquat"]), ["s1"]);
    assert_eq!(home.search(&["pelican"]).len(), 1);
}

#[test]
fn the_only_copy_cannot_be_brought_back() {
    let (home, session) = two_sessions();
    fs::remove_file(session.path()).unwrap();

    assert_snapshot!(home.ok(&["forget", "s1"]), @"
    Forgot 1 session (2 messages).
    deja's is the only copy of 1 session, so this cannot be undone.
    The agent's own copy, where there is one, is untouched.
    ");
    assert_snapshot!(home.ok(&["forget", "--unforget", "s1"]), @"It is no longer forgotten, but nothing came back: its agent no longer has it.");
}

#[test]
fn delete_refuses_and_names_both_ways() {
    let (home, session) = two_sessions();
    Hermes::profile(&home, "work").session("h1").say("h1", "user", "hello");

    assert_snapshot!(home.run(&["delete", "h1"]), @"
    error: deja never changes Hermes's history
    hint: to delete it in Hermes, run `hermes -p work sessions delete h1`
    hint: to erase deja's copy, run `deja forget h1`
    [exit 1]
    ");
    assert_snapshot!(home.run(&["delete", "s1", "--yes"]), @"
    error: deja never changes Claude Code's history
    hint: to delete it in Claude Code, run `rm ~/.claude/projects/-work-shop/s1.jsonl`
    hint: to erase deja's copy, run `deja forget s1`
    [exit 1]
    ");
    assert!(session.path().exists());
    assert_eq!(home.list(&[]).len(), 3);
}

#[test]
fn forgetting_by_age_spares_a_session_that_is_running() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    for id in ["ended", "running"] {
        hermes.at("2020-03-02T09:00:00Z").session(id).say(id, "user", "long ago");
    }
    let running = serde_json::json!([{"session_id": "running", "pid": std::process::id()}]);
    home.write(".hermes/runtime/active_sessions.json", running.to_string());
    home.ok(&["forget", "--before", "90d", "--yes"]);
    assert_eq!(home.list(&["--all"]), ["running"]);
}
