//! `install` and `uninstall`, against scripts that behave as the agents' own commands do.

use std::fs;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Home, sh_or_cmd};

const DEJA: &str = env!("CARGO_BIN_EXE_deja");

/// Keeps a file for each server. Like the real one, it refuses to add a name twice, or to remove
/// one that it lacks.
const CLAUDE: &str = r#"
verb=$2 entry=servers/$5; shift 5
if [ "$verb" = add ]; then
    [ -e "$entry" ] && echo "already exists" >&2 && exit 1
    shift; echo "$@" > "$entry"
else
    [ -e "$entry" ] || { echo 'No MCP server named "deja" in user scope' >&2; exit 1; }
    /bin/rm "$entry"
fi"#;

/// Only these are on `PATH`, so that no real agent of this machine is run.
fn home_with(agents: &[(&str, &str)]) -> Home {
    let mut home = Home::new();
    agents.iter().for_each(|(name, script)| home.install_agent(name, script));
    home.set("PATH", home.path("bin"));
    home
}

#[test]
#[cfg(unix)]
fn installing_again_leaves_one_entry_with_the_present_path_and_uninstall_takes_only_that() {
    let home = home_with(&[("claude", CLAUDE)]);
    home.write("servers/other", "kept");
    let entry = || fs::read_to_string(home.path("servers/deja")).ok();
    for _ in 0..2 {
        home.ok(&["install", "claude-code"]).assert_says("Claude Code: registered");
        assert_eq!(
            entry().unwrap(),
            format!("{} mcp\n", fs::canonicalize(DEJA).unwrap().display())
        );
    }
    std::os::unix::fs::symlink(DEJA, home.path("bin/deja")).unwrap();
    home.ok(&["install", "--all"]);
    assert_eq!(entry().unwrap(), format!("{} mcp\n", home.path("bin/deja").display()));
    for _ in 0..2 {
        home.ok(&["uninstall", "claude"]);
        assert_eq!(entry(), None);
    }
    assert!(home.path("servers/other").exists());
}

#[test]
#[cfg(unix)]
fn a_dry_run_shows_each_agents_commands_and_changes_nothing() {
    let home = home_with(
        &["hermes", "claude", "codex", "gemini", "opencode"].map(|name| (name, ": > ran")),
    );
    std::os::unix::fs::symlink(DEJA, home.path("bin/deja")).unwrap();
    home.write(".cursor/mcp.json", "{}");
    assert_snapshot!(home.ok(&["install", "--all", "--dry-run"]), @r#"
    hermes mcp add deja --command ~/bin/deja --args mcp
    claude mcp remove --scope user deja
    claude mcp add --scope user deja -- ~/bin/deja mcp
    codex mcp add deja -- ~/bin/deja mcp
    gemini mcp add --scope user deja ~/bin/deja mcp
    opencode mcp add --global deja -- ~/bin/deja mcp
    Cursor: merge this into ~/.cursor/mcp.json

    {
      "mcpServers": {
        "deja": {
          "args": [
            "mcp"
          ],
          "command": "~/bin/deja"
        }
      }
    }
    "#);
    assert_snapshot!(home.ok(&["uninstall", "--all", "--dry-run"]), @r"
    hermes mcp remove deja
    claude mcp remove --scope user deja
    codex mcp remove deja
    gemini mcp remove --scope user deja
    OpenCode: remove the MCP server `deja` from ~/.config/opencode/opencode.json
    Cursor: remove the MCP server `deja` from ~/.cursor/mcp.json
    ");
    assert!(!home.path("ran").exists());
}

#[test]
fn without_the_agents_command_deja_prints_the_snippet_and_edits_nothing() {
    let mut home = home_with(&[]);
    home.write(".cursor/mcp.json", "{}");
    fs::create_dir(home.path("codex")).unwrap();
    home.set("CODEX_HOME", home.path("codex"));
    home.set("DEJA_DATA_DIR", "data");
    home.set("DEJA_HERMES_PG_DSN", "host=db password=walrus");
    let plans = home.json(&["install", "codex", "cursor"])["agents"].take();
    assert_eq!(
        (&plans[0]["state"], &plans[0]["file"]),
        (&json!("manual"), &json!("~/codex/config.toml"))
    );
    let snippet: toml::Table = toml::from_str(plans[0]["snippet"].as_str().unwrap()).unwrap();
    let server = &json!(snippet)["mcp_servers"]["deja"];
    let binary = deja_platform::fs::canonicalize(DEJA.as_ref()).unwrap();
    if cfg!(windows) {
        // `windows.rs` runs such a command.
        assert_eq!(server["command"], json!(binary));
    } else {
        let arguments = json!(["CODEX_HOME=~/codex", "DEJA_DATA_DIR=~/data", binary, "mcp"]);
        assert_eq!(*server, json!({"command": "env", "args": arguments}));
    }
    assert_eq!(fs::read(home.path(".cursor/mcp.json")).unwrap(), b"{}");
    assert!(!home.path("codex/config.toml").exists());
    home.run(&["install", "zed"]).assert_says("does not know how to register with `zed`");
}

#[test]
fn an_agent_that_fails_is_reported_and_costs_only_itself() {
    let mut home = home_with(&[
        ("hermes", "echo Failed to connect"),
        ("codex", "echo no >&2\nexit 3"),
        ("gemini", "echo yes > added"),
    ]);
    let run = home.run(&["install", "--all"]);
    for words in
        ["failed: Failed to connect", "merge this into ~/.codex/config.toml", "2 agents\n[exit 1]"]
    {
        run.assert_says(words);
    }
    assert!(home.path("added").exists());

    home.install_agent(
        "hermes",
        sh_or_cmd(r#"read -r replace; read -r enable; [ "$replace$enable" = yy ] && echo 7/7 tools enabled"#, "set /p replace=\nif defined replace echo 7/7 tools enabled"),
    );
    home.ok(&["install", "hermes"]).assert_says("registered");
}

#[test]
fn an_older_opencode_is_asked_again_without_the_flag_that_it_refuses() {
    let home = home_with(&[(
        "opencode",
        sh_or_cmd(r#"[ "$3" = deja ]"#, r#"if not "%~3"=="deja" exit 1"#),
    )]);
    let plan = home.json(&["install", "opencode"])["agents"][0].take();
    assert_eq!((&plan["state"], &plan["commands"][0][3]), (&json!("done"), &json!("deja")));
}
