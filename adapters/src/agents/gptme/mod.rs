//! gptme keeps a folder for each conversation, with JSON Lines of plain text. Calls are written into
//! the assistant's text, and their results come back as `system` messages.

mod reply;

use std::collections::VecDeque;
use std::path::Path;

use serde::Deserialize;

use self::reply::Piece;
use crate::formats::anthropic::Usage;
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Flag, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::paths::folder_name;
use crate::formats::tools::CallResult;
use crate::formats::{injected, lazy_session, tags};
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Request, Role, TitleRank};

const CONFIG: &str = "config.toml";
/// The tool that the model calls to end a non-interactive run.
const COMPLETE: &str = "complete";
/// How the result of each tool that edits starts, if it worked.
const SUCCESSES: [(&str, &str); 3] =
    [("Saved to", "save"), ("Appended to", "append"), ("Patch successfully", "patch")];

pub(super) static GPTME: Layout = Layout {
    companions: &[CONFIG],
    resume: Some("gptme --name {id}"),
    delete: Removal::Folder,
    ..Layout::new(
        &[StoreLocation {
            variables: &["GPTME_LOGS_HOME"],
            usual: &[
                "<xdg-data>/gptme/logs",
                "<macos>/Library/Application Support/gptme/logs",
                "<localappdata>/gptme/gptme/logs",
            ],
            files: &["*/conversation.jsonl"],
        }],
        read,
    )
};

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut chat = Chat::new(&folder_name(source, 1));
    let config = json::read_companion(&source.with_file_name(CONFIG))?;
    let settings = toml::from_str::<Config>(&config).unwrap_or_default().chat;
    let cwd = settings.workspace.map(|folder| reading.environment.resolve(Path::new(&folder)));
    let details = chat.details(reading);
    details.offer_title(TitleRank::Generated, &settings.name);
    details.cwd = cwd.map(|folder| folder.to_string_lossy().into_owned());
    details.model = settings.model;
    jsonl::read(
        source,
        &mut Conversation { chat, calls: Calls::default(), has_cwd: false },
        reading,
    )
}

#[derive(Default, Deserialize)]
struct Config {
    chat: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    name: String,
    workspace: Option<String>,
    model: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Line<'a> {
    role: Text<'a>,
    content: Text<'a>,
    timestamp: Field<'a>,
    hide: Flag,
    pinned: Flag,
    metadata: Field<'a, Metadata<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Metadata<'a> {
    model: Text<'a>,
    usage: Field<'a, Usage>,
    cost: Field<'a>,
}

struct Conversation {
    chat: Chat,
    calls: Calls,
    /// Whether the system prompt has given the working folder. It is preferred to the settings,
    /// which abbreviate the path with `~`.
    has_cwd: bool,
}

impl Format for Conversation {
    type Record<'a> = Line<'a>;
    type State = ();

    fn take(&mut self, line: Line, reading: &mut Reading) -> serde_json::Result<()> {
        let mut turn = self.chat.at(line.timestamp.time(reading.environment), reading);
        match &*line.role {
            "system" if !self.calls.has_replied => {
                if let Some(cwd) = working_directory(&line.content).filter(|_| !self.has_cwd) {
                    turn.details().cwd = Some(cwd.to_owned());
                    self.has_cwd = true;
                }
                if !line.pinned.0 {
                    turn.system(&line.content);
                }
            }
            // The system prompt, written again when the conversation was resumed.
            "system" if line.pinned.0 && line.hide.0 => {}
            _ if line.hide.0 => turn.say(Role::Context, &line.content),
            "user" => turn.say_within(
                Role::User,
                &line.content,
                tags::without_outer(&line.content, &["system"]),
            ),
            "assistant" => {
                if let Some(metadata) = line.metadata.object() {
                    lazy_session::update(&mut turn.details().model, &metadata.model);
                    let usage = metadata.usage.object().map(Usage::usage).unwrap_or_default();
                    turn.add_request(Request {
                        usage,
                        cost: metadata.cost.number(),
                        ..Request::default()
                    });
                }
                self.calls.write_reply(&line.content, &mut turn);
            }
            "system" if !line.pinned.0 => self.calls.write_result(&line.content, &mut turn),
            "system" => turn.system(&line.content),
            role => turn.unknown(role, &line.content.given().into()),
        }
        Ok(())
    }
}

fn working_directory(prompt: &str) -> Option<&str> {
    prompt.lines().find_map(|line| line.strip_prefix("**Working Directory:**")).map(str::trim)
}

/// Pairs calls with results by their order, since most have no id.
#[derive(Default)]
struct Calls {
    has_replied: bool,
    count: u64,
    /// The last reply's calls that have no result yet, with their tools.
    running: VecDeque<(u64, String)>,
    has_calls: bool,
}

impl Calls {
    fn write_reply(&mut self, reply: &str, turn: &mut TurnWriter) {
        *self = Self { has_replied: true, count: self.count, ..Self::default() };
        for piece in reply::pieces(reply) {
            match piece {
                Piece::Text(text) => turn.say(Role::Assistant, text.trim()),
                Piece::Thought(text) => turn.say(Role::Reasoning, text.trim()),
                Piece::Call(COMPLETE, _) => {}
                Piece::Call(tool, arguments) => {
                    self.count += 1;
                    self.running.push_back((self.count, tool.to_owned()));
                    self.has_calls = true;
                    turn.call(&self.count.to_string(), tool, &arguments);
                }
            }
        }
    }

    fn write_result(&mut self, result: &str, turn: &mut TurnWriter) {
        let starts = |headers: &[&str]| headers.iter().any(|header| result.starts_with(header));
        let has_exited = starts(&["Ran command", "Ran allowlisted command"]);
        if has_exited || starts(&["Command "]) {
            let call = self.answer(|tool| tool == "shell");
            let output =
                result.split_once("\n\n").filter(|_| has_exited).map_or(result, |it| it.1).trim();
            let stated = output.lines().last().and_then(|line| line.strip_prefix("Return code: "));
            let exit_code = stated.unwrap_or("0").parse().ok().filter(|_| has_exited);
            turn.result(&call, CallResult::text(output).exit_code(exit_code));
        } else if self.has_calls && !starts(&["Task complete"]) {
            let output = tags::without_outer(result, &["system", "system_warning"]);
            let failed = starts(&["Error", "Patch failed", "Declined", "Operation aborted"]);
            if !output.trim().is_empty() {
                let done = SUCCESSES.iter().find(|(opening, _)| result.starts_with(opening));
                let result = CallResult::text(output)
                    .failed(failed.then_some(true))
                    .completed(done.is_some());
                let fits = |tool: &str| done.map_or(failed || tool != "shell", |it| it.1 == tool);
                turn.result(&self.answer(fits), result);
            }
            injected::around(result, output)
                .into_iter()
                .flatten()
                .for_each(|context| turn.push(context));
        } else {
            turn.say(Role::Context, result);
        }
    }

    /// The id of the first waiting call that `fits`. If there is none, an id that no call has.
    fn answer(&mut self, fits: impl Fn(&str) -> bool) -> String {
        let position = self.running.iter().position(|(_, tool)| fits(tool));
        position.and_then(|at| self.running.remove(at)).map_or(0, |(call, _)| call).to_string()
    }
}
