use std::fs;

use insta::assert_snapshot;

use crate::support::{Claude, Codex, Hermes, Home};

/// A home on whose `PATH` no agent is installed, whatever the machine has.
fn home() -> Home {
    let mut home = Home::new();
    home.set("PATH", home.path("bin"));
    home
}

fn command(home: &Home, id: &str) -> String {
    home.ok(&["resume", id]).stdout
}

#[test]
fn each_agent_is_resumed_in_the_sessions_folder() {
    let home = home();
    Claude::new(&home, "s1").user("hello");
    Codex::new(&home, "s2").user("hello");
    Hermes::new(&home).session("s3").say("s3", "user", "hello");

    assert_snapshot!(["s1", "s2", "s3"].map(|id| command(&home, id)).concat(), @"
    cd /work/shop && claude --resume s1
    cd /work/shop && codex resume s2
    cd /work/shop && hermes --resume s3
    ");
}

#[test]
fn a_missing_folder_or_program_is_only_a_warning() {
    let home = home();
    Claude::new(&home, "s1").cwd(home.path("gone")).user("hello");
    assert_snapshot!(home.ok(&["resume", "s1"]), @r"
    cd ~/gone && claude --resume s1
    warning: its folder, ~/gone, is gone; say where to start the agent with --cwd FOLDER
    warning: `claude` is not on your PATH
    ");
}

#[test]
#[cfg(unix)]
fn a_shell_reads_back_any_folder_and_id() {
    let home = Home::new();
    let names = ["two words", "it's \"so\"", "$HOME `id` *", "a\nb", "ends in\n", "é\u{202e}%s\\"];
    for (number, name) in names.into_iter().enumerate() {
        let (id, folder) = (format!("it's ${number}"), home.path(name));
        fs::create_dir(&folder).unwrap();
        Claude::new(&home, &id).cwd(&folder).user("hello");

        let resumption = home.json(&["resume", &id]);
        let command = resumption["command"].as_str().unwrap();
        let command = command.replace('~', home.root().to_str().unwrap());
        let script = format!("claude() {{ printf '%s|' \"$PWD\" \"$@\"; }}; {command}");
        let shell = home.finished(home.program("sh").args(["-c", &script]).output().unwrap());
        assert_eq!(shell.to_string(), format!("~/{name}|--resume|{id}|"));
    }
}

#[test]
fn an_id_that_would_pass_for_a_flag_is_refused() {
    let home = home();
    Claude::new(&home, "--help").user("hello");
    assert_snapshot!(home.run(&["resume", "claude:--help"]), @r"
    error: Claude Code has no command that reopens this session
    hint: read deja's copy with `deja show claude:--help`
    hint: or continue from a digest of it with `deja handoff claude:--help --to claude --exec`
    [exit 1]
    ");
}

#[test]
fn the_sessions_profile_is_selected_while_another_is_active() {
    let home = home();
    Hermes::new(&home).session("s1").say("s1", "user", "hello");
    Hermes::profile(&home, "work").session("s2").say("s2", "user", "hello");
    Hermes::profile(&home, "play");
    home.write(".hermes/active_profile", "play\n");

    assert_snapshot!(command(&home, "s1") + &command(&home, "s2"), @"
    cd /work/shop && hermes -p default --resume s1
    cd /work/shop && hermes -p work --resume s2
    ");
}

#[test]
fn the_sessions_home_is_selected_while_another_is_active() {
    let mut home = home();
    Claude::new(&home, "s1").user("hello");
    Claude::in_folder(&home, "second/projects/-work-shop", "s2").user("hello");
    home.ok(&["index"]);
    home.set("CLAUDE_CONFIG_DIR", home.path("second"));

    assert_snapshot!(command(&home, "s1") + &command(&home, "s2"), @"
    cd /work/shop && CLAUDE_CONFIG_DIR=~/.claude claude --resume s1
    cd /work/shop && CLAUDE_CONFIG_DIR=~/second claude --resume s2
    ");
}

#[test]
fn a_subagent_gives_way_to_its_parent() {
    let home = home();
    Claude::new(&home, "parent").user("delegate").subagent("helper").user("hello");
    let helper = &home.list(&["--kind", "subagent"])[0];
    assert_eq!(command(&home, helper), command(&home, "parent"));
}

#[test]
fn a_deleted_session_is_refused_but_can_be_read() {
    let home = home();
    let hermes = Hermes::new(&home);
    hermes.session("s1").say("s1", "user", "hello");
    home.ok(&["resume", "s1"]);
    hermes.delete("s1");

    assert_snapshot!(home.run(&["resume", "s1"]), @"
    error: session s1 was deleted in Hermes, so it cannot be resumed
    hint: read deja's copy with `deja show s1`
    hint: or continue from a digest of it with `deja handoff s1 --to claude --exec`
    [exit 1]
    ");
    assert_eq!(home.transcript("s1"), ["user: hello"]);
}

#[test]
fn the_store_is_asked_even_when_this_run_does_not_index_it() {
    let mut home = home();
    let hermes = Hermes::in_folder(&home, "elsewhere");
    hermes.session("s1").say("s1", "user", "hello");
    home.set("HERMES_HOME", home.path("elsewhere"));
    home.ok(&["index"]);
    home.unset("HERMES_HOME");
    assert_snapshot!(command(&home, "s1"), @"cd /work/shop && HERMES_HOME=~/elsewhere hermes --resume s1");

    hermes.delete("s1");
    assert_eq!(home.session("s1")["deleted"], false);
    assert_snapshot!(home.run(&["resume", "s1"]), @"
    error: session s1 was deleted in Hermes, so it cannot be resumed
    hint: read deja's copy with `deja show s1`
    hint: or continue from a digest of it with `deja handoff s1 --to claude --exec`
    [exit 1]
    ");
}

#[test]
fn a_session_that_is_only_in_a_backup_is_refused() {
    let mut home = home();
    Hermes::in_folder(&home, "backup").session("s1").say("s1", "user", "hello");
    home.set("DEJA_HERMES_DB", home.path("backup/state.db"));
    assert_snapshot!(home.run(&["resume", "s1"]), @"
    error: session s1 is only in a backup, ~/backup/state.db, where Hermes does not look
    hint: read deja's copy with `deja show s1`
    hint: or continue from a digest of it with `deja handoff s1 --to claude --exec`
    [exit 1]
    ");
}
