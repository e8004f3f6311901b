//! A second copy of what only the archive holds, from which a lost or damaged archive is made whole.
//!
//! Each such session is a file with its compressed record, so damage to one costs no other and a forget
//! only removes a file. The privacy rules and the list of what was forgotten are kept too.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use deja_adapters::SessionKey;
use deja_platform::fs::{remove_file, rename};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::import::{Imported, restore_records};
use super::record::Record;
use crate::archive::{Archive, Writer};
use crate::common::files::{LockTimeout, create_folder, read_if_present};
use crate::config::Config;
use crate::model::{ForgetEvent, Opening, Toggle, Tombstone};
use crate::refresh::{Context, Derived};

const STAMP: &str = "stamp.json";
const FORGOTTEN: &str = "forgotten.jsonl";
const SESSION_ENDING: &str = ".jsonl.zst";
/// What a killed run was writing.
const PARTIAL: &str = "partial";

pub struct Backup;

/// How far the backup has followed which archive.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Stamp {
    archive: i64,
    revision: i64,
    /// A hash of the tombstones.
    forgotten: u64,
    machine_id: String,
    /// The privacy rules as JSON, in base64 for the same reason as in the archive.
    rules: String,
}

/// A line of [`FORGOTTEN`].
#[derive(Serialize, Deserialize)]
pub(super) struct Forgotten {
    agent: String,
    key: SessionKey,
    parent: Option<SessionKey>,
    time: Option<Timestamp>,
    opening: Option<Opening>,
    /// For a forget that holds on every machine: its count, and whether it has yet to be sent.
    event: Option<(Toggle, bool)>,
}

impl Derived for Backup {
    fn is_current(&self, config: &Config, archive: &Archive) -> Result<bool> {
        let (stamp, now) = (Stamp::read(config).unwrap_or_default(), archive.position()?);
        let has_rules = stamp.rules == encoded_rules(archive)?;
        Ok(!archive.is_writable()
            || (has_rules && (stamp.archive, stamp.revision) == (now.archive, now.revision)))
    }

    fn catch_up(&self, config: &Config, writer: &Writer) -> Result<()> {
        // What the archive has lost must first be restored from here.
        if !writer.is_writable() || Self::is_ahead_of(config, writer)? {
            return Ok(());
        }
        let (folder, before) = (config.backup_folder(), Stamp::read(config).unwrap_or_default());
        let now = Stamp::of(writer)?;
        if now == before {
            return Ok(());
        }
        create_folder(&folder)?;
        remove(&folder.join(PARTIAL))?;
        if now.forgotten != before.forgotten {
            let mut lines = Vec::new();
            for forgotten in Forgotten::all(writer)? {
                remove(&session_file(&folder, &forgotten.agent, &forgotten.key))?;
                writeln!(lines, "{}", serde_json::to_string(&forgotten)?)?;
            }
            write_durably(&folder.join(FORGOTTEN), &lines)?;
        }
        let redactor = config.redactor()?;
        for session in writer.sessions_changed_since(before.revision.cast_unsigned())? {
            let file = session_file(&folder, &session.agent, &session.key);
            if !writer.is_only_copy(session.number)? {
                remove(&file)?;
                continue;
            }
            let record =
                Record::whole(writer, &session, &redactor)?.with_verdicts(writer, &session)?;
            // The copy that is there may be the only sound one.
            if !(record.is_damaged && file.exists()) {
                write_durably(&file, &zstd::encode_all(&serde_json::to_vec(&record)?[..], 0)?)?;
            }
        }
        now.write(config)
    }
}

impl Backup {
    /// Whether the archive has been emptied, or replaced by another or by an older copy of itself.
    pub fn is_ahead_of(config: &Config, archive: &Archive) -> Result<bool> {
        // The stamp is read first, since another process may move both on.
        let (stamp, now) = (Stamp::read(config), archive.position()?);
        Ok(stamp.is_some_and(|stamp| stamp.archive != now.archive || stamp.revision > now.revision))
    }

    /// Gives an archive that the backup is ahead of its privacy rules back. They must hold before all else.
    pub fn restore_rules(config: &Config, archive: &Archive) -> Result<()> {
        let json = Stamp::read(config).and_then(|stamp| BASE64_STANDARD.decode(stamp.rules).ok());
        if let Some(rules) = json.and_then(|json| serde_json::from_slice(&json).ok())
            && let Some(writer) = archive.writer(LockTimeout::Never, || ())?
            && Self::is_ahead_of(config, &writer)?
        {
            writer.save_privacy_rules(&rules)?;
            writer.commit()?;
        }
        Ok(())
    }

