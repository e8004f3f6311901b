//! Cursor: the editor's key-value database, a database for each chat of the CLI, and the
//! transcripts that both write. One chat can lie in several of them, under the same id.

mod cli;
mod editor;
mod transcript;

use std::path::Path;

use crate::formats::tags;
use crate::layout::{Layout, Place};
use crate::{Adapter, Deletion, Environment, Launch, ReadError, Reading, Scan, Store, Target};

static LAYOUT: Layout = Layout {
    resume: Some("cursor-agent --resume {id}"),
    ..Layout::new(
        &[
            Place {
                variables: &["DEJA_CURSOR_CLI_ROOT", "CURSOR_CONFIG_DIR"],
                usual: &["~/.cursor", "<xdg-config>/cursor"],
                files: &[
                    "chats/*/*/store.db",
                    "projects/*/agent-transcripts/**/*.jsonl",
                    "projects/*/agent-transcripts/**/*.txt",
                ],
            },
            Place {
                variables: &["DEJA_CURSOR_ROOT"],
                usual: &["<config>/Cursor/User"],
                files: &["globalStorage/state.vscdb", "workspaceStorage/*/state.vscdb"],
            },
        ],
        read,
    )
};

/// A [`Layout`], except that resuming and deleting depend on who wrote the chat.
pub(super) struct Cursor;

impl Adapter for Cursor {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        LAYOUT.stores(environment)
    }

    fn scan(&self, store: &Store) -> Scan {
        LAYOUT.scan(store)
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        read(source, reading)
    }

    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch> {
        match Writer::of(target.source) {
            Writer::Editor => None,
            Writer::Cli | Writer::Either => LAYOUT.resume(target, environment),
        }
    }

    fn deletion(&self, target: Target, _: &Environment) -> Deletion {
        match Writer::of(target.source) {
            Writer::Editor => Deletion::InAgent,
            Writer::Cli => Deletion::RemoveFolder,
            Writer::Either => Deletion::RemoveSource,
        }
    }
}

enum Writer {
    Editor,
    Cli,
    Either,
}

impl Writer {
    fn of(source: &Path) -> Self {
        match source.extension().and_then(|it| it.to_str()) {
            Some("vscdb") => Self::Editor,
            Some("db") => Self::Cli,
            _ => Self::Either,
        }
    }
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    match Writer::of(source) {
        Writer::Editor => editor::read(source, reading),
        Writer::Cli => cli::read(source, reading),
        Writer::Either => transcript::read(source, reading),
    }
}

fn typed(text: &str) -> &str {
    const INJECTED: [&str; 2] = ["<user_info>", "<system_reminder>"];
    match tags::element(text, "user_query") {
        Some(query) => query.trim(),
        None if INJECTED.iter().any(|tag| text.trim_start().starts_with(tag)) => "",
        None => text,
    }
}
