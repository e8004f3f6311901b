//! The picker, in a real pseudo-terminal.

use std::fs::{self, File};

use base64::Engine;
use rustix::process::Signal;

use crate::support::{Claude, Codex, Hermes, Home, Terminal, sorted};

const ENTER: &str = "\r";
const DOWN: &str = "\x1b[B";
const RIGHT: &str = "\x1b[C";
const SHIFT_DOWN: &str = "\x1b[1;2B";
const F1: &str = "\x1bOP";
/// As a terminal with the kitty protocol sends it. A bare one would join the key that follows.
const ESCAPE: &str = "\x1b[27u";
const CONTROL_C: &str = "\x03";
const CONTROL_D: &str = "\x04";
const CONTROL_L: &str = "\x0c";
const CONTROL_O: &str = "\x0f";
const CONTROL_R: &str = "\x12";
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
    assert_eq!(picker.answer(), "ocelot");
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
    assert_eq!(picker.press(ENTER).exits_with(0).answer(), ids.join("\n"));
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
    picker.wait_for("1 session").wait_for("  filler").wait_for("\n  then a narwhal came");
    assert!(picker.cell_at("narwhal came").bold());
    assert!(picker.screen().contains("─ Feeding the walrus ─"), "the heading stays");
}

#[test]
fn every_row_shows_why_it_matched_also_after_scrolling() {
    let home = Home::new();
    for number in 10..50 {
        let session = Claude::new(&home, &format!("s{number}"));
        session
            .user(&format!("Describe animal {number} of the arctic"))
            .assistant(&format!("a narwhal with {number} spots"));
    }
    home.ok(&["index"]);
    let mut picker = Terminal::run(&home, &["-i", "narwhal"]);
    picker.wait_for("40 sessions");
    let mut seen = std::collections::HashSet::new();
    for _ in 0..3 {
        let screen = picker.screen();
        let titles = screen.lines().filter_map(|line| line.split_once("claude   Describe animal "));
        for number in Vec::from_iter(titles.map(|(_, rest)| rest[..2].to_owned())) {
            picker.wait_for(&format!("agent    a narwhal with {number} spots"));
            seen.insert(number);
        }
        picker.press(&DOWN.repeat(20)).press(CONTROL_X).wait_for("[y/N]");
        picker.press("n").wait_until_gone("[y/N]");
    }
    assert!(seen.len() > 30, "{seen:?}");
}

#[test]
fn the_current_row_is_a_bar_and_agents_differ_in_colour_unless_that_is_off() {
    let mut home = zoo();
    Codex::new(&home, "lemur").at("2026-02-01T09:00:00Z").user("Feeding the lemur");
    home.ok(&["index"]);
    for has_colour in [true, false] {
        let mut picker = Terminal::run(&home, &[]);
        picker.wait_for("Feeding the lemur").wait_for("? help");
        assert!(picker.cell_at("Feeding the walrus").inverse());
        assert!(!picker.cell_at("Feeding the penguin").inverse());
        let colour = |text| picker.cell_at(text).fgcolor();
        assert_eq!(colour("claude   Feeding the penguin") != colour("codex"), has_colour);
        home.set("NO_COLOR", "1");
    }
}

#[test]
fn the_mouse_chooses_views_and_rows_and_scrolls() {
    let home = zoo();
    let mouse = |button: u8, column: u8, row: u8| format!("\x1b[<{button};{column};{row}M");
    let (click, wheel_down) = (0, 65);
    let mut picker = open(&home, &["--print"]);
    picker.press(&mouse(click, 12, 2)).wait_for("[This project]").wait_for("1 session");
    picker.press(&mouse(click, 3, 2)).wait_for("[All]").wait_for("Feeding the ocelot");
    picker.press(&mouse(wheel_down, 20, 3)).wait_for("─ Feeding the penguin");
    picker.press(&mouse(click, 20, 5).repeat(2)).exits_with(0).assert_restored();
    assert_eq!(picker.answer(), "ocelot");
}

#[test]
fn the_preview_scrolls_under_its_heading() {
    let home = zoo();
    Claude::new(&home, "walrus").assistant(&"filler\n\n".repeat(100));
    let mut picker = open(&home, &[]);
    picker.wait_for("walrusfood").press(&SHIFT_DOWN.repeat(20)).wait_until_gone("walrusfood");
    assert!(picker.screen().contains("─ Feeding the walrus ─"));
}

