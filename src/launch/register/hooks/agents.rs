//! Where each agent takes hooks, and which of its events deja needs.

use std::path::{Path, PathBuf};

use deja_adapters::Platform;
use serde_json::{Value, json};

use crate::common::shell::Shell;

/// The agent gives up after this long. deja's own deadline is much shorter.
const TIMEOUT_SECONDS: u64 = 5;
/// Stands in a plugin's source for the command that it runs. It is valid code, so that linters can read it.
const PLACEHOLDER: &str = r#"["DEJA_COMMAND"]"#;

/// The last two only start a refresh: for the hand-back, and for the next session's brief.
pub(super) const SETTINGS_EVENTS: [&str; 4] =
    ["SessionStart", "UserPromptSubmit", "PreCompact", "Stop"];

pub(super) struct Setup {
    pub agent: &'static str,
    /// From the folder of the agent's settings.
    pub path: &'static str,
    pub form: Form,
    /// What the user must still do.
    pub next_step: Option<&'static str>,
}

pub(super) enum Form {
    /// Entries in a JSON file that is the user's.
    Settings,
    /// A file or folder that is deja's alone.
    Plugin(Plugin),
}

/// The path and text of each.
type Files = Vec<(PathBuf, String)>;

pub(super) struct Plugin {
    /// The files of a plugin at this path that runs this command. The last holds the command.
    pub files: fn(&Path, &[String]) -> Files,
    /// The arguments of the agent's own commands, if it loads only the plugins that it is told to.
    pub enable: Option<&'static str>,
    pub disable: Option<&'static str>,
}

pub(super) const SETUPS: &[Setup] = &[
    Setup { agent: "claude", path: "settings.json", form: Form::Settings, next_step: None },
    Setup {
        agent: "codex",
        path: "hooks.json",
        form: Form::Settings,
        next_step: Some("start Codex and trust them in `/hooks`; it skips them until then"),
    },
    Setup {
        agent: "gemini",
        path: "extensions/deja-memory",
        form: Form::Plugin(Plugin { files: gemini_extension, enable: None, disable: None }),
        next_step: None,
    },
    Setup {
        agent: "hermes",
        path: "plugins/deja-memory",
        form: Form::Plugin(Plugin {
            files: hermes_plugin,
            enable: Some("plugins enable deja-memory --no-allow-tool-override"),
            disable: Some("plugins disable deja-memory"),
        }),
        next_step: None,
    },
    Setup {
        agent: "opencode",
        path: "plugins/deja-memory.js",
        form: Form::Plugin(Plugin {
            files: |path, argv| vec![(path.to_owned(), filled(include_str!("opencode.js"), argv))],
            enable: None,
            disable: None,
        }),
        next_step: None,
    },
];

/// The command, for the shell in which this agent runs its hooks.
pub(super) fn hook_line(agent: &str, argv: &[String], platform: Platform) -> String {
    if platform != Platform::Windows {
        return Shell::Posix.words(argv);
    }
    // The shell depends on what is installed. With slashes, most paths need no quotes and work in any.
    let mut argv = argv.to_vec();
    if let Some(program) = argv.first_mut() {
        *program = program.replace('\\', "/");
    }
    // Claude Code uses Git Bash where there is one.
    let shell = if agent == "claude" { Shell::Posix } else { Shell::PowerShell };
    shell.words(&argv)
}

/// What goes into the list of each of [`SETTINGS_EVENTS`].
pub(super) fn settings_entry(agent: &str, argv: &[String]) -> String {
    let command = json!(hook_line(agent, argv, Platform::CURRENT));
    format!(
        r#"{{"hooks": [{{"type": "command", "command": {command}, "timeout": {TIMEOUT_SECONDS}}}]}}"#
    )
}

fn gemini_extension(folder: &Path, argv: &[String]) -> Files {
    let hooks = json!([{
        "name": "deja-memory", "type": "command",
        "command": hook_line("gemini", argv, Platform::CURRENT), "timeout": TIMEOUT_SECONDS * 1000,
    }]);
    // The brief comes with the first prompt. `SessionStart` would put it in front of a headless run's
    // prompt, and on resuming Gemini CLI drops a message that starts with a hook's text.
    let events = json!({
        "BeforeAgent": [{"hooks": hooks}],
        "AfterAgent": [{"hooks": hooks}],
        // With `auto` it fires before every request, whether or not anything is compressed.
        "PreCompress": [{"matcher": "manual", "hooks": hooks}],
    });
    let manifest = json!({"name": "deja-memory", "version": env!("CARGO_PKG_VERSION")});
    let file = |name, content: Value| (folder.join(name), format!("{content:#}\n"));
    vec![
        file("gemini-extension.json", manifest),
        file("hooks/hooks.json", json!({"hooks": events})),
    ]
}

fn hermes_plugin(folder: &Path, argv: &[String]) -> Files {
    let manifest = concat!(
        "name: deja-memory\n",
        "description: Adds what earlier sessions learned, from deja\n",
        "version: ",
        env!("CARGO_PKG_VERSION"),
        "\n",
    );
    vec![
        (folder.join("plugin.yaml"), manifest.to_owned()),
        (folder.join("__init__.py"), filled(include_str!("hermes.py"), argv)),
    ]
}

/// A JSON list of strings is one in Python and JavaScript too.
fn filled(source: &str, argv: &[String]) -> String {
    source.replacen(PLACEHOLDER, &json!(argv).to_string(), 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_on_windows_is_written_for_its_agents_shell() {
        let line = |agent, program: &str| {
            hook_line(agent, &[program.to_owned(), "hook-memory".to_owned()], Platform::Windows)
        };
        for agent in ["claude", "codex", "gemini"] {
            assert_eq!(line(agent, r"C:\bin\deja.exe"), "C:/bin/deja.exe hook-memory");
        }
        assert_eq!(line("claude", r"C:\a b\deja.exe"), "'C:/a b/deja.exe' hook-memory");
        assert_eq!(line("gemini", r"C:\a b\deja.exe"), "& 'C:/a b/deja.exe' hook-memory");
    }
}