    /// Gives the archive all that the backup has.
    pub fn restore(context: Context) -> Result<Imported> {
        let (config, folder) = (context.config, context.config.backup_folder());
        let mut imported = Imported::default();
        let lines = read_if_present(&folder.join(FORGOTTEN)).ok().flatten().unwrap_or_default();
        let is_due = context.write(|writer| {
            let Some(stamp) =
                Stamp::read(config).filter(|_| Self::is_ahead_of(config, writer).unwrap_or(true))
            else {
                return Ok(false);
            };
            // Until the end it names no archive, so that a killed run is done again.
            Stamp { archive: 0, ..stamp.clone() }.write(config)?;
            writer.adopt_machine_id(&stamp.machine_id)?;
            for forgotten in lines.lines().filter_map(|line| serde_json::from_str(line).ok()) {
                Forgotten::restore(forgotten, writer)?;
            }
            Ok(true)
        })?;
        if !is_due {
            return Ok(imported);
        }
        let mut problems = Vec::new();
        let files = fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
        let records = files
            .filter(|file| file.to_string_lossy().ends_with(SESSION_ENDING))
            .filter_map(|file| {
                let read =
                    || anyhow::Ok(serde_json::from_slice(&zstd::decode_all(File::open(&file)?)?)?);
                read()
                    .map_err(|_| problems.push(format!("{} is damaged", file.display())))
                    .ok()
                    .map(Ok)
            });
        restore_records(context, records, &mut imported)?;
        imported.problems.extend(problems);
        let writer = context.writer()?;
        Stamp { revision: 0, forgotten: 0, ..Stamp::of(&writer)? }.write(config)?;
        context.settle(&writer)?;
        Ok(imported)
    }
}

impl Stamp {
    fn of(archive: &Archive) -> Result<Self> {
        let position = archive.position()?;
        Ok(Self {
            archive: position.archive,
            revision: position.revision,
            forgotten: archive.fingerprint_of_tombstones()?,
            machine_id: archive.this_machine()?.id,
            rules: encoded_rules(archive)?,
        })
    }

    /// One that cannot be parsed names no archive, so the backup is restored rather than written over.
    fn read(config: &Config) -> Option<Self> {
        let bytes = fs::read(config.backup_folder().join(STAMP)).ok()?;
        Some(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    /// It changes with every message, so it is not synced: an older one only causes some work again.
    fn write(&self, config: &Config) -> Result<()> {
        let folder = config.backup_folder();
        fs::write(folder.join(PARTIAL), serde_json::to_vec(self)?)?;
        Ok(rename(&folder.join(PARTIAL), &folder.join(STAMP))?)
    }
}

impl Forgotten {
    pub fn all(archive: &Archive) -> Result<Vec<Self>> {
        let line = |Tombstone { agent, key, parent, time, opening, is_synced }| {
            let event = archive.forget_event(&agent, &key)?.filter(|_| is_synced);
            Ok(Self {
                agent,
                key,
                parent,
                time,
                opening,
                event: event.map(|it| (it.forgotten, it.is_unsent)),
            })
        };
        archive.tombstones()?.into_iter().map(line).collect()
    }

    pub fn restore(self, writer: &Writer) -> Result<()> {
        let Self { agent, key, parent, time, opening, event } = self;
        let tombstone = Tombstone {
            agent: agent.clone(),
            key: key.clone(),
            parent,
            time,
            opening,
            is_synced: event.is_some(),
        };
        writer.restore_tombstone(&tombstone)?;
        writer
            .any_session_of(&agent, &key)?
            .iter()
            .try_for_each(|session| writer.forget(session))?;
        let Some((forgotten, is_unsent)) = event else { return Ok(()) };
        writer.save_forget_event(&ForgetEvent { agent, key, forgotten, is_unsent })
    }
}

/// Empty if there are none.
fn encoded_rules(archive: &Archive) -> Result<String> {
    let mut rules = Vec::from_iter(archive.privacy_rules()?);
    // JSON cannot hold every path.
    rules
        .iter_mut()
        .filter_map(|rule| rule.file.as_mut())
        .for_each(|file| *file = file.to_string_lossy().into_owned().into());
    Ok(if rules.is_empty() {
        String::new()
    } else {
        BASE64_STANDARD.encode(serde_json::to_vec(&rules)?)
    })
}

/// An id can hold any character, so the name is a hash of it.
fn session_file(folder: &Path, agent: &str, key: &SessionKey) -> PathBuf {
    let hash = xxh3_128(format!("{agent}:{}", key.as_stored()).as_bytes());
    folder.join(format!("{hash:032x}{SESSION_ENDING}"))
}

fn write_durably(file: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let partial = file.with_file_name(PARTIAL);
        let mut out = File::create(&partial)?;
        out.write_all(bytes)?;
        out.sync_data()?;
        rename(&partial, file)
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}

fn remove(file: &Path) -> Result<()> {
    remove_file(file).with_context(|| format!("cannot remove {}", file.display()))
}
