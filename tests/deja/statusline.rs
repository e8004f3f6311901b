//! `deja statusline`.

use std::fs::File;
use std::process::Stdio;

use jiff::Timestamp;
use jiff::tz::Offset;
use serde_json::json;

use crate::support::{Claude, Home, eventually};

/// A home in which it is about noon, so that the day cannot end during a test.
fn history() -> Home {
    let mut home = Home::new();
    home.set("TZ", format!("NOON{}", Offset::UTC.to_datetime(Timestamp::now()).hour() - 12));
    Claude::new(&home, "old").user("Long ago").request("claude-haiku-4-5", tokens(1_000_000));
    spend_now(&home, "pool", "claude-haiku-4-5");
    home
}

fn tokens(input: u64) -> serde_json::Value {
    json!({"input_tokens": input, "output_tokens": 0})
}

fn spend_now(home: &Home, session: &str, model: &str) {
    let now = Timestamp::now().to_string();
    Claude::new(home, session).at(&now).user(session).request(model, tokens(150_000));
}

fn line(home: &Home, filters: &[&str]) -> String {
    home.ok(&[&["statusline", "--no-refresh"], filters].concat()).to_string()
}

#[test]
fn it_prints_today_s_spending() {
    let home = history();
    home.ok(&["index"]);
    assert_eq!(line(&home, &[]), "$0.15 today · 150K tokens\n");
    assert_eq!(line(&home, &["--agent", "codex"]), "$0.00 today · 0 tokens\n");
    assert_eq!(line(&home, &["--since", "2026-01"]), "$1.15 · 1.1M tokens\n");
    assert_eq!(home.json(&["statusline", "--no-refresh"])["total"]["cost"], 0.15);
    spend_now(&home, "local", "homemade");
    home.ok(&["index"]);
    assert_eq!(line(&home, &[]), "$0.15+ today · 300K tokens\n");
}

#[test]
fn it_waits_for_neither_a_writer_nor_its_input() {
    let home = history();
    home.ok(&["index"]);
    spend_now(&home, "new", "claude-haiku-4-5");
    let writer = File::open(home.path(".local/share/deja/archive.lock")).unwrap();
    writer.lock().unwrap();
    let mut command = home.deja(&["statusline", "--no-refresh"]);
    let mut deja = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let _open_input = deja.stdin.take();
    eventually("it has ended", || deja.try_wait().unwrap().is_some());
    assert_eq!(
        home.finished(deja.wait_with_output().unwrap()).stdout,
        "$0.15 today · 150K tokens\n"
    );

    let archive =
        rusqlite::Connection::open(home.path(".local/share/deja/archive.sqlite")).unwrap();
    archive.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE").unwrap();
    assert_eq!(line(&home, &[]), "cost not counted yet\n");
}

#[test]
fn it_refreshes_in_the_background_for_the_next_time() {
    let home = history();
    assert_eq!(home.ok(&["statusline"]).to_string(), "cost not counted yet\n");
    eventually("today is counted", || line(&home, &[]).starts_with("$0.15 today"));
    // The refresh must end before its home is removed.
    File::open(home.path(".local/share/deja/refresh.lock")).unwrap().lock().unwrap();
}

#[test]
fn it_shows_nothing_that_a_new_exclusion_hides() {
    let home = history();
    home.ok(&["index"]);
    home.write(".config/deja/deja.toml", "exclude_projects = ['shop']");
    assert_eq!(line(&home, &[]), "cost not counted yet\n");
    home.ok(&["index"]);
    assert_eq!(line(&home, &[]), "$0.00 today · 0 tokens\n");
}