#[test]
fn help_opens_and_closes_and_a_question_mark_is_still_text() {
    let home = zoo();
    let mut picker = open(&home, &[]);
    picker.press("?").wait_for("rename it").press(ESCAPE).wait_for("Feeding the ocelot");
    picker.press("?.").wait_for("> ?.").wait_until_gone("rename it");
    picker.press(F1).wait_for("rename it").press(ENTER).wait_until_gone("rename it");
    picker.press(ESCAPE).exits_with(0);
}

#[test]
fn filters_are_completed_and_a_half_typed_one_already_applies() {
    let home = zoo();
    Codex::new(&home, "lemur").cwd("/work/island").user("Feeding the lemur");
    home.ok(&["index"]);
    let mut picker = Terminal::run(&home, &[]);
    picker.wait_for("4 sessions").press("agent:co").wait_for("> agent:codex").wait_for("1 session");
    picker
        .press(&format!("\tproj{RIGHT}isl\tlemur"))
        .wait_for("> agent:codex project:island lemur");
    picker.press("\t").wait_for("[This project]").wait_for("Nothing passes");
    picker.press(&format!("{CONTROL_U}agent:nobody")).wait_for("there is no agent `nobody`");
}

#[test]
fn sessions_are_renamed_and_tagged_and_the_query_comes_back() {
    let home = zoo();
    let mut picker = open(&home, &["-i", "feeding "]);
    picker.press(CONTROL_R).wait_for("Title: Feeding the").press(ESCAPE).wait_for("> feeding");
    picker.press(&format!("{CONTROL_U}walrus{CONTROL_R}")).wait_for("Title: Feeding the walrus");
    picker.press(&format!("{CONTROL_U}Tusks{ENTER}")).wait_for("> walrus").wait_for("─ Tusks");

    picker.press(CONTROL_L).wait_for("Tags:").press(&format!("a$b{ENTER}")).wait_for("not a tag");
    picker.press(&format!("{CONTROL_U}arctic heavy{ENTER}")).wait_for("Tusks #arctic #heavy");
    picker.press(CONTROL_L).wait_for("Tags: arctic heavy");
    picker.press(&format!("{CONTROL_U}arc\t{ENTER}")).wait_until_gone("#heavy");
    assert_eq!(home.ok(&["tag", "Tusks"]).stdout, "arctic\n");

    picker.press(CONTROL_U).wait_for("3 sessions").press(&CONTROL_S.repeat(2)).wait_for("2 marked");
    picker
        .press(CONTROL_L)
        .wait_for("Tags:")
        .press(&format!("fed{ENTER}"))
        .wait_for("of 2 sessions");
    assert_eq!(home.list(&["--tag", "fed"]), ["walrus", "penguin"]);
    assert_eq!(home.list(&["--tag", "arctic"]), ["walrus"]);
}

#[test]
fn a_session_is_handed_off_to_an_installed_agent() {
    let mut home = zoo();
    home.install_agent(
        "codex",
        "echo \"codex got $*\" | grep -o 'codex got Carry on\\|walrusfood'",
    );
    let mut picker = open(&home, &[]);
    picker.press(CONTROL_D).wait_for("Hand off to: ");
    picker.press(&format!("nobody{ENTER}")).wait_for("there is no agent `nobody`");
    picker.press(&format!("{CONTROL_U}cod{ENTER}")).exits_with(0).assert_restored();
    assert!(picker.screen().contains("\ncodex got Carry on\nwalrusfood"), "{}", picker.screen());
}

#[test]
fn on_an_empty_machine_it_says_where_it_looked() {
    let home = Home::new();
    let mut picker = Terminal::run(&home, &[]);
    picker.wait_for("Found no agent's history").wait_for("~/.codex").wait_for("deja sources --all");
}

#[test]
fn a_huge_paste_is_cut_and_its_end_stays_in_view() {
    let home = zoo();
    let mut picker = open(&home, &[]);
    picker.press(&format!("\x1b[200~{}\x1b[201~\x7f!", "x".repeat(70_000))).wait_for("xxx!");
    picker.press(CONTROL_C).exits_with(0);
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
    crate::support::unlock(&writer);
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
    assert!(!picker.received().contains("\x1b]0;"));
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
