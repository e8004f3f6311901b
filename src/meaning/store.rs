//! The folder of vectors. Only the archive's writer changes it, so a forget cannot cross an addition.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use deja_platform::fs::{remove_file, rename};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::passages::{Passage, ROLES, passages};
use super::shard::{EXTENSION, EmbeddedPassage, EmbeddedSession, Shard};
use super::vector::Vector;
use crate::archive::{Archive, Writer};
use crate::common::files;
use crate::config::Config;
use crate::model::SessionNumber;
use crate::refresh::Derived;

/// Raise it when the passages, the model or the files change: the vectors are then made again.
const FORMAT: u32 = 1;
const STAMP: &str = "stamp.json";

/// Vectors by the digest of their passage.
pub(super) type KnownVectors = HashMap<u64, Vector>;

pub struct Vectors;

/// How many of the sessions can be found by meaning.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Coverage {
    pub sessions: usize,
    /// Those that have not been embedded at all.
    pub missing: usize,
    /// Those that have changed since they were embedded, and may lack their newest messages.
    pub outdated: usize,
    pub passages: usize,
}

impl Coverage {
    pub fn waiting(&self) -> usize {
        self.missing + self.outdated
    }
}

/// The vectors hold nothing that this archive had lost by this revision.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    format: u32,
    archive: i64,
    revision: i64,
}

/// Following the archive only removes vectors, which needs no model. [`embed`](super::embed) adds them.
impl Derived for Vectors {
    fn is_current(&self, config: &Config, archive: &Archive) -> Result<bool> {
        let folder = config.vector_folder();
        Ok(!folder.exists() || Stamp::read(&folder) == Some(Stamp::of(archive)?))
    }

    fn catch_up(&self, config: &Config, writer: &Writer) -> Result<()> {
        if self.is_current(config, writer)? {
            return Ok(());
        }
        let (folder, now) = (config.vector_folder(), Stamp::of(writer)?);
        let Some(before) = Stamp::read(&folder).filter(|it| it.leads_to(&now)) else {
            return Self::discard(config, writer);
        };
        // A killed run may have left a file under a passing name.
        for file in files_in(&folder).filter(|it| !is_shard(it) && !it.ends_with(STAMP)) {
            remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
        }
        let changes = writer.changes_since(before.revision)?;
        let rewritten =
            changes.iter().filter(|it| it.rewritten > before.revision).map(|it| it.number);
        let affected = rewritten.chain(writer.erased_since(before.revision)?);
        for (file, sessions) in by_shard(&folder, affected.map(|session| (session, ()))) {
            if file.exists() {
                let mut shard = Shard::read(&file);
                for session in sessions.into_keys() {
                    drop_lost_passages(&mut shard, session, writer)?;
                }
                shard.write(&file)?;
            }
        }
        now.write(&folder)
    }
}

impl Vectors {
    pub fn coverage(config: &Config, archive: &Archive) -> Result<Coverage> {
        Ok(survey(config, archive, 0)?.0)
    }

    pub fn discard(config: &Config, _: &Writer) -> Result<()> {
        let folder = config.vector_folder();
        if folder.exists() {
            fs::remove_dir_all(&folder)
                .with_context(|| format!("cannot remove {}", folder.display()))?;
        }
        Ok(())
    }
}

pub(super) fn shards(folder: &Path) -> impl Iterator<Item = Shard> + use<> {
    files_in(folder).filter(|file| is_shard(file)).map(|file| Shard::read(&file))
}

/// Of the sessions that have changed since this revision. Also lists those that wait to be embedded,
/// newest first, each with its revision.
pub(super) fn survey(
    config: &Config,
    archive: &Archive,
    since: i64,
) -> Result<(Coverage, Vec<(SessionNumber, i64)>)> {
    let revisions = archive.revisions_since(since)?;
    let files = by_shard(&config.vector_folder(), revisions.iter().copied()).into_keys();
    let sessions = files.flat_map(|file| Shard::read(&file).0);
    let stored =
        HashMap::from_iter(sessions.map(|(number, it)| (number, (it.revision, it.passages.len()))));
    let (mut coverage, mut waiting) = (Coverage::default(), Vec::new());
    for (session, revision) in revisions {
        let (embedded, passages) = stored.get(&session).copied().unzip();
        coverage.sessions += 1;
        coverage.passages += passages.unwrap_or(0);
        match embedded {
            Some(embedded) if embedded >= revision => continue,
            Some(_) => coverage.outdated += 1,
            None => coverage.missing += 1,
        }
        waiting.push((session, revision));
    }
    Ok((coverage, waiting))
}

