//! Reads a file of sessions: deja's own export, or another program's.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::{fmt, mem};

use anyhow::{Context as _, Result, bail};
use deja_adapters::Part;
use deja_adapters::exports::{Exported, Exports, Item, Items};
use rayon::prelude::*;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use zip::result::ZipError;

use super::archive_file::{self, ArchiveFile};
use super::checked::CheckedRecord;
use super::receive::{Receiver, Reception};
use super::record::{Header, MessageRecord, Record};
use super::refusal::{OPENING_BYTES, Refusal};
use super::{BATCH_BYTES, LONGEST_RECORD, cause, parse_record};
use crate::archive::is_damage;
use crate::common::advice::Advice;
use crate::common::files;
use crate::common::wording::counted;
use crate::model::{Request, Session};
use crate::redact::Redactor;
use crate::refresh::Context;

/// How deja's JSON export begins. What follows is a list, which can be streamed.
pub const JSON_OPENING: &str = r#"{"schema_version":2,"sessions":["#;
/// A file with this many bad lines and no good one is something else altogether.
const MOST_BAD_LINES_AT_START: usize = 20;

#[derive(Default, Serialize)]
pub struct Imported {
    /// Those that were new, or gained something.
    pub sessions: usize,
    pub messages: usize,
    pub unchanged: usize,
    /// Left out, because they were forgotten here.
    pub forgotten: usize,
    pub excluded: usize,
    /// Each names its line.
    pub problems: Vec<String>,
}

pub fn import(context: Context, input: &mut dyn Read, imported: &mut Imported) -> Result<()> {
    let opening = opening(input)?;
    let import = match () {
        () if opening.starts_with(b"PK\x03\x04") => import_zip,
        () if opening.starts_with(archive_file::OPENING) => import_archive,
        () => import_json,
    };
    imported
        .require_some(|imported| import(context, &mut Cursor::new(opening).chain(input), imported))
}

/// For an archive that has its latest changes in a log beside it.
pub fn import_archive_in_use(context: Context, file: &Path, imported: &mut Imported) -> Result<()> {
    let archive = readable(ArchiveFile::open(context.config, file))?;
    imported.require_some(|imported| archive.import(context, imported))
}

fn opening(input: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut opening = Vec::new();
    input.take(OPENING_BYTES).read_to_end(&mut opening).map(|_| opening)
}

fn import_json(context: Context, input: &mut dyn Read, imported: &mut Imported) -> Result<()> {
    let mut opening = opening(input)?;
    if let Some(refusal) = Refusal::of_opening(&opening) {
        bail!(refusal.advice());
    } else if let Some(list) = opening.strip_prefix(JSON_OPENING.as_bytes()) {
        opening = [b"[", list].concat();
    }
    let input = BufReader::with_capacity(1 << 16, Cursor::new(opening.clone()).chain(input));
    let mut import = Import { opening, ..Import::new(context, imported)? };
    context.settling(|| {
        let read = import.read(input);
        import.store().and(read)
    })
}

fn import_archive(context: Context, input: &mut dyn Read, imported: &mut Imported) -> Result<()> {
    readable(ArchiveFile::copy(context.config, input, None))?.import(context, imported)
}

fn readable(archive: Result<ArchiveFile>) -> Result<ArchiveFile> {
    archive.and_then(ArchiveFile::with_readable_sessions).map_err(|error| match is_damage(&error) {
        true => Refusal::DamagedDatabase.advice().into(),
        false => error,
    })
}

pub(super) fn import_records(
    context: Context,
    records: impl Iterator<Item = Result<Record>>,
    imported: &mut Imported,
) -> Result<()> {
    Import::new(context, imported)?.add_all(records)
}

/// For records that were this archive's own, so that excluded ones are kept too.
pub(super) fn restore_records(
    context: Context,
    records: impl Iterator<Item = Result<Record>>,
    imported: &mut Imported,
) -> Result<()> {
    Import { keeps_excluded: true, ..Import::new(context, imported)? }.add_all(records)
}

