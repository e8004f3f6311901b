//! Running the agent: its arguments, its folder, tmux, and sessions that are already running.

use std::fs::{self, File};
use std::process::Stdio;

use serde_json::json;

#[cfg(unix)]
use crate::support::Terminal;
use crate::support::{
    Background, Claude, Codex, Hermes, Home, NOTHING, Remains, eventually, sh_or_cmd,
};

const AWKWARD: &str = "it's a \"$HOME\" #{dir};";

fn argv(home: &Home, arguments: &[&str]) -> String {
    let plan = home.json(&[&["resume"], arguments].concat());
    let words = plan["argv"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    words.collect::<Vec<_>>().join(" ")
}

#[test]
#[cfg(unix)]
fn exec_becomes_the_agent_in_the_sessions_folder_with_no_shell() {
    let mut home = Home::new();
    home.install_agent("claude", "echo \"$PWD\"; printf '[%s]' \"$@\"; umask; exit 7");
    fs::create_dir(home.path(AWKWARD)).unwrap();
    Claude::new(&home, "s1").cwd(home.path(AWKWARD)).user("hello").cwd("/elsewhere").user("moved");
    let mut shell = home.program("sh");
    shell.args(["-c", "umask 022; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_deja")]);
    shell.args(["resume", "s1", "--exec", "--", "-p", "a; $(b)"]);
    assert_eq!(
        home.finished(shell.output().unwrap()).to_string(),
        format!("~/{AWKWARD}\n[--resume][s1][-p][a; $(b)]0022\n[exit 7]")
    );
}

#[test]
fn with_no_id_it_is_the_latest_session_of_this_folder() {
    let home = Home::new();
    home.run(&["resume"]).assert_says("no session has run in ~");
    Claude::new(&home, "older").cwd(home.root()).at("2026-01-01T00:00:00Z").user("hello");
    Claude::new(&home, "newer").cwd(home.root()).at("2026-02-01T00:00:00Z").user("hello");
    Claude::new(&home, "elsewhere").at("2026-03-01T00:00:00Z").user("hello");
    assert_eq!(argv(&home, &[]), "claude --resume newer");
    home.ok(&["resume", "older", "--tag", "keep"]);
    assert_eq!(argv(&home, &["--tag", "keep"]), "claude --resume older");
}

#[test]
fn an_hcom_name_finds_the_session_and_brings_its_arguments() {
    let home = Home::with_fixtures(&["hcom"]);
    Claude::new(&home, "s1").user("hello");
    let before = home.fingerprint();
    for name in ["luna", "API-team-luna"] {
        assert_eq!(
            argv(&home, &[name, "--", "--model", "opus"]),
            "claude --resume s1 --dangerously-skip-permissions --model opus"
        );
    }
    let printed = home.ok(&["resume", "s1"]);
    printed.assert_says(
        "warning: it inherits --dangerously-skip-permissions, which turns approvals off",
    );
    printed.assert_says("`hcom r api-team-luna`");
    assert_eq!(argv(&home, &["luna", "--fresh"]), "claude --resume s1");
    assert_eq!(home.search(&["luna"]), ["s1"]);
    home.ok(&["list"]).assert_says("@api-team-luna");
    home.run(&["resume", "kiwi"]).assert_says("has no session id");
    assert_eq!(home.fingerprint(), before);
}

#[test]
fn arguments_last_to_the_next_resume_but_a_prompt_or_credential_does_not() {
    let mut home = Home::new();
    home.install_agent("claude", "exit 0");
    Claude::new(&home, "s1")
        .cwd(home.root())
        .user("hello")
        .record(json!({"type": "permission-mode", "permissionMode": "bypassPermissions"}));
    assert_eq!(argv(&home, &["s1"]), "claude --resume s1");
    let given = ["--model", "opus", "--api-key", "walrus", "-p", "go on", "--verbose"];
    home.ok(&[&["resume", "s1", "--exec", "--"], &given[..]].concat());
    assert_eq!(
        argv(&home, &["s1", "--", "--model=haiku"]),
        "claude --resume s1 --verbose --model=haiku"
    );
    Remains::of(&home).assert_none("walrus");
    home.ok(&["resume", "s1", "--fresh", "--exec"]);
    assert_eq!(argv(&home, &["s1"]), "claude --resume s1");
}

