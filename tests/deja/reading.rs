//! Finding the stores and taking them in, whichever the agent.

use std::fs;

use serde_json::json;

#[cfg(unix)]
use crate::support::Restriction;
use crate::support::{Claude, Codex, Hermes, Home, NOTHING, sorted};

/// Gives each agent a session about a walrus, named after the agent.
fn one_session_each(home: &Home) -> (Claude, Codex, Hermes) {
    let claude = Claude::new(home, "claude-1").user("feed the walrus");
    let codex = Codex::new(home, "codex-1").user("weigh the walrus");
    let hermes = Hermes::new(home);
    hermes.session("hermes-1").say("hermes-1", "user", "wash the walrus");
    (claude, codex, hermes)
}

fn files_read_and_messages_added(home: &Home) -> [u64; 2] {
    let report = home.json(&["index"]);
    ["files_read", "messages_added"].map(|name| report[name].as_u64().unwrap())
}

#[test]
fn the_first_search_needs_no_set_up() {
    let home = Home::new();
    let _running = one_session_each(&home);

    let run = home.ok(&["walrus"]);

    for id in ["claude-1", "codex-1", "hermes-1"] {
        run.assert_says(id);
    }
}

#[test]
fn only_what_changed_is_read_again() {
    let home = Home::new();
    let (claude, codex, hermes) = one_session_each(&home);
    assert_eq!(files_read_and_messages_added(&home), [3, 3]);
    assert_eq!(files_read_and_messages_added(&home), [0, 0]);

    claude.assistant("fed");
    assert_eq!(files_read_and_messages_added(&home), [1, 1]);
    codex.assistant("weighed");
    assert_eq!(files_read_and_messages_added(&home), [1, 1]);
    hermes.say("hermes-1", "assistant", "washed");
    assert_eq!(files_read_and_messages_added(&home), [1, 1]);
    assert_eq!(files_read_and_messages_added(&home), [0, 0]);
}

#[test]
fn no_command_changes_an_agents_files() {
    let home = Home::new();
    let _running = one_session_each(&home);
    Hermes::profile(&home, "closed").session("closed-1").say("closed-1", "user", "a walrus");
    let before = home.fingerprint();

    assert_eq!(home.search(&["walrus"]).len(), 4);
    for command in [&["list"][..], &["last"], &["sources"], &["index"], &["index", "--rebuild"]] {
        home.ok(command);
    }
    for id in ["claude-1", "codex-1", "hermes-1", "closed-1"] {
        home.ok(&["show", id]);
        home.ok(&["resume", id]);
        assert_eq!(home.run(&["delete", id]).code, Some(1));
        home.ok(&["forget", id, "--yes"]);
        home.ok(&["forget", "--unforget", id]);
    }

    assert_eq!(home.fingerprint(), before);
}

#[test]
fn commands_their_output_and_edits_are_searched() {
    let home = Home::new();
    let (claude, codex, hermes) = one_session_each(&home);
    claude.command("ls igloo", "no such glacier", 2).edit("/work/shop/a.py", "tundra = 1");
    codex.command("ls igloo", "no such glacier", 2).edit("/work/shop/a.py", "tundra = 1");
    hermes.command("hermes-1", "ls igloo", "no such glacier", 2);

    let everyone = ["claude-1", "codex-1", "hermes-1"];
    assert_eq!(sorted(home.search(&["igloo", "--role", "command"])), everyone);
    assert_eq!(sorted(home.search(&["glacier", "--role", "tool"])), everyone);
    assert_eq!(sorted(home.search(&["tundra", "--role", "edit"])), ["claude-1", "codex-1"]);
    assert_eq!(home.search(&["glacier", "--role", "user"]), NOTHING);
    for id in everyone {
        assert_eq!(home.session(id)["messages"][1]["exit_code"], 2, "{id}");
    }
}

#[test]
fn a_repeated_prompt_is_kept_each_time() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    hermes.session("hermes-1");
    for count in 1..=3 {
        let undated =
            json!({"type": "user", "timestamp": null, "message": {"content": "continue"}});
        Claude::new(&home, "claude-1").record(undated);
        Codex::new(&home, "codex-1").at("2026-03-02T09:00:00Z").user("continue");
        hermes.at("2026-03-02T09:00:00Z").say("hermes-1", "user", "continue");

        for id in ["claude-1", "codex-1", "hermes-1"] {
            assert_eq!(home.transcript(id), vec!["user: continue"; count], "{id}");
        }
    }

    home.ok(&["index", "--rebuild"]);
    for id in ["claude-1", "codex-1", "hermes-1"] {
        assert_eq!(home.transcript(id), ["user: continue"; 3], "{id}");
    }
}

