//! VS Code's chat store, which Copilot and Positron use. A session is one JSON object, kept as a log
//! of changes, as a file, or at first in the workspace's database.

mod changes;
mod response;
mod session;

use std::path::Path;

use self::session::Session;
use super::copilot;
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field};
use crate::formats::paths::stem;
use crate::formats::sqlite::Database;
use crate::formats::vscode;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Scan, Source, Store};

const FILES: &[&str] = &[
    "workspaceStorage/*/chatSessions/*.json",
    "workspaceStorage/*/chatSessions/*.jsonl",
    "workspaceStorage/*/GitHub.copilot-chat/transcripts/*.jsonl",
    "workspaceStorage/*/state.vscdb",
    "globalStorage/emptyWindowChatSessions/*.json",
    "globalStorage/emptyWindowChatSessions/*.jsonl",
    "globalStorage/transferredChatSessions/*.json",
    "globalStorage/transferredChatSessions/*.jsonl",
];

pub(super) static COPILOT: Layout = Layout {
    refine: newest_generation,
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_COPILOT_CHAT_ROOTS"],
            usual: &[
                "<config>/Code/User",
                "<config>/Code - Insiders/User",
                "<config>/Code - OSS/User",
                "<config>/VSCodium/User",
                "~/.vscode-server/data/User",
                "~/.vscode-server-insiders/data/User",
                "<xdg-data>/code-server/User",
            ],
            files: FILES,
        }],
        |source, reading| read(source, "github.copilot", reading),
    )
};

pub(super) static POSITRON: Layout = Layout {
    refine: newest_generation,
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation { variables: &[], usual: &["<config>/Positron/User"], files: FILES }],
        |source, reading| read(source, "", reading),
    )
};

/// Keeps only the newest format of each session, since the editor leaves the old file after
/// converting.
fn newest_generation(_: &Store, mut scan: Scan) -> Scan {
    scan.sources.retain(|Source { path, .. }| match vscode::workspace_storage(path) {
        Some(workspace) if is_transcript(path) => {
            let session = workspace.join("chatSessions").join(path.file_name().unwrap_or_default());
            !session.exists() && !session.with_extension("json").exists()
        }
        _ => path.extension() != Some("json".as_ref()) || !path.with_extension("jsonl").exists(),
    });
    scan
}

/// Whether this is the Copilot extension's own log of a session, which holds less than the
/// editor's.
fn is_transcript(source: &Path) -> bool {
    source.parent().is_some_and(|folder| folder.ends_with("transcripts"))
}

/// Reads the sessions of the extensions whose ids start with `extension`.
fn read(source: &Path, extension: &str, reading: &mut Reading) -> Result<(), ReadError> {
    let stem = stem(source);
    let write = |session: &Session, id: &str, reading: &mut Reading| {
        if session.belongs_to(extension) {
            session.write(id, vscode::project(source), reading);
        }
    };
    let write_file = |session: Session, reading: &mut Reading| {
        write(&session, session.id().unwrap_or(&stem), reading);
    };
    match source.extension().and_then(|it| it.to_str()) {
        Some("vscdb") => {
            let mut database = Database::open(source, reading.environment)?;
            let Some(list) = vscode::item(&mut database, "interactive.sessions")? else {
                return Ok(());
            };
            for session in serde_json::from_str::<Field<Session>>(&list)?.objects() {
                if let Some(id) = session.id() {
                    write(session, id, reading);
                }
            }
        }
        Some("jsonl") if is_transcript(source) => {
            let mut chat = Chat::new(&stem);
            chat.details(reading).cwd = vscode::project(source);
            copilot::read_events(source, chat, reading)?;
        }
        Some("jsonl") => {
            if let Some(session) = changes::replay(source, reading)? {
                write_file(serde_json::from_str(&session.to_string())?, reading);
            }
        }
        _ => write_file(serde_json::from_str(&json::read_document(source)?)?, reading),
    }
    Ok(())
}
