//! Brings the index up to the archive.

use std::mem;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result};
use deja_adapters::{Kind, Role};
use tantivy::directory::MmapDirectory;
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy, NoMergePolicy, UserOperation};
use tantivy::schema::{Field, OwnedValue};
use tantivy::{Document, Index, IndexSettings, IndexWriter, SegmentReader, Term};

use super::layout::{self, DocumentKey, DocumentKind, Fields, SessionFacts, TOKENIZER};
use super::tokens::{CodeAndProse, SnakeCase};
use super::{Coverage, FORMAT, damage, discard, echo, indexed_position};
use crate::archive::{Archive, Change, Position, SessionMessage, Writer};
use crate::common::files;
use crate::common::logging::Timer;
use crate::model::SessionNumber;

/// What the indexing threads may use together. More would give fewer, larger segments.
const MEMORY_BUDGET: usize = 128 << 20;
const MOST_THREADS: usize = 4;
/// Fewer messages than this are not worth a second thread, and the second segment that it makes.
const MESSAGES_PER_THREAD: i64 = 2000;
const BATCH_BYTES: usize = 256 << 10;
const WAITING_BATCHES: usize = 32;

/// Indexes what the archive has gained, and erases what it has lost. A damaged index is built again.
pub fn catch_up(folder: &Path, writer: &Writer) -> Result<()> {
    match indexed_position(folder, writer)? {
        Some(indexed) if indexed == writer.position()? => Ok(()),
        Some(indexed) => {
            update(folder, writer, indexed).or_else(|error| start_over(folder, writer, error))
        }
        None => discard(folder).and_then(|()| update(folder, writer, Position::default())),
    }
    .with_context(|| format!("cannot update the search index in {}", folder.display()))
}

/// Indexes the whole archive again. Searches use the old index until the new one is complete.
pub fn rebuild(folder: &Path, writer: &Writer) -> Result<()> {
    update(folder, writer, Position::default())
        .or_else(|error| start_over(folder, writer, error))
        .with_context(|| format!("cannot build the search index in {}", folder.display()))
}

/// An index that is sound stays, since the cause then lies elsewhere: a full disk, say.
fn start_over(folder: &Path, archive: &Archive, error: anyhow::Error) -> Result<()> {
    if damage(folder).is_none() {
        return Err(error);
    }
    discard(folder)?;
    update(folder, archive, Position::default())
}

fn update(folder: &Path, archive: &Archive, from: Position) -> Result<()> {
    let _timer = Timer::start("indexing");
    let to = archive.position()?;
    let mut update = Update::begin(folder, archive, to.message - from.message)?;
    if from == Position::default() {
        update.writer.delete_all_documents()?;
    } else if let erased @ [_, ..] = &archive.erased_since(from.revision)?[..] {
        update.erase(erased, from)?;
    }

    let changes = archive.changes_since(from.revision)?;
    for change in &changes {
        let field = if change.rewritten { update.fields.session } else { update.fields.head };
        if from != Position::default() {
            update.writer.delete_term(Term::from_field_u64(field, change.session.0.into()));
        }
    }
    for change in changes {
        if change.rewritten && from.message > 0 {
            archive
                .each_searchable_of(change.session, from.message, |row| update.add_message(row))?;
        }
        if !change.excluded {
            update.add_head(change)?;
        }
    }
    archive.each_searchable(from.message + 1..=to.message, |row| update.add_message(row))?;
    update.commit(to)?;
    Ok(update.writer.wait_merging_threads()?)
}

struct Update<'a> {
    archive: &'a Archive,
    writer: IndexWriter<IndexDocument>,
    fields: Fields,
    batch: Vec<IndexDocument>,
    batch_bytes: usize,
    /// tantivy's own queue is bounded in documents, not bytes, so deja counts the batches that wait in it.
    waiting_batches: usize,
    batch_done: (Sender<()>, Receiver<()>),
    /// The last message added: its session and number, and whether it asked deja.
    previous: Option<(SessionNumber, u32, bool)>,
}

impl<'a> Update<'a> {
    fn begin(folder: &Path, archive: &'a Archive, new_messages: i64) -> Result<Self> {
        files::create_folder(folder)?;
        let (schema, fields) = layout::schema();
        // Nothing is stored, so the store needs no thread of its own.
        let settings =
            IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
        let index = Index::builder()
            .schema(schema)
            .settings(settings)
            .open_or_create(MmapDirectory::open(folder)?)?;
        index.tokenizers().register(TOKENIZER, CodeAndProse);

        let useful = usize::try_from(new_messages / MESSAGES_PER_THREAD)?;
        let threads = useful.clamp(1, rayon::current_num_threads().min(MOST_THREADS));
        let budget = if useful == 0 { 15_000_000 } else { MEMORY_BUDGET / threads };
        let options = IndexWriterOptions::builder()
            .num_worker_threads(threads)
            .memory_budget_per_thread(budget)
            .num_merge_threads(1);
        let writer = index.writer_with_options(options.build())?;
        // A killed run can leave a file under the very name that this one will choose.
        writer.garbage_collect_files().wait()?;
        writer.set_merge_policy(Box::new(merge_policy()));
        let (batch, batch_done) = (Vec::new(), mpsc::channel());
        Ok(Self {
            archive,
            writer,
            fields,
            batch,
            batch_bytes: 0,
            waiting_batches: 0,
            batch_done,
            previous: None,
        })
    }

