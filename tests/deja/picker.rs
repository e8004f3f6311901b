//! The picker, in a real pseudo-terminal.

use std::fs::{self, File};

use base64::Engine;
use rustix::process::Signal;

use crate::support::{Claude, Hermes, Home, Terminal, sorted};

const ENTER: &str = "\r";
const DOWN: &str = "\x1b[B";
const CONTROL_C: &str = "\x03";
const CONTROL_O: &str = "\x0f";
const CONTROL_S: &str = "\x13";
const CONTROL_U: &str = "\x15";
const CONTROL_X: &str = "\x18";
const CONTROL_Y: &str = "\x19";

/// Newest first: `walrus`, `penguin`, `ocelot`.
fn zoo() -> Home {
    let mut home = Home::new();
    home.install_agent("claude", "echo \"agent got $*\"; exit 3");
    for (day, animal) in [(3, "walrus"), (2, "penguin"), (1, "ocelot")] {
        let cwd = if animal == "penguin" { home.root() } else { "/".into() };
        let session = Claude::new(&home, animal).cwd(cwd).at(&format!("2026-03-0{day}T09:00:00Z"));
        session.user(&format!("Feeding the {animal}")).assistant(&format!("It eats {animal}food."));
    }
    home
}

fn open(home: &Home, arguments: &[&str]) -> Terminal {
    let mut picker = Terminal::run(home, arguments);
    picker.wait_for("3 sessions").wait_for("Feeding the ocelot");
    picker
}

#[test]
fn enter_resumes_in_a_restored_terminal_and_passes_on_the_exit_code() {
    let home = zoo();
    let mut picker = open(&home, &[]);
    picker.press(DOWN).press(ENTER).wait_for("agent got --resume penguin").exits_with(3);
    picker.assert_restored();
}

#[test]
fn enter_straight_after_typing_acts_on_the_final_query() {
    let home = zoo();
    home.ok(&["index"]);
    let mut picker = open(&home, &["--print"]);
    picker.press(&format!("walrus{CONTROL_U}agent:claude ocleotfood{ENTER}")).exits_with(0);
    assert_eq!(picker.screen().trim(), "ocelot");
}

#[test]
fn marked_sessions_are_printed_in_the_order_of_marking() {
    let home = Home::new();
    let ids = ["s1", "s2", "s3", "s4", "s5", "s6"];
    for (id, day) in ids.into_iter().rev().zip(1..) {
        Claude::new(&home, id).at(&format!("2026-03-0{day}T09:00:00Z")).user("hello");
    }
    home.ok(&["index"]);
    let mut picker = Terminal::run(&home, &["--print"]);
    picker.wait_for("6 sessions").press(&CONTROL_S.repeat(6)).wait_for("6 marked");
    assert_eq!(picker.press(ENTER).exits_with(0).screen().trim(), ids.join("\n"));
}

#[test]
fn bare_punctuation_is_searched_for_only_once_a_space_ends_it() {
    let home = zoo();
    Claude::new(&home, "walrus").assistant("tusks => long");
    let mut picker = open(&home, &[]);
    picker.press("=>").wait_for("type a word or a space").wait_for("3 sessions");
    picker.press(" ").wait_for("1 session");
}

#[test]
fn the_preview_is_scrolled_to_the_match_and_highlights_it() {
    let home = zoo();
    Claude::new(&home, "walrus")
        .assistant(&format!("{}then a narwhal came", "filler\n".repeat(100_000)));
    let mut picker = Terminal::run(&home, &["-i", "narw"]);
    picker.wait_for("1 session").wait_for("then a narwhal came");
    assert!(picker.cell_at("narwhal came").underline());
}

