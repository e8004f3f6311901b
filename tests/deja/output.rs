//! What reaches a terminal, a pipe and a script, whatever the command.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use insta::assert_snapshot;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

#[cfg(unix)]
use crate::support::Terminal;
use crate::support::{Claude, Home};

const READERS: [&[&str]; 4] = [&["list"], &["search", "kumquat"], &["show", "s1"], &["sources"]];

fn one_session() -> Home {
    let home = Home::new();
    Claude::new(&home, "s1").user("kumquat");
    home
}

#[test]
fn control_characters_in_a_history_are_never_printed() {
    const CONTROLS: [char; 6] = ['\x1b', '\x07', '\r', '\x08', '\u{9b}', '\u{202e}'];
    let mut home = Home::new();
    let text = "kumquat \x1b]0;title\x07 \x1b[2J a\rb\x08 \u{9b}2J \u{202e}txt \x1b";
    // Windows allows no ASCII control character in a name.
    let name = if cfg!(windows) { "kumquat \u{9b}2J \u{202e}txt" } else { text };
    let folder = format!("{name}/projects/shop");
    let session = Claude::in_folder(&home, &folder, "s1").cwd(format!("/work/{text}"));
    session.user(text).command(text, text, 1).edit(text, text).title(text);
    Claude::in_folder(&home, &folder, name).user(text);
    home.set("CLAUDE_CONFIG_DIR", home.path(name));
    // Forced colour lets escape sequences through, as a terminal does.
    home.set("CLICOLOR_FORCE", "1");
    let colour = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap();

    let others: [&[&str]; 4] =
        [&["resume", "s1"], &["delete", "s1"], &["show", "kumq"], &["forget", "--dry-run", "s1"]];
    for command in READERS.into_iter().chain(others) {
        for format in [&[][..], &["--json"]] {
            let printed = home.run(&[command, format].concat()).to_string();
            let printed = colour.replace_all(&printed, "");
            assert!(printed.contains("kumquat") || command[0] == "forget", "{printed}");
            assert!(!printed.contains(CONTROLS), "{command:?}: {printed:?}");
        }
    }
}

#[test]
#[cfg(unix)]
fn wide_characters_are_cut_to_fit_a_narrow_terminal() {
    let home = Home::new();
    let text = format!("kumquat {}", "数据库🚀e\u{301}".repeat(20));
    Claude::new(&home, "20260302_090000_a1b2c3").cwd("/work/数据库连接池").user(&text);

    for (command, cut_lines) in [("list", 1), ("kumquat", 2)] {
        let screen = Terminal::with_columns(40, &home, &[command]).exits_with(0).screen();
        let fits =
            |line: &&str| line.contains("kumquat") && line.ends_with('…') && line.width() <= 40;
        assert_eq!(screen.lines().filter(fits).count(), cut_lines, "{screen}");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let home = one_session();
    for command in READERS.into_iter().chain([&["list", "--json"][..], &["--help"]]) {
        let (_, writer) = io::pipe().unwrap();
        let run = home.finished(home.deja(command).stdout(writer).output().unwrap());
        assert_eq!(run.code, Some(0), "{run}");
        assert!(!run.stderr.contains("error"), "{run}");
    }
}

#[test]
#[cfg(unix)]
fn colour_is_only_for_a_terminal_that_wants_it() {
    let mut home = one_session();
    home.ok(&["index"]);
    let is_coloured = |home: &Home, command| {
        Terminal::run(home, command).exits_with(0).received().contains('\x1b')
    };
    for command in READERS {
        assert!(is_coloured(&home, command));
        assert!(!home.ok(command).to_string().contains('\x1b'));
        for (name, value) in [("NO_COLOR", "1"), ("TERM", "dumb")] {
            home.set(name, value);
            assert!(!is_coloured(&home, command), "{name} {command:?}");
            home.unset(name);
        }
    }
}

/// Stands in for another deja that is writing, and gives this one something new to read.
struct Holdup(File);

impl Holdup {
    fn new(home: &Home) -> Self {
        home.ok(&["index"]);
        Claude::new(home, "s1").user("something new");
        let lock = File::open(home.path(".local/share/deja/archive.lock")).unwrap();
        lock.lock().unwrap();
        Self(lock)
    }

    /// Lets the waiting deja go on, late enough that its run deserves a progress bar.
    fn end(self) {
        thread::sleep(Duration::from_millis(200));
        crate::support::unlock(&self.0);
    }
}

#[test]
#[cfg(unix)]
fn a_slow_run_draws_progress_on_a_capable_terminal_and_then_clears_it() {
    for (kind, is_drawn) in [("xterm", true), ("dumb", false)] {
        let mut home = one_session();
        home.set("TERM", kind);
        let holdup = Holdup::new(&home);
        let mut terminal = Terminal::run(&home, &["index"]);
        terminal.wait_for("waiting for another deja");
        holdup.end();

        assert_eq!(terminal.exits_with(0).received().contains("Reading history"), is_drawn);
        assert!(!terminal.screen().contains(['━', '─']), "{}", terminal.screen());
    }
}

#[test]
fn a_slow_run_draws_no_progress_in_a_pipe() {
    let mut home = one_session();
    home.set("TERM", "xterm");
    let holdup = Holdup::new(&home);
    let mut deja = home.deja(&["index", "--quiet"]).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stderr, mut printed) = (BufReader::new(deja.stderr.take().unwrap()), String::new());
    stderr.read_line(&mut printed).unwrap();
    holdup.end();

    stderr.read_to_string(&mut printed).unwrap();
    assert!(deja.wait().unwrap().success());
    assert_snapshot!(printed, @"deja: waiting for another deja that is indexing");
}

