//! `install --auto` and `uninstall`. `scripts/try-agents` tries the result on the real agents.

use std::fs;

use serde_json::{Value, json};

use crate::support::Home;

const AGENTS: [&str; 5] = ["hermes", "claude", "codex", "gemini", "opencode"];
const SETTINGS: &str = ".claude/settings.json";
const OWN_SETTINGS: &str =
    "\u{feff}{\r\n\t\"model\" :\"opus\",\r\n\t\"hooks\": {\"Stop\": [{\"hooks\": []}]}\r\n}";

/// Only these are on `PATH`, so that no real agent of this machine is run.
fn home_with_agents() -> Home {
    let mut home = Home::new();
    AGENTS.iter().for_each(|name| home.install_agent(name, "echo 7/7 tools enabled"));
    home.set("PATH", home.path("bin"));
    // Hermes's usual folder is elsewhere on Windows.
    home.set("HERMES_HOME", home.path(".hermes"));
    // On Windows a hook is given this folder, but only once it exists.
    fs::create_dir_all(home.path(".local/share")).unwrap();
    home
}

fn with_hooks(home: &Home) -> Vec<Value> {
    let hooks = home.json(&["doctor"])["hooks"].take();
    hooks.as_array().unwrap().iter().map(|it| it["harness"].clone()).collect()
}

#[test]
fn hooks_are_off_until_they_are_asked_for_and_go_with_uninstall() {
    let home = home_with_agents();
    home.ok(&["install", "--all"]).assert_says("--allowedTools mcp__deja__recall");
    home.ok(&["install", "--auto"]).assert_says("for hooks, add `--all`");
    home.ok(&["install", "--all", "--auto", "--dry-run"]).assert_says("+ hooks.SessionStart");
    assert_eq!(with_hooks(&home), Vec::<Value>::new());

    home.ok(&["install", "--all", "--auto"]).assert_says("goes to the agent's model provider");
    assert_eq!(with_hooks(&home), AGENTS.map(|name| json!(name)));
    let own_file = home.write(".gemini/extensions/deja-memory/GEMINI.md", "mine");
    home.write(".hermes/plugins/deja-memory/__pycache__/__init__.pyc", "");
    home.ok(&["uninstall", "--all"]);
    assert_eq!(fs::read_dir(own_file.parent().unwrap()).unwrap().count(), 1);
    assert!(own_file.exists() && !home.path(".hermes/plugins/deja-memory").exists());
    assert_eq!(with_hooks(&home), Vec::<Value>::new());
    assert!(!home.path(SETTINGS).exists());
}

#[test]
fn uninstall_gives_back_every_byte_and_keeps_what_the_user_changed_since() {
    let home = home_with_agents();
    let file = home.write(SETTINGS, OWN_SETTINGS);
    let text = || fs::read_to_string(&file).unwrap();
    home.ok(&["install", "claude", "--auto"]);
    let installed = text();
    home.ok(&["install", "claude", "--auto"]);
    assert_eq!(text(), installed);

    home.write(SETTINGS, installed.replace("opus", "sonnet"));
    home.ok(&["uninstall", "claude"]);
    assert_eq!(text(), OWN_SETTINGS.replace("opus", "sonnet"));
}

#[test]
#[cfg(unix)]
fn a_broken_link_to_the_settings_stays_a_link() {
    let home = home_with_agents();
    fs::create_dir(home.path(".claude")).unwrap();
    std::os::unix::fs::symlink("../dotfiles/settings.json", home.path(SETTINGS)).unwrap();
    home.run(&["install", "claude", "--auto"]).assert_says("is a link to a missing file");
    assert!(home.path(SETTINGS).is_symlink());
}

#[test]
fn settings_that_deja_cannot_read_are_left_alone_and_cost_only_their_agent() {
    let home = home_with_agents();
    let file = home.write(SETTINGS, "{\"model\": ");
    let run = home.run(&["install", "claude", "codex", "--auto"]);
    run.assert_says("has left it as it is");
    assert_eq!(run.code, Some(1));
    assert_eq!(fs::read_to_string(file).unwrap(), "{\"model\": ");
    assert_eq!(with_hooks(&home), [json!("codex")]);
}
