//! Gives sessions the titles that lie in other sources than their own.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{MAIN_SEPARATOR, Path};

use anyhow::Result;
use deja_adapters::{Label, Labelled, Title};

use super::intake::Target;
use crate::archive::{Archive, ScannedSource};
use crate::model::{Session, SessionNumber, key_of};

/// An agent, and the folder of one of its sources.
type Folder<'a> = (&'static str, &'a Path);

/// The session that has each of the messages that a folder's labels name, by the message's key.
type Owners = HashMap<i64, Option<SessionNumber>>;

/// Applies each source's labels in order. One whose session the archive lacks is dropped.
pub fn apply(target: Target, sources: &[(ScannedSource, Vec<Label>)]) -> Result<()> {
    let writer = target.writer;
    let owners = find_owners(writer, sources)?;
    for (source, labels) in sources {
        for Label { of, title } in labels {
            let session = match of {
                Labelled::Session(id) => {
                    writer.any_session_of(source.agent, &id.as_str().into())?
                }
                Labelled::Message(id) => {
                    let number = owners[&folder_of(source)][&key_of(id)];
                    number.map(|number| writer.session(number)).transpose()?.flatten()
                }
            };
            session.map_or(Ok(()), |session| offer_title(target, &session, title.clone()))?;
        }
    }
    Ok(())
}

/// Messages have no index by key, which would cost too much space. So each folder's messages are
/// gone through once, for all of its labels together.
fn find_owners<'a>(
    archive: &Archive,
    sources: &[(ScannedSource<'a>, Vec<Label>)],
) -> Result<HashMap<Folder<'a>, Owners>> {
    let mut folders = HashMap::<_, Owners>::new();
    for (source, labels) in sources {
        for label in labels {
            if let Labelled::Message(id) = &label.of {
                folders.entry(folder_of(source)).or_default().insert(key_of(id), None);
            }
        }
    }
    let mut paths_by_agent = HashMap::new();
    for (&(agent, folder), owners) in &mut folders {
        let paths = match paths_by_agent.entry(agent) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let paths = unknown.insert(archive.session_paths(agent)?);
                paths.sort_unstable();
                paths
            }
        };
        let mut missing = owners.len();
        for session in sessions_below(folder, paths) {
            for key in archive.message_keys(session)? {
                if let Some(owner @ None) = owners.get_mut(&key) {
                    (*owner, missing) = (Some(session), missing - 1);
                }
            }
            if missing == 0 {
                break;
            }
        }
    }
    Ok(folders)
}

/// In the order in which the archive got them. `paths` must be sorted.
fn sessions_below(folder: &Path, paths: &[(String, SessionNumber)]) -> Vec<SessionNumber> {
    let prefix = format!("{}{MAIN_SEPARATOR}", folder.to_string_lossy());
    let first = paths.partition_point(|(path, _)| *path < prefix);
    let below = paths[first..].iter().take_while(|(path, _)| path.starts_with(&prefix));
    let mut sessions = Vec::from_iter(below.map(|&(_, session)| session));
    sessions.sort_unstable();
    sessions
}

fn folder_of<'a>(scanned: &ScannedSource<'a>) -> Folder<'a> {
    (scanned.agent, scanned.source.path.parent().unwrap_or(Path::new("")))
}

fn offer_title(target: Target, stored: &Session, title: Title) -> Result<()> {
    let mut titled = Session { version: stored.version.saturating_add(1), ..stored.clone() };
    titled.offer_title(title);
    let titled = target.redactor.redact_all(titled);
    let title = |it: &Session| (it.agent_title.clone(), it.title_rank);
    if title(titled.get()) == title(stored) { Ok(()) } else { target.writer.save_session(&titled) }
}