/// The vectors that these sessions have.
pub(super) fn known_vectors(
    config: &Config,
    sessions: impl Iterator<Item = SessionNumber>,
) -> KnownVectors {
    let mut known = KnownVectors::default();
    for (file, sessions) in by_shard(&config.vector_folder(), sessions.map(|it| (it, ()))) {
        let stored = Shard::read(&file).0.into_iter().filter(|(it, _)| sessions.contains_key(it));
        known.extend(stored.flat_map(|(_, it)| it.passages).map(|it| (it.digest, it.vector)));
    }
    known
}

/// Leaves out each session that was forgotten, excluded or masked while it was being embedded.
pub(super) fn add(
    config: &Config,
    writer: &Writer,
    embedded: Vec<(SessionNumber, EmbeddedSession)>,
) -> Result<()> {
    let folder = config.vector_folder();
    Vectors.catch_up(config, writer)?;
    if !folder.exists() {
        files::create_folder(&folder)?;
        Stamp::of(writer)?.write(&folder)?;
    }
    for (file, sessions) in by_shard(&folder, embedded) {
        let mut shard = Shard::read(&file);
        for (number, session) in sessions {
            if writer.has_only_grown_since(number, session.revision)? {
                shard.0.insert(number, session);
            }
        }
        shard.write(&file)?;
    }
    Ok(())
}

pub(super) fn read_passages(archive: &Archive, session: SessionNumber) -> Result<Vec<Passage>> {
    Ok(passages(&archive.messages_with_roles(session, &ROLES)?))
}

/// Those of the passages whose vector is known.
pub(super) fn with_vectors(passages: &[Passage], known: &KnownVectors) -> Vec<EmbeddedPassage> {
    let embedded = |passage: &Passage| {
        let (position, digest) = (passage.position, passage.digest());
        Some(EmbeddedPassage { position, digest, vector: known.get(&digest)?.clone() })
    };
    passages.iter().filter_map(embedded).collect()
}

/// A passage whose text is unchanged keeps its vector, so a rewind costs little.
fn drop_lost_passages(shard: &mut Shard, session: SessionNumber, archive: &Archive) -> Result<()> {
    if let Some(EmbeddedSession { revision, passages }) = shard.0.remove(&session)
        && archive.session(session)?.is_some()
    {
        let known = passages.into_iter().map(|it| (it.digest, it.vector)).collect();
        let passages = with_vectors(&read_passages(archive, session)?, &known);
        shard.0.insert(session, EmbeddedSession { revision, passages });
    }
    Ok(())
}

fn by_shard<T>(
    folder: &Path,
    sessions: impl IntoIterator<Item = (SessionNumber, T)>,
) -> BTreeMap<PathBuf, BTreeMap<SessionNumber, T>> {
    let mut shards = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (session, value) in sessions {
        shards.entry(Shard::file_of(folder, session)).or_default().insert(session, value);
    }
    shards
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_shard(file: &Path) -> bool {
    file.extension().is_some_and(|it| it == EXTENSION)
}

impl Stamp {
    fn of(archive: &Archive) -> Result<Self> {
        let position = archive.position()?;
        Ok(Self { format: FORMAT, archive: position.archive, revision: position.revision })
    }

    fn leads_to(&self, now: &Self) -> bool {
        (self.format, self.archive) == (now.format, now.archive) && self.revision <= now.revision
    }

    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(STAMP)).ok()?).ok()
    }

    /// It changes with every message, so it is not synced: an older one only causes some work again.
    fn write(&self, folder: &Path) -> Result<()> {
        let partial = folder.join("partial");
        fs::write(&partial, serde_json::to_vec(self)?)
            .and_then(|()| rename(&partial, &folder.join(STAMP)))
            .with_context(|| format!("cannot write to {}", folder.display()))
    }
}
