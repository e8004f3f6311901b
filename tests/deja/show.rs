use insta::assert_snapshot;
use serde_json::json;
use vt100::Color;

#[cfg(unix)]
use crate::support::Terminal;
use crate::support::{Claude, Hermes, Home};

const RED: Color = Color::Idx(1);
const GREEN: Color = Color::Idx(2);

fn repair() -> Home {
    let home = Home::new();
    let change =
        json!({"file_path": "pool.py", "old_string": "size = 5", "new_string": "size = 9"});
    let edit = json!([{"type": "tool_use", "id": "e1", "name": "Edit", "input": change}]);
    Claude::new(&home, "s1")
        .user("Why does the pool run dry?")
        .command("pytest", "1 failed", 1)
        .message("assistant", edit)
        .command("pytest", "1 passed", 0)
        .at("2026-03-03T10:30:00Z")
        .assistant("It was too small.")
        .title("Pool exhaustion");
    home
}

#[test]
fn a_transcript_has_roles_times_and_exit_codes() {
    assert_snapshot!(repair().ok(&["show", "s1"]), @"
    Pool exhaustion
    claude · s1 · 2026-03-02 09:00 · 7 messages
    /work/shop on main

    you  #1  Mar 2 09:00
      Why does the pool run dry?

    command exit 1  #2  09:00
      $ pytest
      │ 1 failed

    edit pool.py  #4  09:00
      -size = 5
      +size = 9

    command exit 0  #5  09:00
      $ pytest
      │ 1 passed

    agent  #7  Mar 3 10:30
      It was too small.
    ");
}

#[test]
#[cfg(unix)]
fn diffs_and_exit_codes_are_coloured_on_a_terminal() {
    let home = repair();
    let mut terminal = Terminal::run(&home, &["show", "s1"]);
    terminal.exits_with(0);
    let colours = ["-size = 5", "+size = 9", "exit 1", "exit 0", "Why does"]
        .map(|text| terminal.cell_at(text).fgcolor());
    assert_eq!(colours, [RED, GREEN, RED, GREEN, Color::Default]);
}

#[test]
fn long_output_is_folded_unless_it_is_asked_for() {
    let home = Home::new();
    let output: Vec<String> = (1..=30).map(|number| format!("line {number}")).collect();
    Claude::new(&home, "s1").command("make", &output.join("\n"), 0);

    assert_snapshot!(home.ok(&["show", "s1"]), @"
    (untitled)
    claude · s1 · 2026-03-02 09:00 · 2 messages
    /work/shop on main

    command exit 0  #1  Mar 2 09:00
      $ make
      │ line 1
      │ line 2
      │ line 3
      │ line 4
      │ line 5
      │ line 6
      │ … 20 more lines (--full shows them)
      │ line 27
      │ line 28
      │ line 29
      │ line 30
    ");
    for flag in ["--full", "--at=2"] {
        assert_eq!(home.ok(&["show", "s1", flag]).stdout.matches("│ line").count(), 30);
    }
}

#[test]
fn inactive_turns_and_deleted_sessions_are_labelled() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    hermes.session("s1").say("s1", "user", "Use MySQL").execute("UPDATE messages SET active = 0");
    hermes.say("s1", "user", "Use SQLite");
    home.ok(&["index"]);
    hermes.delete("s1");

    assert_snapshot!(home.ok(&["show", "s1"]), @"
    Use MySQL
    hermes · s1 · 2026-03-02 09:00 · 2 messages · cli
    /work/shop
    deleted in its agent; this is deja's copy

    you  #1  Mar 2 09:00  (inactive: compacted or rewound)
      Use MySQL

    you  #2  09:00
      Use SQLite
    ");
}

#[test]
fn at_opens_the_message_that_a_search_names() {
    let home = repair();
    let at = home.json(&["search", "small"])["hits"][0]["at"].to_string();
    assert_snapshot!(home.ok(&["show", "s1", "--at", &at]), @"
    Pool exhaustion
    claude · s1 · 2026-03-02 09:00 · 7 messages
    /work/shop on main

    agent  #7  Mar 3 10:30
      It was too small.
    deja: starting after 6 messages
    ");
    assert_snapshot!(home.run(&["show", "s1", "--at", "99"]), @"
    error: there is no message 99: the session has 7 messages
    [exit 1]
    ");
}

#[test]
fn json_describes_the_window_that_it_holds() {
    let document = repair().json(&["show", "s1", "--offset", "1", "--limit", "2"]);
    assert_eq!(document["window"], json!({"offset": 1, "limit": 2, "total": 7, "returned": 2}));
    assert_eq!(document["session"]["messages"][0]["exit_code"], 1);
}

#[test]
#[cfg(unix)]
fn only_a_capable_terminal_gets_the_pager() {
    let mut home = repair();
    home.set("DEJA_PAGER", "sed 's/^/paged /'");
    let screen = |home: &Home, arguments| Terminal::run(home, arguments).exits_with(0).screen();

    assert!(screen(&home, &["show", "s1"]).starts_with("paged Pool"));
    assert!(screen(&home, &["show", "s1", "--no-pager"]).starts_with("Pool"));
    assert!(home.ok(&["show", "s1"]).stdout.starts_with("Pool"));
    home.set("TERM", "dumb");
    assert!(screen(&home, &["show", "s1"]).starts_with("Pool"));
}

#[test]
#[cfg(unix)]
fn a_missing_pager_is_done_without() {
    let mut home = repair();
    home.set("PAGER", "no-such-pager");
    Terminal::run(&home, &["show", "s1"]).wait_for("It was too small.").exits_with(0);
}

#[test]
#[cfg(unix)]
fn less_gets_the_whole_transcript_and_the_line_to_open_at() {
    let mut home = repair();
    let less = home.script("bin/less", "cat\necho \"$@\"");
    home.set("PAGER", less);

    let screen = Terminal::run(&home, &["show", "s1", "--at", "7"]).exits_with(0).answer();
    let lines_above = screen.lines().position(|line| line.contains("#7")).unwrap();
    assert!(screen.contains("#1") && screen.ends_with(&format!("+{lines_above}g")), "{screen}");
}

#[test]
fn the_conversation_has_a_line_for_each_run_of_tool_calls() {
    let home = repair();
    assert_snapshot!(home.ok(&["show", "s1", "--conversation"]), @"
    Pool exhaustion
    claude · s1 · 2026-03-02 09:00 · 7 messages
    /work/shop on main

    you  #1  Mar 2 09:00
      Why does the pool run dry?
      ⋯ #2-6  2 commands, 1 edit (1 failed): pool.py

    agent  #7  Mar 3 10:30
      It was too small.
    ");
    let run = json!({
        "first": 2, "last": 6, "commands": 2, "edits": 1, "other_calls": 0, "failed": 1,
        "files": ["pool.py"],
    });
    assert_eq!(home.json(&["show", "s1", "--conversation"])["tool_runs"], json!([run]));
    assert_eq!(home.json(&["show", "s1", "--conversation", "--tail=1"])["tool_runs"], json!([]));
}

#[test]
fn the_tail_counts_the_messages_that_are_shown() {
    let home = repair();
    let numbers = |flags: &[&str]| {
        let document = home.json(&[&["show", "s1"], flags].concat());
        let messages = document["session"]["messages"].as_array().unwrap();
        Vec::from_iter(messages.iter().map(|it| it["number"].as_u64().unwrap()))
    };
    assert_eq!(numbers(&["--tail", "2"]), [6, 7]);
    assert_eq!(numbers(&["--role", "user,command"]), [1, 2, 5]);
    assert_eq!(numbers(&["--role", "user", "--role", "command", "--tail", "2"]), [2, 5]);
    assert_eq!(numbers(&["--conversation", "--tail", "99"]), [1, 7]);
}

#[test]
fn an_output_without_its_call_has_a_heading() {
    assert_snapshot!(repair().ok(&["show", "s1", "--role", "tool"]), @"
    Pool exhaustion
    claude · s1 · 2026-03-02 09:00 · 7 messages
    /work/shop on main

    output  #3  Mar 2 09:00
      │ 1 failed

    output  #6  09:00
      │ 1 passed
    ");
}

#[test]
#[cfg(unix)]
fn a_terminal_draws_the_markdown_of_replies_alone() {
    let home = Home::new();
    Claude::new(&home, "s1").user("- is **this** `typed`?").assistant("- It is **drawn** `code`.");

    let mut terminal = Terminal::run(&home, &["show", "s1"]);
    terminal.wait_for("- is **this** `typed`?").wait_for("• It is drawn code.").exits_with(0);
    assert!(terminal.cell_at("drawn").bold());
    assert_ne!(terminal.cell_at("code.").fgcolor(), Color::Default);
    home.ok(&["show", "s1"]).assert_says("- It is **drawn** `code`.");
}

#[test]
fn without_an_id_it_takes_the_latest_session_here() {
    let home = Home::new();
    home.run(&["show"]).assert_says("no session has run in");
    Claude::new(&home, "old").cwd(home.root()).at("2026-03-01T09:00:00Z").user("kumquat");
    Claude::new(&home, "new").cwd(home.root()).at("2026-03-02T09:00:00Z").user("walrus");
    Claude::new(&home, "elsewhere").at("2026-03-03T09:00:00Z").user("walrus");

    assert_eq!(home.json(&["show"])["session"]["id"], "new");
    assert_eq!(home.json(&["show", ".", "walrus"])["matches"], json!([1]));
}
