//! Tab and the picker's key, in the real shells.

use std::fs;
use std::path::PathBuf;

use insta::assert_snapshot;

#[cfg(unix)]
use crate::support::Terminal;
use crate::support::{Claude, Codex, Home, NOTHING, own_files, sh_or_cmd};

const POOL: &str = "3f2a9c1e-0000-4000-8000-000000000001";
const CACHE: &str = "3f77b2d0-0000-4000-8000-000000000002";

/// The built deja comes first on its `PATH`.
fn empty_home() -> Home {
    let mut home = Home::new();
    home.install_agent("deja", concat!("exec '", env!("CARGO_BIN_EXE_deja"), "' \"$@\""));
    home
}

fn indexed_home() -> Home {
    let home = empty_home();
    Claude::new(&home, POOL).at("2026-03-01T09:00:00Z").cwd("/work/shop").user("Pool exhaustion");
    Codex::new(&home, CACHE).at("2026-03-02T09:00:00Z").user("Cache stampede");
    home.ok(&["index"]);
    home
}

/// What the script of fish gets for the last word of this line: `value<tab>description`.
fn offers(home: &Home, line: &str) -> Vec<String> {
    let mut deja = home.deja(&["--", "deja"]);
    let run =
        home.finished(deja.args(line.split(' ')).env("DEJA_COMPLETE", "fish").output().unwrap());
    assert_eq!((run.code, run.stderr.as_str()), (Some(0), ""));
    run.stdout.lines().map(str::to_owned).collect()
}

fn values(home: &Home, line: &str) -> Vec<String> {
    offers(home, line).iter().map(|offer| offer.split('\t').next().unwrap().to_owned()).collect()
}

/// Each line is typed into an interactive shell, whose `deja` function shows what Tab made of it.
#[cfg(unix)]
fn assert_tab_works(home: &Home, shell: &str, arguments: &[&str], setup: &str) {
    let mut terminal = Terminal::of(home.program(shell).args(arguments));
    terminal.press(&format!("{setup}; echo ready$((1 + 1))\n")).wait_for("ready2");
    for (typed, completed) in [
        ("deja sou\t", "deja sources".to_owned()),
        ("deja list --agent herm\t", "deja list --agent hermes".to_owned()),
        ("deja show 3f2\t", format!("deja show {POOL}")),
        ("deja last --agent=herm\t", "deja last --agent=hermes".to_owned()),
        ("deja list --project sh\t", "deja list --project shop".to_owned()),
        ("deja resume codex:\t", format!("deja resume codex:{CACHE}")),
    ] {
        terminal.press(typed).wait_for(&completed).press("\x15");
    }
}

#[test]
#[cfg(unix)]
fn bash_completes() {
    let setup = r#"eval "$(deja completion bash)""#;
    assert_tab_works(&indexed_home(), "bash", &["--norc"], setup);
}

#[test]
#[cfg(unix)]
fn zsh_completes_from_a_sourced_script_and_from_fpath() {
    let home = indexed_home();
    let compinit = "autoload compinit; compinit -uD";
    assert_tab_works(&home, "zsh", &["-f"], &format!("{compinit}; source <(deja completion zsh)"));
    home.write("functions/_deja", home.ok(&["completion", "zsh"]).stdout);
    assert_tab_works(&home, "zsh", &["-f"], &format!("fpath+=~/functions; {compinit}"));
}