#[test]
fn json_keeps_its_shape_with_no_history_no_hit_or_a_broken_store() {
    let fields = |home: &Home, command: &[&str]| -> Vec<String> {
        let Value::Object(document) = home.json(command) else { panic!("{command:?}") };
        assert_eq!(document["schema_version"], 2);
        document.into_iter().map(|(name, _)| name).collect()
    };
    let broken = one_session();
    broken.write(".hermes/state.db", "not a database, and long enough to hold a header ".repeat(9));
    let unrelated = Home::new();
    Claude::new(&unrelated, "s1").user("walrus");

    for command in [&["search", "kumquat"][..], &["list"], &["last"], &["index"], &["sources"]] {
        let usual = fields(&one_session(), command);
        for home in [&Home::new(), &unrelated, &broken] {
            assert_eq!(fields(home, command), usual, "{command:?}");
        }
    }
    assert!(broken.ok(&["list", "--json"]).stderr.contains("state.db"));
}

#[test]
fn a_bad_flag_or_value_exits_1_and_is_named() {
    let home = one_session();
    let mistakes: [&[&str]; 13] = [
        &["--bogus"],
        &["list", "--bogus"],
        &["list", "--agent", "clod"],
        &["list", "--kind", "chit"],
        &["list", "--since", "soonish"],
        &["list", "--limit", "0"],
        &["list", "--limit"],
        &["last", "several"],
        &["search", "x", "--role", "boss"],
        &["search", "x", "--sort", "sideways"],
        &["search", "--re", "(open"],
        &["show", "s1", "--at", "first"],
        &["forget", "--before", "2026-13-45"],
    ];
    for arguments in mistakes {
        let run = home.run(arguments);
        assert_eq!((run.code, &run.stdout[..]), (Some(1), ""), "{arguments:?}");
        assert!(run.stderr.contains(arguments.last().unwrap()), "{arguments:?}\n{run}");
    }
}

#[test]
fn a_misspelt_flag_gets_a_suggestion() {
    assert_snapshot!(Home::new().run(&["list", "--projet", "shop"]), @"
    error: unexpected argument '--projet' found
    hint: did you mean `--project`?
    hint: see `deja list --help`
    [exit 1]
    ");
}
