use insta::assert_snapshot;

#[cfg(unix)]
use crate::support::Terminal;
use crate::support::{Claude, Hermes, Home};

/// Time-ordered ids, from the same minute.
const FIRST: &str = "019c4a7e-11aa-7000-8000-000000000001";
const SECOND: &str = "019c4a7e-22bb-7000-8000-000000000002";

fn close_ids() -> Home {
    let home = Home::new();
    Claude::new(&home, FIRST).at("2026-03-02T09:00:00Z").user("hello").title("Pool exhaustion");
    Claude::new(&home, SECOND).at("2026-03-02T09:00:30Z").user("hello").title("Slow build");
    home
}

fn first_column(rows: &str) -> Vec<&str> {
    rows.lines().filter_map(|row| row.split(' ').next()).collect()
}

#[test]
#[cfg(unix)]
fn a_terminal_gets_ids_just_long_enough_to_differ_and_a_pipe_whole_ones() {
    let home = close_ids();
    assert_eq!(first_column(&home.ok(&["list"]).stdout), [SECOND, FIRST]);
    let screen = Terminal::run(&home, &["list"]).exits_with(0).answer();
    assert_eq!(first_column(&screen), ["019c4a7e-2", "019c4a7e-1"]);
}

#[test]
fn every_command_takes_every_form_of_an_id() {
    let home = close_ids();
    let qualified = format!("claude:{FIRST}");
    for form in [FIRST, &qualified, "019c4a7e-1", "claude:019c4a7e-1", "'019c4a7e-1'", "019c…0001"]
    {
        assert_eq!(home.session(form)["id"], FIRST);
        assert_eq!(home.json(&["resume", form])["session"]["id"], FIRST);
        assert_eq!(home.search(&["hello", "--session", form]), [FIRST]);
        assert!(home.run(&["delete", form]).stderr.contains(&format!("deja forget {FIRST}")));
        assert_eq!(home.json(&["forget", form])["sessions"][0]["id"], FIRST);
        assert_eq!(home.json(&["forget", "--unforget", form])["restored"], 1);
    }
}

#[test]
fn a_title_names_a_session_to_read_but_not_to_forget() {
    let home = close_ids();
    assert_eq!(home.session("POOL exhaustion")["id"], FIRST);
    assert_eq!(home.json(&["resume", "slow build"])["session"]["id"], SECOND);
    assert_eq!(home.run(&["forget", "Slow build"]).code, Some(1));
}

#[test]
fn part_of_a_title_names_a_session_only_to_read() {
    let home = close_ids();
    assert_eq!(home.session("EXHAUST")["id"], FIRST);
    assert_eq!(home.search(&["hello", "--session", "build"]), [SECOND]);
    for command in [&["forget"][..], &["delete"], &["resume"], &["rename", "New"], &["tag", "keep"]]
    {
        let run = home.run(&[&[command[0], "exhaust"], &command[1..]].concat());
        run.assert_says("and not by `exhaust`");
    }
    assert_snapshot!(home.run(&["show", "o"]), @"
    error: `o` could be any of 2 sessions
    hint: 019c4a7e-22bb-7000-8000-000000000002  claude  Slow build
    hint: 019c4a7e-11aa-7000-8000-000000000001  claude  Pool exhaustion
    [exit 1]
    ");
}

#[test]
fn an_ambiguous_id_lists_the_candidates() {
    assert_snapshot!(close_ids().run(&["show", "019c"]), @"
    error: `019c` could be any of 2 sessions
    hint: 019c4a7e-22bb-7000-8000-000000000002  claude  Slow build
    hint: 019c4a7e-11aa-7000-8000-000000000001  claude  Pool exhaustion
    [exit 1]
    ");
}

#[test]
fn an_unknown_id_says_how_to_find_one() {
    assert_snapshot!(close_ids().run(&["show", "%"]), @"
    error: no session is called `%`
    hint: `deja list` shows recent sessions, and `deja search WORDS` finds one
    [exit 1]
    ");
}

#[test]
fn an_id_that_two_agents_share_is_printed_with_the_agent() {
    let home = Home::new();
    Claude::new(&home, "s1").at("2026-03-02T09:00:00Z").user("kumquat");
    Hermes::new(&home).at("2026-03-03T09:00:00Z").session("s1").say("s1", "user", "walrus");

    assert_eq!(first_column(&home.ok(&["list"]).stdout), ["hermes:s1", "claude:s1"]);
    assert_eq!(home.run(&["show", "s1"]).code, Some(1));
    home.ok(&["forget", "claude:s1"]);
    assert_eq!(home.transcript("hermes:s1"), ["user: walrus"]);
}