#[test]
#[cfg(unix)]
fn fish_completes_with_titles() {
    let home = indexed_home();
    let script =
        "deja completion fish | source; complete -C 'deja sou'; complete -C 'deja resume '";
    let run = home.finished(home.program("fish").args(["-Nc", script]).output().unwrap());
    assert!(run.stdout.starts_with("sources\t"), "{run}");
    assert_snapshot!(run.stdout.split_once('\n').unwrap().1.replace('\t', "  "), @r"
    3f77b2d0-0000-4000-8000-000000000002  Cache stampede (codex)
    3f2a9c1e-0000-4000-8000-000000000001  Pool exhaustion (claude)
    ");
}

#[test]
fn every_place_for_a_session_or_an_agent_completes() {
    let home = indexed_home();
    for line in
        ["show 3f", "tag ", "export ", "forget x 3f", "search pool --session 3", "--session "]
    {
        assert_eq!(values(&home, line), [CACHE, POOL], "{line}");
    }
    assert_eq!(values(&home, "show claude:"), [format!("claude:{POOL}")]);
    assert_eq!(values(&home, "show codex:3f2"), NOTHING);
    assert_eq!(values(&home, "show --harness herm"), ["hermes"]);
    assert_eq!(values(&home, "list --agent codex,herm"), ["codex,hermes"]);
    assert_eq!(values(&home, "handoff --to cod"), ["codex"]);
    assert_eq!(values(&home, "install c"), ["claude", "codex", "cursor"]);
    assert_eq!(values(&home, "blame bin/"), [sh_or_cmd("bin/deja", "bin/deja.cmd")]);
    assert_eq!(values(&home, "list --kind a"), ["automation"]);
    assert_eq!(values(&home, "--role us"), ["user"]);
    assert_eq!(values(&home, "show --fu"), ["--full"]);
    assert!(values(&home, "").iter().all(|value| !value.starts_with('-')));
}

#[test]
fn projects_models_and_tags_complete() {
    let home = indexed_home();
    Claude::new(&home, "s1").cwd("/work/sh$(touch owned)").user("hello");
    Codex::new(&home, CACHE).record("turn_context", serde_json::json!({ "model": "gpt-9-mini" }));
    home.ok(&["tag", POOL, "incident", "postgres"]);
    home.ok(&["tag", CACHE, "incident"]);
    assert_eq!(values(&home, "list --project sh"), ["shop"]);
    for line in ["list --tag ", "resume --tag ", "tag 3f2 ", "tag 3f2 --remove "] {
        assert_eq!(values(&home, line), ["incident", "postgres"], "{line}");
    }
    assert_eq!(values(&home, "stats --model gpt-9"), ["gpt-9-mini"]);
}

#[test]
#[cfg(unix)]
fn the_key_opens_the_picker_on_the_line_and_the_agent_runs_in_the_shell() {
    let mut home = empty_home();
    home.install_agent("claude", "echo asks $*; read answer; echo \"agent got $* and $answer\"");
    Claude::new(&home, "s1").cwd("/").user("It's the pool! $(touch owned)");
    home.ok(&["index"]);
    for (shell, flag, setup) in [
        ("bash", "--norc", r#"eval "$(deja shell bash)""#),
        ("bash", "--norc", r#"set -o vi; eval "$(deja shell bash)""#),
        ("zsh", "-f", "source <(deja shell zsh)"),
        ("fish", "-N", "deja shell fish | source"),
    ] {
        let mut terminal = Terminal::of(home.program(shell).arg(flag));
        terminal.press(&format!("{setup}; printf 'rea%s\\n' dy\n")).wait_for("ready");
        terminal.press("it's pool! $(touch owned)").wait_for("owned)").press("\x07");
        terminal.wait_for("[All]").wait_for("> it's pool! $(touch owned)").wait_for("1 session");
        terminal.press("\r").wait_for("asks --resume");
        terminal.press("more\n").wait_for("agent got --resume s1 and more");
        terminal.press("\x07").wait_for("? help").press("\x03").wait_until_gone("[All]");
        assert!(!home.path("owned").exists());
    }
}

#[test]
fn completing_neither_refreshes_nor_leaves_a_file() {
    let home = empty_home();
    Claude::new(&home, "s1").user("hello");
    assert_eq!(values(&home, "show s"), NOTHING);
    assert!(!home.path(".local").exists() && !home.path(".cache").exists());

    home.ok(&["index"]);
    Claude::new(&home, "s2").user("hello again");
    let files = || {
        let state = |file: PathBuf| {
            (file.metadata().map(|it| (it.len(), it.modified().unwrap())).unwrap(), file)
        };
        Vec::from_iter(own_files(&home).filter(|path| path.is_file()).map(state))
    };
    let before = files();
    assert_eq!(values(&home, "show s"), ["s1"]);
    assert_eq!(files(), before);
}

#[test]
fn hostile_titles_and_ids_stay_inert() {
    let home = empty_home();
    Claude::new(&home, "s1").user("hello").title("\u{1b}]0;owned\u{7}\u{202e}a\tb\ns9");
    Claude::new(&home, "s$(touch owned)").user("hello");
    // Windows allows no `*` in the name of a file.
    Claude::new(&home, sh_or_cmd("s*", "s&")).user("hello");
    assert_eq!(home.list(&[]).len(), 3);
    assert_eq!(offers(&home, "show s"), ["s1\t\u{fffd}a b s9 (claude)"]);
}

#[test]
fn what_the_user_has_hidden_is_not_offered() {
    let home = indexed_home();
    home.write(".config/deja/deja.toml", "exclude_agents = ['codex']");
    assert_eq!(values(&home, "show 3"), NOTHING);
    home.ok(&["index"]);
    assert_eq!(values(&home, "show 3"), [POOL]);
}

#[test]
fn a_damaged_archive_costs_only_the_ids() {
    let home = indexed_home();
    fs::write(home.path(".local/share/deja/archive.sqlite"), "not a database").unwrap();
    assert_eq!(values(&home, "show 3"), NOTHING);
    assert_eq!(values(&home, "sou"), ["sources"]);
}

#[test]
fn the_completion_variable_of_another_program_changes_nothing() {
    let mut home = indexed_home();
    home.set("COMPLETE", "bash");
    assert_eq!(home.search(&["--", "pool"]), [POOL]);
}