    /// A deletion only hides, so every segment that ever held one of the sessions is written anew.
    /// The index keeps its old position meanwhile: after a crash, all of this is done again.
    fn erase(&mut self, sessions: &[SessionNumber], position: Position) -> Result<()> {
        let term =
            |&session: &SessionNumber| Term::from_field_u64(self.fields.session, session.0.into());
        let terms: Vec<Term> = sessions.iter().map(term).collect();
        self.writer.set_merge_policy(Box::new(NoMergePolicy));
        for term in &terms {
            self.writer.delete_term(term.clone());
        }
        self.commit(position)?;
        for segment in self.writer.index().searchable_segments()? {
            let id = segment.id();
            let postings = SegmentReader::open(&segment)?.inverted_index(self.fields.session)?;
            if terms.iter().any(|term| postings.doc_freq(term).is_ok_and(|count| count > 0)) {
                self.writer.merge(&[id]).wait()?;
            }
        }
        self.writer.set_merge_policy(Box::new(merge_policy()));
        Ok(())
    }

    fn add_message(
        &mut self,
        SessionMessage { session, message, is_copy, .. }: SessionMessage,
    ) -> Result<()> {
        let asks = echo::asks_deja(&message);
        let answers = message.role == Role::Tool
            && self.is_question(session, message.call.unwrap_or(message.number - 1))?;
        self.previous = Some((session, message.number, asks));
        let kind =
            match asks || answers || (message.role != Role::Context && echo::quotes_deja(&message))
            {
                true => DocumentKind::Echo,
                false => DocumentKind::Message(message.role),
            };
        let text = match message.path {
            Some(path) => path + "\n" + &message.text,
            None => message.text,
        };
        let snake_case = if message.role == Role::Tool {
            SnakeCase::PartsOnly
        } else {
            SnakeCase::WholeAndParts
        };
        let key = DocumentKey::new(session, message.number - 1, kind);
        self.add(if is_copy { key.as_copy() } else { key }, snake_case.attach_to(text), [])
    }

    /// Whether the message with this number asked deja.
    fn is_question(&self, session: SessionNumber, number: u32) -> Result<bool> {
        Ok(match (self.previous, number.checked_sub(1)) {
            (Some((same, before, asked)), _) if (same, before) == (session, number) => asked,
            (_, Some(before)) => {
                self.archive.message(session, before)?.is_some_and(|it| echo::asks_deja(&it))
            }
            (_, None) => false,
        })
    }

    fn add_head(&mut self, change: Change) -> Result<()> {
        let head = SessionFacts {
            started: change.started.unwrap_or_default().as_second(),
            updated: change.updated.unwrap_or_default().as_second(),
            bytes: change.text_bytes,
            conversation_bytes: change.conversation_bytes,
            conversation_messages: change.conversation_messages,
            job: change.opening.unwrap_or_default() as u32,
            is_chat: change.kind == Kind::Chat,
            is_note: change.kind == Kind::Note,
            family: change.family,
        };
        let columns = self.fields.head_columns.into_iter().zip(head.to_columns());
        let numbers = columns.chain([(self.fields.head, change.session.0.into())]);
        self.add(
            DocumentKey::new(change.session, 0, DocumentKind::Title),
            SnakeCase::WholeAndParts.attach_to(change.title),
            numbers,
        )
    }

    fn add(
        &mut self,
        place: DocumentKey,
        text: String,
        numbers: impl IntoIterator<Item = (Field, u64)>,
    ) -> Result<()> {
        self.batch_bytes += text.len() + 64;
        let own = [(self.fields.place, place.0), (self.fields.session, place.session().0.into())];
        let numbers = own.into_iter().chain(numbers).map(|(field, number)| (field, number.into()));
        let values = numbers.chain([(self.fields.text, text.into())]).collect();
        self.batch.push(IndexDocument { values, _signal: None });
        if self.batch_bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let Some(last) = self.batch.last_mut() else { return Ok(()) };
        last._signal = Some(SignalOnDrop(self.batch_done.0.clone()));
        self.batch_bytes = 0;
        self.writer.run(mem::take(&mut self.batch).into_iter().map(UserOperation::Add))?;
        self.waiting_batches += 1;
        // With a timeout, since a queue whose workers have failed never empties. The next batch reports it.
        if self.waiting_batches >= WAITING_BATCHES
            && self.batch_done.1.recv_timeout(Duration::from_secs(2)).is_ok()
        {
            self.waiting_batches -= 1;
        }
        Ok(())
    }

    fn commit(&mut self, position: Position) -> Result<()> {
        self.flush()?;
        let mut commit = self.writer.prepare_commit()?;
        commit.set_payload(&serde_json::to_string(&Coverage { format: FORMAT, position })?);
        commit.commit()?;
        Ok(())
    }
}

/// Small refreshes merge among themselves, cheaply, and leave the large segments alone.
fn merge_policy() -> LogMergePolicy {
    let mut policy = LogMergePolicy::default();
    policy.set_min_num_segments(4);
    policy.set_min_layer_size(200);
    policy.set_level_log_size(2.0);
    policy.set_max_docs_before_merge(10_000);
    policy
}

struct IndexDocument {
    values: Vec<(Field, OwnedValue)>,
    /// On the last document of a batch.
    _signal: Option<SignalOnDrop>,
}

struct SignalOnDrop(Sender<()>);

impl Drop for SignalOnDrop {
    fn drop(&mut self) {
        // The update may have ended already.
        let _ = self.0.send(());
    }
}

impl Document for IndexDocument {
    type Value<'a> = &'a OwnedValue;
    type FieldsValuesIter<'a> = std::iter::Map<
        std::slice::Iter<'a, (Field, OwnedValue)>,
        fn(&'a (Field, OwnedValue)) -> (Field, &'a OwnedValue),
    >;

    fn iter_fields_and_values(&self) -> Self::FieldsValuesIter<'_> {
        self.values.iter().map(|(field, value)| (*field, value))
    }
}
