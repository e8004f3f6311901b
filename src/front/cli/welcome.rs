//! What deja says once, after its first run: what it found, and what to try next.

use std::fs;
use std::io::{IsTerminal, Write, stderr};

use anyhow::Result;

use crate::archive::Filter;
use crate::common::wording::{counted, grouped};
use crate::config::Config;
use crate::front::watch;
use crate::history::History;
use crate::history::stats::shares;
use crate::render::html::Source;
use crate::render::terminal;
use crate::render::terminal::style::{STRONG, WARNING, paint};
use crate::render::text::clean;

const AGENTS_NAMED: usize = 4;
const NEXT_STEPS: [(&str, &str); 4] = [
    ("deja", "search as you type, and resume a session"),
    ("deja serve", "browse the history in your browser"),
    ("deja stats cost", "see what the tokens cost"),
    ("deja -h", "list the commands"),
];

/// Call it on opening the history. The first run may be a script's or an agent's, so the welcome is kept for
/// the first one that a person sees.
pub(super) fn prepare(history: &History) {
    if history.is_new() {
        // Without the file there is only no welcome.
        let _ = fs::write(history.config().welcome_file(), "");
    }
}

/// Call it once a command has succeeded. A failure here must not turn that into an error.
pub(super) fn offer(config: &Config) {
    if is_due(config)
        && let Ok(Some(history)) = History::peek(config.clone())
        && let Ok(Some(text)) = text(&history)
        && fs::remove_file(config.welcome_file()).is_ok()
    {
        let _ = anstream::stderr().write_all(text.as_bytes());
    }
}

/// How much of the screen an answer must leave for the welcome below it.
pub(super) fn rows(history: &History) -> usize {
    let text = is_due(history.config()).then(|| text(history).ok().flatten()).flatten();
    text.map_or(0, |text| terminal::rows_filled(&text))
}

fn is_due(config: &Config) -> bool {
    stderr().is_terminal() && config.welcome_file().exists()
}

/// `None` while there is no session to speak of.
fn text(history: &History) -> Result<Option<String>> {
    let summaries = history.summaries(&Filter::default())?;
    if summaries.is_empty() {
        return Ok(None);
    }
    let agents = shares(&summaries, |it| Some(&it.agent));
    let named = agents.iter().take(AGENTS_NAMED);
    let mut found = Vec::from_iter(
        named.map(|it| format!("{} from {}", grouped(it.usage.sessions), Source::agent(&it.name))),
    );
    if agents.len() > AGENTS_NAMED {
        found
            .push(format!("and more from {}", counted(agents.len() - AGENTS_NAMED, "other agent")));
    }
    let mut text = format!(
        "\ndeja found {}: {}.\nIt keeps a copy with secrets masked, in {}\n\nTry next:\n",
        counted(summaries.len(), "session"),
        clean(&found.join(", ")),
        clean(&history.config().archive_file().to_string_lossy()),
    );
    text.extend(
        NEXT_STEPS
            .map(|(command, does)| format!("  {}{does}\n", paint(STRONG, format!("{command:18}")))),
    );
    let purges = if watch::is_running(history.config()) { Vec::new() } else { history.purges() };
    if !purges.is_empty() {
        text.push('\n');
        for (agent, purge) in purges {
            let warning = format!("{} deletes sessions after {} days.", agent.name, purge.days);
            text += &format!("{}\n", paint(WARNING, warning));
        }
        let install = paint(STRONG, "deja watch --install");
        text +=
            &format!("deja keeps only what it has seen. To save every session, run {install}\n");
    }
    Ok(Some(text))
}
