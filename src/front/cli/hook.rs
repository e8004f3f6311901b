//! `deja hook-memory`, which agents call. The agent waits for it and shows its failures to the user, so
//! it ends by a deadline, and succeeds whatever happens.

use std::io::{self, BufReader, Read, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::statusline::start_refresh;
use crate::config::Config;
use crate::history::{Addition, BackgroundRefresh, Caller, History};

const DEADLINE: Duration = Duration::from_millis(500);
const DEADLINE_VARIABLE: &str = "DEJA_HOOK_DEADLINE_MS";
const LONGEST_INPUT: u64 = 4 << 20;
/// Claude Code submits the end of a background task as a prompt.
const NOTIFICATION: &str = "<task-notification>";

/// Answer an agent's hook, as set up by `deja install --auto`
#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The agent that calls
    agent: String,
    /// Start no refresh in the background
    #[arg(long)]
    no_refresh: bool,
}

/// What Claude Code, Codex and Gemini CLI send. deja's plugins for other agents send the same.
#[derive(Deserialize)]
struct Input {
    hook_event_name: String,
    session_id: String,
    cwd: Option<std::path::PathBuf>,
    prompt: Option<String>,
    /// Why the session starts.
    source: Option<String>,
}

enum Event<'a> {
    Start {
        is_after_compaction: bool,
    },
    Prompt(&'a str),
    /// The agent takes no text at this point, so the hand-back comes with the next prompt.
    Compaction,
    /// Such as the end of a turn. There is something new to archive, and nothing to say.
    Other,
}

impl Input {
    /// Stops at the end of the JSON object, since an agent may leave the pipe open.
    fn read() -> Result<Self> {
        let stdin = BufReader::new(io::stdin().take(LONGEST_INPUT));
        Ok(Self::deserialize(&mut serde_json::Deserializer::from_reader(stdin))?)
    }

    fn event(&self) -> Event<'_> {
        match (&self.hook_event_name[..], self.prompt.as_deref()) {
            ("SessionStart", _) => {
                Event::Start { is_after_compaction: self.source.as_deref() == Some("compact") }
            }
            ("UserPromptSubmit" | "BeforeAgent", Some(text)) if !text.starts_with(NOTIFICATION) => {
                Event::Prompt(text)
            }
            ("PostCompact" | "PreCompress", _) => Event::Compaction,
            _ => Event::Other,
        }
    }
}

pub(super) fn run(arguments: &Arguments) -> Result<()> {
    if let Err(error) = respond(arguments) {
        // A parser's message may quote the prompt, which no log may hold.
        match error.is::<serde_json::Error>() {
            true => log::debug!("the hook gave up: its input is not the JSON of an event"),
            false => log::debug!("the hook gave up: {error:#}"),
        }
    }
    Ok(())
}

fn respond(arguments: &Arguments) -> Result<()> {
    let config = Config::load()?;
    let agent = deja_adapters::agent(&arguments.agent).context("unknown agent")?.id;
    let (refresh, deadline) = (BackgroundRefresh::new(&config), deadline(&config));
    let (input, addition) = within(deadline, move || {
        let input = Input::read()?;
        let addition = answer(config, agent, &input);
        anyhow::Ok((input, addition))
    })??;
    let added = addition.and_then(|it| it.map_or(Ok(()), |addition| add(addition, &input)));
    // A prompt follows the end of a turn, which has started one already.
    let is_due = || anyhow::Ok(!matches!(input.event(), Event::Prompt(_)) || refresh.claim()?);
    if !arguments.no_refresh && is_due()? {
        start_refresh()?;
    }
    added
}

fn answer(mut config: Config, agent: &'static str, input: &Input) -> Result<Option<Addition>> {
    let caller = Caller { agent, id: input.session_id.clone() };
    let event = input.event();
    if matches!(event, Event::Compaction | Event::Start { is_after_compaction: true }) {
        caller.note_compaction(&config)?;
    }
    let prompt = match event {
        Event::Start { .. } => None,
        Event::Prompt(text) => Some(text),
        Event::Compaction | Event::Other => return Ok(None),
    };
    if let Some(folder) = input.cwd.clone().filter(|folder| folder.is_absolute()) {
        config.environment.current_dir = folder;
    }
    History::peek(config)?.map_or(Ok(None), |history| history.addition(&caller, prompt))
}

fn add(addition: Addition, input: &Input) -> Result<()> {
    let output =
        json!({"hookEventName": input.hook_event_name, "additionalContext": addition.text()});
    writeln!(io::stdout(), "{}", json!({"hookSpecificOutput": output}))?;
    addition.record()
}

fn deadline(config: &Config) -> Duration {
    let given = config.environment.variable(DEADLINE_VARIABLE);
    given.and_then(|it| it.to_str()?.trim().parse().ok()).map_or(DEADLINE, Duration::from_millis)
}

/// Work that is late is left behind, and ends with the process.
fn within<T: Send + 'static>(
    deadline: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    receiver.recv_timeout(deadline).context("no answer by the deadline")
}
