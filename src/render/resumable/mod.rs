//! Writes a session in an agent's own format, for that agent to resume.

mod claude;
mod codex;

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use deja_adapters::{Environment, Launch, Role};
use serde_json::{Value, json};

use crate::common::shell::Shell;
use crate::history::Revival;
use crate::model::Message;
use crate::render::json;

/// The longest name that the providers take for a tool.
const LONGEST_TOOL_NAME: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Target {
    /// A transcript that Claude Code can resume
    Claude,
    /// A transcript that Codex can resume
    Codex,
}

impl Target {
    pub fn write(
        self,
        revival: &Revival,
        environment: &Environment,
        out: &mut dyn Write,
    ) -> Result<()> {
        let records = match self {
            Self::Claude => claude::records(revival)?,
            Self::Codex => codex::records(revival, environment),
        };
        for record in records {
            json::write(&mut *out, &record)?;
            writeln!(out)?;
        }
        Ok(out.flush()?)
    }

    /// The shell commands that put the file where the agent looks, and open it.
    pub fn way_in(self, revival: &Revival, file: &Path, environment: &Environment) -> [String; 3] {
        let (place, resume) = match self {
            Self::Claude => (claude::place(revival, environment), "claude --resume"),
            Self::Codex => (codex::place(revival, environment), "codex resume"),
        };
        let shell = Shell::of(environment.platform);
        let argv = resume.split(' ').map(str::to_owned).chain([revival.id.to_string()]).collect();
        [
            shell.create_folder(place.parent().unwrap_or(&place)),
            shell.copy_file(file, &place),
            shell.command_line(&Launch { argv, env: Vec::new() }, Some(&revival.folder)),
        ]
    }
}

/// The name and input of a call. deja keeps what an edit or another call said, but not its exact
/// arguments. Such a call gets a name of its own, or the model would learn a wrong way to call the real tool.
fn tool_use(call: &Message, shell: (&str, &str)) -> (String, Value) {
    match call.role {
        Role::Command => (shell.0.to_owned(), json!({shell.1: call.text})),
        Role::Edit => ("past_edit".to_owned(), json!({"path": call.path, "change": call.text})),
        _ => {
            let (name, arguments) = call.text.split_once('\n').unwrap_or((&call.text, ""));
            let name = format!("past_{name}").replace(|it: char| !it.is_ascii_alphanumeric(), "_");
            (name[..name.len().min(LONGEST_TOOL_NAME)].to_owned(), json!({"arguments": arguments}))
        }
    }
}

fn result_text<'a>(call: &Message, output: &'a str) -> &'a str {
    match output {
        "" if call.has_failed() => "(failed)",
        "" => "(no output was recorded)",
        output => output,
    }
}

fn timestamp(time: jiff::Timestamp) -> String {
    format!("{time:.3}")
}
