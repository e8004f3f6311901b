//! Several processes at once, and an agent that writes meanwhile.

use std::fs::File;
use std::process::Stdio;
use std::thread;

use crate::support::{Claude, Hermes, Home, NOTHING, Remains, Run, sorted};

fn at_once(home: &Home, commands: &[&[&str]]) -> Vec<Run> {
    let start = |command: &&[&str]| {
        home.deja(command).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let children: Vec<_> = commands.iter().map(start).collect();
    let runs: Vec<_> = children
        .into_iter()
        .map(|child| home.finished(child.wait_with_output().unwrap()))
        .collect();
    runs.iter().for_each(|run| assert_eq!(run.code, Some(0), "{run}"));
    runs
}

#[test]
fn eight_first_searches_build_one_index() {
    let home = Home::new();
    for number in 0..40 {
        Claude::new(&home, &format!("s{number}")).user("walrus").assistant("penguin");
    }
    for run in at_once(&home, &[&["search", "--json", "walrus"][..]; 8]) {
        assert!(
            run.stdout.contains("\"total\":40") || run.stderr.contains("may be stale"),
            "{run}"
        );
    }
    assert_eq!(home.transcript("s7"), ["user: walrus", "assistant: penguin"]);
    assert_eq!(home.json(&["search", "walrus"])["hits"][0]["count"], 1);
}

#[test]
fn a_search_answers_from_the_last_state_while_another_process_writes() {
    let home = Home::new();
    Claude::new(&home, "old").user("walrus");
    home.ok(&["index"]);
    Claude::new(&home, "new").user("walrus");
    let writer = File::open(home.path(".local/share/deja/archive.lock")).unwrap();
    writer.lock().unwrap();
    home.ok(&["walrus"]).assert_says("may be stale");
    assert_eq!(home.search(&["walrus"]), ["old"]);
    crate::support::unlock(&writer);
    assert_eq!(sorted(home.search(&["walrus"])), ["new", "old"]);
}

#[test]
fn a_search_never_sees_half_a_rebuild() {
    let home = Home::new();
    (0..30).for_each(|number| _ = Claude::new(&home, &format!("s{number}")).user("walrus"));
    home.ok(&["index"]);
    thread::scope(|scope| {
        let rebuilding = scope.spawn(|| (0..8).for_each(|_| _ = home.ok(&["index", "--rebuild"])));
        while !rebuilding.is_finished() {
            assert_eq!(home.json(&["search", "walrus"])["total"], 30);
        }
    });
}

#[test]
fn an_agent_that_writes_while_deja_reads_is_never_locked_out() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    // With no timeout, any lock would fail a write at once.
    hermes.execute("PRAGMA busy_timeout = 0; PRAGMA wal_autocheckpoint = 10").session("s1");
    let mut written = 0;
    thread::scope(|scope| {
        let reading = scope.spawn(|| (0..10).for_each(|_| _ = home.ok(&["index"])));
        while !reading.is_finished() && written < 20_000 {
            hermes.say("s1", "user", &format!("turn {written}"));
            written += 1;
            thread::sleep(std::time::Duration::from_micros(500));
        }
    });
    assert_eq!(
        home.transcript("s1"),
        Vec::from_iter((0..written).map(|number| format!("user: turn {number}")))
    );
}

#[test]
fn a_forget_that_races_indexers_holds() {
    let home = Home::new();
    for round in 0..4 {
        let (id, word) = (format!("race-{round}"), format!("secret{round}x"));
        Claude::new(&home, &id).user(&word);
        at_once(
            &home,
            &[
                &["index"],
                &["index", "--rebuild"],
                &["forget", &id],
                &["index"],
                &["search", &word],
            ],
        );
        Claude::new(&home, &id).user(&word);
        assert_eq!(home.search(&[&word]), NOTHING);
        Remains::of(&home).assert_none(&word);
    }
    at_once(&home, &[&["forget", "--unforget", "race-0"], &["forget", "--unforget", "race-1"]]);
    assert_eq!(sorted(home.list(&[])), ["race-0", "race-1"]);
}