#[test]
fn a_folder_that_is_gone_is_never_replaced_in_silence() {
    let mut home = Home::new();
    home.install_agent("claude", sh_or_cmd("pwd", "cd"));
    fs::create_dir_all(home.path("new/shop")).unwrap();
    Claude::new(&home, "s1").cwd(home.path("old/shop")).user("hello");
    Claude::new(&home, "s2").cwd(home.path("new/shop")).user("hello");
    insta::assert_snapshot!(home.run(&["resume", "s1", "--exec"]), @r"
    error: its folder, ~/old/shop, is gone
    hint: the project is at ~/new/shop: add `--cwd ~/new/shop`
    [exit 1]
    ");
    assert_eq!(
        home.ok(&["resume", "s1", "--exec", "--cwd", "new/shop"]).stdout.trim_end(),
        "~/new/shop"
    );
    Codex::new(&home, "s3").cwd(home.root()).user("hello");
    home.set("PATH", home.path("bin"));
    home.run(&["resume", "s3", "--exec"]).assert_says("error: `codex` is not on your PATH");
}

#[test]
fn a_session_that_a_live_process_holds_is_refused() {
    let home = Home::new();
    Claude::new(&home, "s1").user("hello");
    // Any program that keeps running will do.
    let agent = Background(home.deja(&["mcp"]).stdin(Stdio::piped()).spawn().unwrap());
    let pid = agent.0.id();
    home.write(
        format!(".claude/sessions/{pid}.json"),
        json!({"pid": pid, "sessionId": "s1"}).to_string(),
    );
    let refused = home.run(&["resume", "s1"]);
    assert_eq!(refused.code, Some(1));
    refused.assert_says(&format!("already running as process {pid} in /work/shop"));
    assert_eq!(argv(&home, &["s1", "--force"]), "claude --resume s1");
    assert_eq!(argv(&home, &["s1", "--fork"]), "claude --resume s1 --fork-session");
    drop(agent);
    assert_eq!(argv(&home, &["s1"]), "claude --resume s1");

    Codex::new(&home, "s2").user("hello");
    let lock = File::open(home.write(".codex/thread-writer-locks/s2.lock", "")).unwrap();
    assert_eq!(argv(&home, &["s2"]), "codex resume s2");
    lock.lock().unwrap();
    home.run(&["resume", "s2"]).assert_says("already running");
    assert_eq!(argv(&home, &["s2", "--fork"]), "codex fork s2");
}

#[test]
fn hermes_cannot_fork_and_opens_the_newest_continuation() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    hermes.session("s1").say("s1", "user", "hello").session("s2").say("s2", "user", "more");
    hermes.execute("UPDATE sessions SET end_reason = 'compression' WHERE id = 's1'; UPDATE sessions SET parent_session_id = 's1' WHERE id = 's2'");
    home.ok(&["resume", "s1"]).assert_says("opens its newest continuation");
    home.run(&["resume", "s1", "--fork"]).assert_says("Hermes has no command that forks");
    hermes.execute("UPDATE sessions SET end_reason = 'branched' WHERE id = 's1'");
    assert!(!home.ok(&["resume", "s1"]).stderr.contains("continuation"));
}

/// A tmux server on a socket within the home, which ends with the test.
struct TmuxServer<'a>(&'a Home);

impl TmuxServer<'_> {
    fn run(&self, arguments: &[&str]) -> String {
        String::from_utf8(
            self.0.program("tmux").args(arguments).output().expect("run scripts/test").stdout,
        )
        .unwrap()
    }
}

impl Drop for TmuxServer<'_> {
    fn drop(&mut self) {
        self.run(&["kill-server"]);
    }
}

#[test]
#[cfg(unix)]
fn tmux_runs_one_copy_that_outlives_its_terminal() {
    let mut home = Home::new();
    home.install_agent(
        "claude",
        "echo \"$PWD $*\" >> \"$HOME/starts\"; echo agent is up; exec sleep 600",
    );
    home.set("TMUX_TMPDIR", home.root());
    fs::create_dir(home.path(AWKWARD)).unwrap();
    Claude::new(&home, "s1").cwd(home.path(AWKWARD)).user("hello");
    let tmux = TmuxServer(&home);

    Terminal::run(&home, &["resume", "s1", "--tmux", "--", "--name", "a;"]).wait_for("agent is up");
    Terminal::run(&home, &["resume", "s1", "--tmux"]).wait_for("agent is up");
    home.ok(&["resume", "s1", "--tmux"]).assert_says("already runs in the tmux session claude-s1");
    assert_eq!(tmux.run(&["list-sessions", "-F", "#S"]), "claude-s1\n");
    assert_eq!(
        fs::read_to_string(home.path("starts")).unwrap(),
        format!("{} --resume s1 --name a;\n", home.path(AWKWARD).display())
    );
}

#[test]
#[cfg(unix)]
fn the_terminal_setting_is_filled_in() {
    let mut home = Home::new();
    home.install_agent("claude", "exit 0");
    let emulator =
        home.script("emulator", r#"cd "$HOME"; printf '[%s]' "$@" > partial; mv partial opened"#);
    Claude::new(&home, "s1").cwd(home.root()).user("hello");
    home.run(&["resume", "s1", "--terminal"]).assert_says("no `terminal` setting");
    home.write(
        ".config/deja/deja.toml",
        format!("terminal = '{} --title {{name}} --dir={{cwd}} {{command}}'", emulator.display()),
    );
    home.ok(&["resume", "s1", "--terminal"]);
    eventually("the terminal opens", || home.path("opened").exists());
    let opened = fs::read_to_string(home.path("opened"))
        .unwrap()
        .replace(home.root().to_str().unwrap(), "~");
    assert_eq!(opened, "[--title][claude-s1][--dir=~][env][~/bin/claude][--resume][s1]");
}

#[test]
fn titles_and_tags_are_searched_kept_and_never_written_to_the_agent() {
    let home = Home::new();
    let session = Claude::new(&home, "s1").user("hello").title("Agent's title");
    Claude::new(&home, "s2").user("hello");
    let before = home.fingerprint();
    home.ok(&["rename", "s1", "Walrus", "hunt"]);
    assert_eq!(home.ok(&["tag", "s1", "#Penguin,ocelot"]).stdout, "ocelot\npenguin\n");
    assert_eq!(home.ok(&["tag", "s1", "--remove", "ocelot"]).stdout, "penguin\n");
    home.run(&["tag", "s1", "two words"]).assert_says("is not a tag");
    assert_eq!(home.fingerprint(), before);

    session.title("Another");
    home.ok(&["index", "--rebuild"]);
    assert_eq!(home.session("walrus HUNT")["tags"], json!(["penguin"]));
    for query in ["walrus", "penguin", "hello tag:penguin"] {
        assert_eq!(home.search(&[query]), ["s1"], "{query}");
    }
    assert_eq!(home.search(&["ocelot"]), NOTHING);
    assert_eq!(home.json(&["rename", "s1", "--clear"])["session"]["title"], "Another");
    home.ok(&["forget", "s1"]);
    Remains::of(&home).assert_none("penguin");
    Remains::of(&home).assert_none("walrus");
}