#[test]
fn tabs_narrow_the_list_and_a_deleted_session_opens_for_reading() {
    let mut home = zoo();
    home.set("PAGER", "sh -c 'cat; echo paged; read key </dev/tty; printf \"\x1b[2J\"'");
    let hermes = Hermes::new(&home);
    hermes
        .session("job")
        .say("job", "user", "Nightly job")
        .execute("UPDATE sessions SET source = 'cron'");
    home.ok(&["index"]);
    fs::remove_file(Claude::new(&home, "ocelot").path()).unwrap();

    let mut picker = Terminal::run(&home, &[]);
    picker.wait_for("4 sessions").wait_for(" deleted");
    picker.press("\t").wait_for("[This project]").wait_for("1 session").wait_for("penguinfood");
    picker.press("\t").wait_for("[Automation]").wait_until_gone("penguin").wait_for("Nightly job");
    picker.press("\t").press(ENTER).wait_for("paged").wait_for("this is deja's copy");
    picker.press(ENTER).wait_for("[Deleted]").wait_for("1 session");
    picker.press(CONTROL_O).wait_for("paged").press(ENTER).wait_for("[Deleted]");
    picker.press(CONTROL_C).exits_with(0).assert_restored();
}

#[test]
fn letters_are_only_ever_text_and_forgetting_asks_first() {
    let home = zoo();
    let mut picker = open(&home, &[]);
    picker
        .press("qrD?\x1b[200~y\x18\x1b[201~")
        .wait_for("> qrD?y")
        .press(CONTROL_U)
        .wait_for("3 sessions");
    picker.press(CONTROL_X).wait_for("Forget \"Feeding the walrus\"? [y/N]");
    picker.press("\x1b[200~y\x1b[201~").wait_until_gone("[y/N]");
    picker.press(CONTROL_X).wait_for("[y/N]").press(ENTER).wait_until_gone("[y/N]");
    assert_eq!(home.list(&[]).len(), 3);

    picker.press(&format!("{CONTROL_S}{DOWN}{CONTROL_S}")).wait_for("2 marked");
    picker.press(CONTROL_X).wait_for("Forget 2 sessions?").press("y").wait_for("Forgot 2 sessions");
    assert_eq!(home.list(&[]), ["penguin"]);
}

#[test]
fn it_opens_before_the_refresh_and_a_refresh_moves_neither_cursor_nor_question() {
    let home = zoo();
    home.ok(&["index"]);
    Claude::new(&home, "lemur").at("2026-04-01T09:00:00Z").user("Feeding the lemur");
    let writer = File::open(home.path(".local/share/deja/archive.lock")).unwrap();
    writer.lock().unwrap();
    let mut picker = open(&home, &[]);
    picker.press(DOWN).press(CONTROL_X).wait_for("Forget \"Feeding the penguin\"?");
    writer.unlock().unwrap();
    picker.wait_for("Feeding the lemur");
    assert!(
        picker.screen().lines().any(|line| line.starts_with('▌') && line.contains("penguin")),
        "{}",
        picker.screen()
    );
    picker.press("y").wait_for("Forgot 1 session");
    assert_eq!(sorted(home.list(&[])), ["lemur", "ocelot", "walrus"]);
}

#[test]
fn copying_goes_through_the_terminal_and_a_refusal_stays_in_the_picker() {
    let mut home = zoo();
    home.set("PATH", home.path("empty"));
    let mut picker = open(&home, &[]);
    picker.press(CONTROL_Y).wait_for("Copied");
    let command =
        base64::engine::general_purpose::STANDARD.encode("cd / && claude --resume walrus");
    assert!(picker.received().contains(&format!("\x1b]52;c;{command}\x07")));
    picker.press(ENTER).wait_for("`claude` is not on your PATH");
    picker.press(CONTROL_C).exits_with(0);
}

#[test]
fn it_survives_a_tiny_window_hostile_text_and_a_signal() {
    let home = zoo();
    Claude::new(&home, "walrus").title("Feeding \x1b]0;owned\x07 数据库 \u{202e}");
    let mut picker = open(&home, &[]);
    assert!(!picker.received().contains("\x1b]0;") && !picker.received().contains("38;5;2"));
    picker.resize(20, 5).press(&"wide".repeat(40)).press(DOWN).press(ENTER).press(CONTROL_X);
    // A key's release, as some terminals report it.
    picker.press("\x1b[13;1:3u").resize(1, 1).resize(110, 40).wait_for("0 sessions");
    picker.signal(Signal::TERM).exits_with(1).assert_restored();
}

#[test]
fn without_a_terminal_it_lists_or_refuses() {
    let home = zoo();
    assert_eq!(home.ok(&[]).stdout.lines().count(), 3);
    home.run(&["-i"]).assert_says("the picker needs a terminal");
}