/// ChatGPT and Claude.ai hand out their exports zipped.
fn import_zip(context: Context, input: &mut dyn Read, imported: &mut Imported) -> Result<()> {
    files::create_folder(&context.config.environment.scratch)?;
    // It has no name, so not even a kill leaves it behind.
    let mut copy = tempfile::tempfile_in(&context.config.environment.scratch)?;
    io::copy(input, &mut copy)?;
    let mut zip = zip::ZipArchive::new(copy).map_err(|_| Refusal::DamagedZip.advice())?;
    let (mut is_export, mut first_refusal) = (false, None);
    for index in 0..zip.len() {
        let name = zip.by_index_raw(index).map_err(zip_advice)?.enclosed_name();
        let Some(name) = name.filter(|name| is_part_of_export(name)) else { continue };
        is_export = true;
        let mut file = zip.by_index(index).map_err(zip_advice)?;
        match import_json(context, &mut file, imported) {
            Ok(()) => {}
            // A stray file does not keep the others out.
            Err(error) if error.is::<Advice>() => {
                let place = format!("{} in the zip file", name.display());
                first_refusal.get_or_insert(error.context(place));
            }
            Err(error) if error.downcast_ref().is_some_and(is_corruption) => {
                bail!(Refusal::DamagedZip.advice())
            }
            Err(error) => return Err(error),
        }
    }
    if !is_export {
        bail!(Refusal::OtherZip.advice());
    }
    first_refusal.map_or(Ok(()), Err)
}

fn zip_advice(error: ZipError) -> Advice {
    match error {
        ZipError::Io(_) | ZipError::InvalidArchive(_) => Refusal::DamagedZip.advice(),
        _ => Refusal::LockedZip.advice(),
    }
}

/// Whether unpacking failed because of the bytes, not the disk.
fn is_corruption(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    matches!(error.kind(), InvalidData | InvalidInput | UnexpectedEof)
}

/// Whether a file in a folder or zip is one in which an export keeps sessions.
pub fn is_part_of_export(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    (name.starts_with("conversations") && name.ends_with(".json")) || name.ends_with(".jsonl")
}

struct Import<'a> {
    context: Context<'a>,
    redactor: Redactor,
    exports: Exports<'a>,
    imported: &'a mut Imported,
    waiting: Vec<Waiting>,
    bytes: usize,
    keeps_excluded: bool,
    /// The first bytes of the file.
    opening: Vec<u8>,
    found: Found,
}

/// What the file has held so far.
#[derive(Clone, Copy)]
enum Found {
    Nothing,
    OnlyBadItems { count: usize, refusal: Refusal },
    Sessions,
}

struct Waiting {
    line: Option<u64>,
    record: Record,
    /// deja's own records were cut to size when they were first read.
    output_limit: usize,
}

/// The keys that tell deja's own documents from each other, and from other programs'.
#[derive(Deserialize)]
struct Keys<'a> {
    format_version: Option<IgnoredAny>,
    harness: Option<IgnoredAny>,
    messages: Option<IgnoredAny>,
    #[serde(borrow)]
    sessions: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    session: Option<&'a RawValue>,
}

impl<'a> Import<'a> {
    fn new(context: Context<'a>, imported: &'a mut Imported) -> Result<Self> {
        let (redactor, exports) =
            (context.config.redactor()?, Exports::new(&context.config.environment));
        Ok(Self {
            context,
            redactor,
            exports,
            imported,
            waiting: Vec::new(),
            bytes: 0,
            keeps_excluded: false,
            opening: Vec::new(),
            found: Found::Nothing,
        })
    }

    fn add_all(mut self, mut records: impl Iterator<Item = Result<Record>>) -> Result<()> {
        self.context.settling(|| {
            let added = records.try_for_each(|record| self.add(None, record?, usize::MAX));
            self.store().and(added)
        })
    }

