//! Words within one session: `deja show ID WORDS` and `deja search --session`.

use insta::assert_snapshot;
use serde_json::json;

#[cfg(unix)]
use crate::support::Terminal;
use crate::support::{Claude, Home};

/// Its three matches are each more than a screen from the next.
fn long_session() -> Home {
    let home = Home::new();
    let filler = "a spool of thread\n".repeat(80);
    Claude::new(&home, "s1")
        .user(&filler)
        .assistant(&format!("{filler}first **pool**\n{filler}"))
        .command("make", &format!("{filler}second: Pools\n{filler}"), 0)
        .user(&format!("{filler}third poolSize\n{filler}"));
    home
}

#[test]
#[cfg(unix)]
fn less_opens_at_the_first_match_and_n_goes_to_the_next() {
    let mut home = long_session();
    home.set("PAGER", "less");
    let mut terminal = Terminal::run(&home, &["show", "s1", "pool"]);
    terminal.wait_for("> first pool").wait_for("n next match");
    terminal.press("n").wait_for("> │ second: Pools");
    terminal.press("n").wait_for("> third poolSize").wait_until_gone("second");
    terminal.press("N").wait_for("second").press("q").exits_with(0);

    let mut terminal = Terminal::run(&home, &["show", "s1", "pool", "--at", "4"]);
    terminal.wait_for("second").press("n").wait_for("third").press("q").exits_with(0);
}

#[test]
#[cfg(unix)]
fn the_pickers_pager_marks_what_is_typed_now_even_half_a_word() {
    let mut home = long_session();
    home.set("PAGER", "less");
    let mut picker = Terminal::run(&home, &["-i", "thread"]);
    picker.wait_for("1 session").press("\x15role:assistant poo\x0f");
    picker.wait_for("> first pool").wait_for("n next match");
    picker.press("n").wait_for("> │ second: Pools").press("q");
    picker.wait_for("[All]").wait_for("> role:assistant poo").press("\x03").exits_with(0);
}

#[test]
#[cfg(unix)]
fn another_pager_gets_the_text_from_the_first_match_on() {
    let mut home = Home::new();
    Claude::new(&home, "s1").user("hello").assistant("It leaks connections.").title("Pool");
    home.set("PAGER", "sed 's/^/paged /'");
    let mut terminal = Terminal::run(&home, &["show", "s1", "connection"]);
    terminal.wait_for("paged > It leaks connections.").exits_with(0);
    assert!(terminal.cell_at("connections").underline() && !terminal.cell_at("leaks").underline());
    assert!(!terminal.screen().contains("hello"));
}

#[test]
fn a_fold_keeps_the_lines_that_match() {
    let home = Home::new();
    let output = Vec::from_iter((1..=30).map(|number| format!("step{number}")));
    Claude::new(&home, "s1").user("build it").command("make", &output.join("\n"), 0);
    assert_snapshot!(home.ok(&["show", "s1", "step15"]), @"
    build it
    claude · s1 · 2026-03-02 09:00 · 3 messages
    /work/shop on main

    output  #3  Mar 2 09:00
      │ step1
      │ step2
      │ step3
      │ step4
      │ step5
      │ step6
      │ … 7 more lines (--full shows them)
      │ step14
    > │ step15
      │ step16
      │ … 10 more lines (--full shows them)
      │ step27
      │ step28
      │ step29
      │ step30
    deja: starting after 2 messages
    ");
}

#[test]
#[cfg(unix)]
fn words_that_are_not_there_leave_the_session_readable() {
    let mut home = long_session();
    home.ok(&["show", "s1", "walrus"]).assert_says("none of the messages shown has these words");
    assert_eq!(home.json(&["show", "s1", "walrus"])["matches"], json!([]));
    assert_eq!(home.json(&["show", "s1", "pool"])["matches"], json!([2, 4, 5]));
    home.set("PAGER", "less");
    let mut terminal = Terminal::run(&home, &["show", "s1", "walrus"]);
    terminal.wait_for("none of the messages").wait_for("spool").press("q").exits_with(0);
}

#[test]
fn a_search_within_a_session_lists_every_match() {
    let home = Home::new();
    let session = Claude::new(&home, "s1").user("The pool leaks").title("Repair");
    session.command("grep pool", "pool.py: leak", 0).assistant("No.").user("Other pools leak?");
    session.assistant("Two pools leaked.");
    Claude::new(&home, "s2").user("pool leak");

    assert_snapshot!(home.ok(&["search", "pool", "leak", "--session", "s1"]), @"
    Repair
      claude · s1 · 4 matching messages
      #1 you      The pool leaks
      #3 output   pool.py: leak
      #5 you      Other pools leak?
      #6 agent    Two pools leaked.
    deja: left out 1 message with only some of the words; --all lists them
    deja: read the first with `deja show s1 --at 1`
    ");
    let numbers = |query: &[&str]| {
        let found = home.json(&[&["search", "--session", "s1"], query].concat());
        assert_eq!(found["hits"][0]["session"]["id"], "s1");
        let matches = found["matches"].as_array().unwrap();
        Vec::from_iter(matches.iter().map(|it| it["number"].as_u64().unwrap()))
    };
    assert_eq!(numbers(&["pool", "leak"]), [1, 2, 3, 5, 6]);
    assert_eq!(numbers(&["pool", "--role", "user"]), [1, 5]);
    assert_eq!(numbers(&["--re", "leak(s|ed)"]), [1, 6]);
}
