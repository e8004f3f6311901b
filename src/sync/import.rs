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

use super::archive_file::{self, ArchiveFile};
use super::checked::CheckedRecord;
use super::receive::{Receiver, Reception};
use super::record::{Header, MessageRecord, Record};
use super::{BATCH_BYTES, LONGEST_RECORD, cause, parse_record};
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
    if opening.len() < JSON_OPENING.len() && opening.trim_ascii().is_empty() {
        bail!(
            Advice::new("the file is empty")
                .hint("the export or copy that made it may have failed; look for an earlier one")
        );
    }
    let import = match () {
        () if opening.starts_with(b"PK\x03\x04") => import_zip,
        () if opening.starts_with(archive_file::OPENING) => import_archive,
        () => import_json,
    };
    import(context, &mut Cursor::new(opening).chain(input), imported)
}

fn opening(input: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut opening = Vec::new();
    input.take(JSON_OPENING.len() as u64).read_to_end(&mut opening).map(|_| opening)
}

fn import_json(context: Context, input: &mut dyn Read, imported: &mut Imported) -> Result<()> {
    let mut opening = opening(input)?;
    if [b"\xff\xfe", b"\xfe\xff"].iter().any(|mark| opening.starts_with(*mark)) {
        bail!(Advice::new("the file is in UTF-16").hint("save it as UTF-8"));
    } else if opening == JSON_OPENING.as_bytes() {
        opening = b"[".into();
    }
    let input = BufReader::with_capacity(1 << 16, Cursor::new(opening).chain(input));
    let mut import = Import::new(context, imported)?;
    context.settling(|| {
        let read = import.read(input);
        import.store().and(read)
    })
}

fn import_archive(context: Context, input: &mut dyn Read, imported: &mut Imported) -> Result<()> {
    ArchiveFile::copy(context.config, input, None)?.import(context, imported)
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
    let mut zip = zip::ZipArchive::new(copy).context("the zip file is damaged")?;
    let mut is_export = false;
    for index in 0..zip.len() {
        let mut file = zip.by_index(index)?;
        if file.enclosed_name().is_some_and(|path| is_part_of_export(&path)) {
            is_export = true;
            import_json(context, &mut file, imported)?;
        }
    }
    if !is_export {
        bail!("the zip file holds no conversations.json");
    }
    Ok(())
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
        })
    }

    fn add_all(mut self, mut records: impl Iterator<Item = Result<Record>>) -> Result<()> {
        self.context.settling(|| {
            let added = records.try_for_each(|record| self.add(None, record?, usize::MAX));
            self.store().and(added)
        })
    }
    fn read(&mut self, input: impl BufRead) -> Result<()> {
        let (mut good, mut bad) = (0, 0);
        let mut items = Items::new(input, LONGEST_RECORD)?;
        for item in items.by_ref() {
            let Item { line, json } = item?;
            let Some(json) = json else {
                self.complain(
                    Some(line),
                    format_args!("a session over {} MiB", LONGEST_RECORD >> 20),
                );
                continue;
            };
            match self.take(line, &json, true).with_context(|| format!("line {line}"))? {
                Ok(()) => good += 1,
                Err(error) => {
                    bad += 1;
                    self.exports.spoil(&json);
                    self.complain(Some(line + error.line().max(1) as u64 - 1), cause(&error));
                }
            }
            if good == 0 && bad == MOST_BAD_LINES_AT_START {
                let before = self.imported.problems.len() - bad;
                self.imported.problems.truncate(before + 1);
                bail!(Advice::new("this is not an export that deja can read").hint(
                    "it reads its own JSON Lines and JSON, and the exports of Hermes, deja-vu, ChatGPT and Claude.ai"
                ));
            }
        }
        if let Some(line) = items.open_end().filter(|_| bad == 0) {
            self.complain(Some(line), "the list is cut short");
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
                Ok(record) => self.add(Some(line), record, usize::MAX).map(Ok),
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
                    self.complain(Some(line), cause(&error));
                }
            }
            return Ok(Ok(()));
        }
        match self.exports.take(json) {
            Ok(sessions) => {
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
