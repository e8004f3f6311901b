//! `deja remember`.

use std::io::{self, Read, Write};

use anyhow::{Context, Result};
use serde_json::json;

use crate::archive::Filter;
use crate::history::{Draft, History, Lookup};
use crate::model::Note;
use crate::redact::MARKER;
use crate::render::terminal::progress::Bar;
use crate::render::terminal::{notes, notice};
use crate::render::text::clean;
use crate::render::{json, terminal};
use crate::search;

/// Far above the longest note, so that a longer one is refused and not cut.
const LONGEST_INPUT: u64 = 1 << 20;

/// Save a note for this project, for you and later sessions to find
///
/// A note is redacted, searched, exported and synced like a session. `deja forget ID` erases one.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja remember \"we use a hard cap, not a semaphore\"
  deja remember --global \"I prefer rebase to merge\"
  deja remember --list
  deja remember --edit note-3f2a \"the cap is 20\"")]
pub(super) struct Arguments {
    /// The note, or - to read it from standard input
    #[arg(required_unless_present = "list")]
    text: Vec<String>,
    /// For another project than this one: its name or folder
    #[arg(long, value_name = "NAME|FOLDER")]
    project: Option<String>,
    /// For every project. With --list, the notes of every project
    #[arg(long, visible_alias = "all-projects", conflicts_with = "project")]
    global: bool,
    /// Give it this tag. With --list, only notes that have it
    #[arg(long, value_delimiter = ',')]
    tag: Vec<String>,
    /// Show the notes that apply to this project
    #[arg(long, conflicts_with = "text")]
    list: bool,
    /// Replace the text of this note
    #[arg(long, value_name = "ID", conflicts_with_all = ["list", "project", "global"])]
    edit: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let Arguments { text, project, global, tag: tags, list, edit, json } = arguments;
    let project = match project {
        Some(project) => Some(search::project(&project, history.environment())),
        None => (!global).then(|| history.current_project()),
    };
    super::catch_up(history)?;
    if list {
        let filter = Filter { projects: Vec::from_iter(project), tags, ..Filter::default() };
        return print_all(history, &history.notes(&filter)?, json);
    }
    let text = match &text.join(" ")[..] {
        "-" => {
            io::read_to_string(io::stdin().take(LONGEST_INPUT)).context("cannot read the note")?
        }
        text => text.to_owned(),
    };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let draft = Draft { text: &text, tags: &tags, author: history.author() };
    let note = match edit {
        Some(id) => {
            let old = history.find(&id, None, Lookup::PrefixOrTitle)?;
            history.edit_note(&old, &draft, &Bar::new())?
        }
        None => history.remember(&draft, project.as_ref(), &Bar::new())?,
    };
    if note.text.matches(MARKER).count() > text.matches(MARKER).count() {
        notice::warn("part of the note is masked: it looks like a secret, or a pattern matches it");
    }
    print_kept(&note, json)
}

pub(super) fn print_kept(note: &Note, json: bool) -> Result<()> {
    if json {
        return json::print(&json!({"note": note}));
    }
    Ok(writeln!(io::stdout(), "Kept as {}, for {}.", note.session.id(), clean(note.scope()))?)
}

fn print_all(history: &History, notes: &[Note], json: bool) -> Result<()> {
    if json {
        return json::print(&json!({"notes": notes}));
    } else if notes.is_empty() {
        notice::note(
            "there are no notes here; `deja list --kind note` shows those of all projects",
        );
    }
    let mut out = terminal::stdout();
    notes.iter().try_for_each(|note| notes::write(history, note, &mut out))?;
    Ok(out.flush()?)
}