#[test]
fn two_agents_may_use_the_same_id() {
    let home = Home::new();
    Claude::new(&home, "twin").user("asked of Claude");
    Codex::new(&home, "twin").user("asked of Codex");

    assert_eq!(home.transcript("claude:twin"), ["user: asked of Claude"]);
    assert_eq!(home.transcript("codex:twin"), ["user: asked of Codex"]);
    let ambiguous = home.run(&["show", "twin"]);
    assert_eq!(ambiguous.code, Some(1));
    ambiguous.assert_says("claude:twin");
    ambiguous.assert_says("codex:twin");
}

#[test]
#[cfg(unix)]
fn a_denied_folder_is_reported_and_costs_only_itself() {
    let home = Home::unprivileged();
    let _running = one_session_each(&home);
    Claude::in_folder(&home, ".claude/projects/-private", "private-1").user("hide the walrus");
    let denial = Restriction::denied(home.path(".claude/projects/-private"));

    home.ok(&["walrus"]).assert_says("cannot read ~/.claude/projects/-private: Permission denied");
    assert_eq!(sorted(home.search(&["walrus"])), ["claude-1", "codex-1", "hermes-1"]);

    drop(denial);
    assert_eq!(home.search(&["hide"]), ["private-1"]);
    assert_eq!(home.ok(&["index"]).stderr, "");
}

/// Each variable that moves a store, with the folder that it stands for and the session in there.
const STORE_VARIABLES: [(&str, &str, &str); 4] = [
    ("CLAUDE_CONFIG_DIR", ".claude", "claude-1"),
    ("CODEX_HOME", ".codex", "codex-1"),
    ("HERMES_HOME", ".hermes", "hermes-1"),
    ("DEJA_HERMES_HOME", ".hermes", "hermes-1"),
];

#[test]
fn an_empty_store_variable_counts_as_unset() {
    let mut home = Home::new();
    one_session_each(&home);
    for (variable, ..) in STORE_VARIABLES {
        home.set(variable, "");
    }
    home.set("DEJA_HERMES_DB", "");
    home.set("DEJA_HERMES_PROFILES_ROOT", "");

    assert_eq!(sorted(home.list(&[])), ["claude-1", "codex-1", "hermes-1"]);
}

#[test]
fn a_relative_store_variable_starts_at_the_current_folder() {
    for (variable, usual, id) in STORE_VARIABLES {
        let mut home = Home::new();
        one_session_each(&home);
        home.rename(usual, "disk/agent");
        home.set(variable, "disk/agent");

        let session = home.session(id);
        assert!(session["path"].as_str().unwrap().starts_with("~/disk/agent/"), "{session}");
    }
}

#[test]
fn a_missing_store_is_reported_rather_than_replaced_by_the_usual_one() {
    for (variable, _, id) in STORE_VARIABLES {
        let mut home = Home::new();
        one_session_each(&home);
        home.set(variable, home.path("unmounted"));

        let warning = format!("{variable} names ~/unmounted, which does not exist");
        home.ok(&["walrus"]).assert_says(&warning);
        let found = home.search(&["walrus"]);
        assert!(found.len() == 2 && !found.contains(&id.to_owned()), "{variable}: {found:?}");
    }
}

#[test]
fn a_damaged_line_costs_only_itself() {
    let home = Home::new();
    let (claude, codex, _running) = one_session_each(&home);
    for path in [claude.path(), codex.path()] {
        let sound = fs::read_to_string(&path).unwrap();
        fs::write(path, sound + "{\"type\": \"user\", \"mess\n").unwrap();
    }
    claude.assistant("herring");
    codex.assistant("herring");

    home.ok(&["index"]).assert_says("skipped 1 damaged record in ~/.claude/");
    home.ok(&["sources"]).assert_says("skipped 1 damaged record in ~/.codex/");
    assert_eq!(sorted(home.search(&["herring"])), ["claude-1", "codex-1"]);
}