    fn read(&mut self, input: impl BufRead) -> Result<()> {
        let (earlier_problems, mut is_whole) = (self.imported.problems.len(), true);
        let mut items = Items::new(input, LONGEST_RECORD)?;
        for item in items.by_ref() {
            let Item { line, json } = item?;
            let Some(json) = json else {
                self.found = Found::Sessions;
                self.complain(
                    Some(line),
                    format_args!("a session over {} MiB", LONGEST_RECORD >> 20),
                );
                continue;
            };
            if let Err(error) =
                self.take(line, &json, true).with_context(|| format!("line {line}"))?
            {
                is_whole = false;
                self.exports.spoil(&json);
                self.reject(line + error.line().max(1) as u64 - 1, &json, &error);
            }
            if let Found::OnlyBadItems { count: MOST_BAD_LINES_AT_START.., .. } = self.found {
                break;
            }
        }
        if let Found::OnlyBadItems { refusal, .. } = self.found {
            if !refusal.is_broken_export() {
                self.imported.problems.truncate(earlier_problems);
            }
            bail!(refusal.advice());
        }
        if let Some(line) = items.open_end().filter(|_| is_whole) {
            self.complain(Some(line), "the list is cut short");
        }
        if let Found::Nothing = self.found {
            let text = String::from_utf8_lossy(&self.opening);
            match text.trim_start_matches('\u{feff}').trim() {
                _ if items.open_end().is_some() => bail!(Refusal::CutShort.advice()),
                "" => bail!(Refusal::Empty.advice()),
                _ => {}
            }
        }
        let exports =
            mem::replace(&mut self.exports, Exports::new(&self.context.config.environment));
        exports.finish()?.into_iter().try_for_each(|exported| self.add_foreign(None, exported))
    }

    /// The outer error ends the import; the inner one costs only this object.
    fn take(&mut self, line: u64, json: &str, may_wrap: bool) -> Result<serde_json::Result<()>> {
        let keys: Keys = match serde_json::from_str(json) {
            Ok(keys) => keys,
            Err(error) => return Ok(Err(error)),
        };
        if keys.format_version.is_some() || (keys.harness.is_some() && keys.messages.is_some()) {
            return match parse_record(json)? {
                Ok(record) => {
                    self.found = Found::Sessions;
                    self.add(Some(line), record, usize::MAX).map(Ok)
                }
                Err(error) => Ok(Err(error)),
            };
        }
        if let Some(wrapped) =
            keys.sessions.or(keys.session.map(|it| vec![it])).filter(|_| may_wrap)
        {
            let (mut line, mut counted) = (line, 0);
            for session in wrapped.iter().map(|session| session.get()) {
                let start = session.as_ptr().addr() - json.as_ptr().addr();
                line += json[mem::replace(&mut counted, start)..start].matches('\n').count() as u64;
                if let Err(error) = self.take(line, session, false)? {
                    self.reject(line, session, &error);
                }
            }
            return Ok(Ok(()));
        }
        match self.exports.take(json) {
            Ok(sessions) => {
                self.found = Found::Sessions;
                sessions.into_iter().try_for_each(|it| self.add_foreign(Some(line), it)).map(Ok)
            }
            Err(error) => Ok(Err(error)),
        }
    }

    fn add_foreign(&mut self, line: Option<u64>, exported: Exported) -> Result<()> {
        let Exported { agent, part, is_rough } = exported;
        let stored = self.context.archive.any_session_of(&agent, &part.id.as_str().into())?;
        if is_rough && stored.is_some_and(|session| session.version > 0) {
            self.imported.unchanged += 1;
            return Ok(());
        }
        self.add(line, record(agent, part), self.context.config.settings.tool_output_limit)
    }

    fn add(&mut self, line: Option<u64>, record: Record, output_limit: usize) -> Result<()> {
        let texts = record.messages.iter().map(MessageRecord::size);
        self.bytes += size_of::<Record>() + texts.sum::<usize>();
        self.waiting.push(Waiting { line, record, output_limit });
        if self.bytes >= BATCH_BYTES { self.store() } else { Ok(()) }
    }

