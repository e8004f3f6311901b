//! Cursor: the editor's key-value database, a database for each chat of the CLI, and the
//! transcripts that both write. One chat can lie in several of them, under the same id.

mod cli;
mod editor;
mod plain_text;
mod transcript;
mod turns;

use std::path::Path;

use crate::layout::{Layout, StoreLocation};
use crate::{Adapter, Deletion, Environment, Launch, ReadError, Reading, Scan, Store, Target};

const TRANSCRIPTS: &[&str] =
    &["projects/*/agent-transcripts/**/*.jsonl", "projects/*/agent-transcripts/**/*.txt"];

static LAYOUT: Layout = Layout {
    resume: Some("cursor-agent --resume {id}"),
    ..Layout::new(
        &[
            StoreLocation {
                variables: &["DEJA_CURSOR_CLI_ROOT", "CURSOR_CONFIG_DIR"],
                usual: &["~/.cursor", "<xdg-config>/cursor"],
                files: &[
                    "chats/*/*/store.db",
                    "projects/*/agent-transcripts/**/*.jsonl",
                    "projects/*/agent-transcripts/**/*.txt",
                ],
            },
            StoreLocation {
                variables: &["DEJA_CURSOR_ROOT"],
                usual: &["<config>/Cursor/User"],
                files: &["globalStorage/state.vscdb", "workspaceStorage/*/state.vscdb"],
            },
            StoreLocation { variables: &["CURSOR_DATA_DIR"], usual: &[], files: TRANSCRIPTS },
        ],
        read,
    )
};

/// A [`Layout`], except that resuming and deleting depend on whether the editor or the CLI wrote
/// the chat.
pub(super) struct Cursor;

impl Adapter for Cursor {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        let mut stores = LAYOUT.stores(environment);
        // `CURSOR_CONFIG_DIR` moves the CLI's chats, and leaves the transcripts where they were.
        let is_set = |name| environment.variable(name).is_some();
        if is_set("CURSOR_CONFIG_DIR")
            && !is_set("CURSOR_DATA_DIR")
            && !is_set("DEJA_CURSOR_CLI_ROOT")
        {
            stores.push(Store {
                files: TRANSCRIPTS,
                ..Store::usual(environment.home.join(".cursor"))
            });
        }
        stores
    }

    fn variables(&self) -> Vec<&'static str> {
        LAYOUT.variables()
    }

    fn scan(&self, store: &Store) -> Scan {
        LAYOUT.scan(store)
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        read(source, reading)
    }

    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch> {
        match SourceKind::of(target.source) {
            SourceKind::Editor => None,
            SourceKind::Cli | SourceKind::Transcript => LAYOUT.resume(target, environment),
        }
    }

    fn deletion(&self, target: Target, _: &Environment) -> Deletion {
        match SourceKind::of(target.source) {
            SourceKind::Editor => Deletion::InAgent,
            SourceKind::Cli => Deletion::RemoveFolder,
            SourceKind::Transcript => Deletion::RemoveSource,
        }
    }
}

enum SourceKind {
    Editor,
    Cli,
    Transcript,
}

impl SourceKind {
    fn of(source: &Path) -> Self {
        match source.extension().and_then(|it| it.to_str()) {
            Some("vscdb") => Self::Editor,
            Some("db") => Self::Cli,
            _ => Self::Transcript,
        }
    }
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    match SourceKind::of(source) {
        SourceKind::Editor => editor::read(source, reading),
        SourceKind::Cli => cli::read(source, reading),
        SourceKind::Transcript => transcript::read(source, reading),
    }
}
