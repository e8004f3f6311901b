//! How each agent is told of an MCP server.

use std::path::PathBuf;

use deja_adapters::{Environment, Platform};
use serde_json::{Value, json};

pub struct Client {
    pub(super) id: &'static str,
    pub(super) program: &'static str,
    /// The arguments of its own commands. `{program}` and `{arguments}` stand for the server's.
    pub(super) add: Option<&'static str>,
    pub(super) remove: Option<&'static str>,
    /// It refuses to add a name that it has.
    pub(super) must_remove_first: bool,
    /// What it prints when a server was added, if it exits with 0 either way.
    pub(super) says_when_added: &'static str,
    /// What it must be told in order to go on.
    pub(super) consent: &'static str,
    /// A flag that its older versions refuse, and do not need.
    pub(super) newer_flag: Option<&'static str>,
    pub(super) settings_file: fn(&Environment) -> PathBuf,
    /// The folder of its other settings, unless that is the one that holds this file.
    pub(super) settings_folder: Option<fn(&Environment) -> PathBuf>,
    pub(super) snippet: fn(program: &str, arguments: &[String]) -> String,
}

const USUAL: Client = Client {
    id: "",
    program: "",
    add: None,
    remove: None,
    must_remove_first: false,
    says_when_added: "",
    consent: "",
    newer_flag: None,
    settings_file: |environment| environment.home.clone(),
    settings_folder: None,
    snippet: |program, arguments| {
        pretty(json!({"mcpServers": {"deja": {"command": program, "args": arguments}}}))
    },
};

/// A JSON string or array is one in YAML and TOML too.
pub(super) const CLIENTS: &[Client] = &[
    Client {
        id: "hermes",
        program: "hermes",
        add: Some("mcp add deja --command {program} --args {arguments}"),
        remove: Some("mcp remove deja"),
        says_when_added: "tools enabled",
        // To replacing or removing an entry, and to enabling its tools.
        consent: "y\ny\n",
        settings_file: |environment| {
            let usual = || match environment.platform {
                Platform::Windows => environment.local_app_data().join("hermes"),
                Platform::Linux | Platform::MacOs => environment.home.join(".hermes"),
            };
            environment.path_variable("HERMES_HOME").unwrap_or_else(usual).join("config.yaml")
        },
        snippet: |program, arguments| {
            format!(
                "mcp_servers:\n  deja:\n    command: {}\n    args: {}",
                json!(program),
                json!(arguments)
            )
        },
        ..USUAL
    },
    Client {
        id: "claude",
        program: "claude",
        add: Some("mcp add --scope user deja -- {program} {arguments}"),
        remove: Some("mcp remove --scope user deja"),
        must_remove_first: true,
        settings_file: |it| it.named_folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
        settings_folder: Some(|it| it.named_folder("CLAUDE_CONFIG_DIR", ".claude")),
        ..USUAL
    },
    Client {
        id: "codex",
        program: "codex",
        add: Some("mcp add deja -- {program} {arguments}"),
        remove: Some("mcp remove deja"),
        settings_file: |it| it.named_folder("CODEX_HOME", ".codex").join("config.toml"),
        snippet: |program, arguments| {
            format!("[mcp_servers.deja]\ncommand = {}\nargs = {}", json!(program), json!(arguments))
        },
        ..USUAL
    },
    Client {
        id: "gemini",
        program: "gemini",
        add: Some("mcp add --scope user deja {program} {arguments}"),
        remove: Some("mcp remove --scope user deja"),
        settings_file: |it| it.named_folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json"),
        ..USUAL
    },
    Client {
        id: "opencode",
        program: "opencode",
        newer_flag: Some("--global"),
        add: Some("mcp add --global deja -- {program} {arguments}"),
        settings_file: |environment| {
            let file =
                environment.xdg_folder("XDG_CONFIG_HOME", ".config").join("opencode/opencode.json");
            Some(file.with_extension("jsonc")).filter(|it| it.exists()).unwrap_or(file)
        },
        snippet: |program, arguments| {
            let command = [&[program.to_owned()], arguments].concat();
            pretty(json!({"mcp": {"deja": {"type": "local", "command": command}}}))
        },
        ..USUAL
    },
    Client {
        id: "cursor",
        program: "cursor-agent",
        settings_file: |environment| environment.home.join(".cursor/mcp.json"),
        ..USUAL
    },
];

fn pretty(value: Value) -> String {
    format!("{value:#}")
}