    fn store(&mut self) -> Result<()> {
        self.bytes = 0;
        let (context, redactor) = (self.context, self.redactor.clone());
        let check =
            |it: Waiting| (it.line, CheckedRecord::new(it.record, &redactor, it.output_limit));
        let records: Vec<_> = mem::take(&mut self.waiting).into_par_iter().map(check).collect();
        context.write(|writer| {
            let receiver = Receiver {
                writer,
                exclusions: Some(context.config).filter(|_| !self.keeps_excluded),
                overmasked: Default::default(),
                redactor: &redactor,
                peer: None,
            };
            for (line, record) in records {
                match record {
                    Ok(record) => self.imported.count(receiver.receive(record)?),
                    Err(cause) => self.complain(line, cause),
                }
            }
            writer.forget_orphans()
        })?;
        context.progress.moved("Importing", self.imported.sessions + self.imported.unchanged);
        Ok(())
    }

    fn reject(&mut self, line: u64, item: &str, error: &serde_json::Error) {
        self.complain(Some(line), cause(error));
        let suggested = || Refusal::of_item(item, line, &self.opening);
        self.found = match self.found {
            Found::Nothing => Found::OnlyBadItems { count: 1, refusal: suggested() },
            Found::OnlyBadItems { count, refusal } => {
                Found::OnlyBadItems { count: count + 1, refusal: refusal.refined_by(suggested()) }
            }
            Found::Sessions => Found::Sessions,
        };
    }

    fn complain(&mut self, line: Option<u64>, cause: impl fmt::Display) {
        let place = line.map_or("a session".to_owned(), |line| format!("line {line}"));
        self.imported
            .problems
            .push(format!("{place}: {}", &*self.redactor.redact(&cause.to_string())));
    }
}

fn record(agent: String, Part { id, details, messages, requests, .. }: Part) -> Record {
    let mut session = Session { agent, key: id.into(), ..Session::default() };
    session.apply(details);
    Record {
        format_version: 0,
        is_damaged: false,
        folder_verdicts: Vec::new(),
        header: Header::from(&session),
        messages: messages.into_iter().map(MessageRecord::from).collect(),
        requests: requests.into_iter().map(|it| Request::from(it).into()).collect(),
    }
}

impl Imported {
    /// The sessions that were read, whether or not they were stored.
    pub fn found(&self) -> usize {
        self.sessions + self.unchanged + self.forgotten + self.excluded
    }

    /// What to say below the list of [`problems`](Self::problems), if there are any.
    pub fn advice_on_problems(&self) -> Option<Advice> {
        let rest = if self.found() > 0 { "; the rest is imported" } else { "" };
        let problem = format!("{} could not be read{rest}", counted(self.problems.len(), "record"));
        let hint =
            "copy or export the file again and import that; what is already here is not doubled";
        (!self.problems.is_empty()).then(|| Advice::new(problem).hint(hint))
    }

    /// Runs the import of one file, and fails if that held nothing at all.
    fn require_some(&mut self, import: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let before = (self.found(), self.problems.len());
        import(self)?;
        if (self.found(), self.problems.len()) == before {
            bail!(Refusal::NoSessions.advice());
        }
        Ok(())
    }

    fn count(&mut self, reception: Reception) {
        match reception {
            Reception::Forgotten => self.forgotten += 1,
            Reception::Excluded => self.excluded += 1,
            Reception::Unchanged => self.unchanged += 1,
            Reception::Changed { messages_added } => {
                self.sessions += 1;
                self.messages += messages_added;
            }
        }
    }
}

impl fmt::Display for Imported {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "Imported {} ({})",
            counted(self.sessions, "session"),
            counted(self.messages, "new message")
        )?;
        let left = [
            (self.unchanged, "already here"),
            (self.forgotten, "left out as forgotten"),
            (self.excluded, "left out as excluded"),
        ];
        for (count, why) in left.into_iter().filter(|(count, _)| *count > 0) {
            write!(out, "; {count} {why}")?;
        }
        write!(out, ".")
    }
}
