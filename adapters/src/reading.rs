//! Collects what an adapter finds in one source, and hands it on in batches of bounded size.

use std::collections::HashMap;
use std::fmt::Display;
use std::mem;

use crate::{Details, Environment, Message, Role, Title};

/// How much text is held before it is handed on.
const BATCH_BYTES: usize = 1 << 20;

/// What the last reading of a source left for this one. Bookmarks and marks are stored as they are,
/// so they may hold numbers, hashes and ids, but no text from a transcript.
#[derive(Debug, Default)]
pub struct Earlier {
    /// Where in the source it stopped.
    pub bookmark: Option<String>,
    /// The state in which it found each session, by id.
    pub marks: HashMap<String, String>,
}

/// Consecutive messages of one session, with all that is known about the session so far.
#[derive(Clone, Debug, Default)]
pub struct Part {
    pub id: String,
    pub details: Details,
    /// Whether this reading left out messages that an earlier one gave.
    pub continued: bool,
    pub messages: Vec<Message>,
    /// Exit codes for commands that were handed on before they ended, by message id.
    pub exit_codes: Vec<(String, i32)>,
}

/// A title that lies in another source than its session.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub of: Labelled,
    pub title: Title,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Labelled {
    Session(String),
    /// Whichever session in the same folder has the message with this id.
    Message(String),
}

/// Records that could not be read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Skipped {
    pub count: u64,
    pub first_cause: Option<String>,
}

/// What a reading found besides the parts.
#[derive(Debug, Default)]
pub struct Report {
    /// The ids of the sessions in the source.
    pub held: Vec<String>,
    /// Whether the start of the source was left out, so that `held` may be incomplete.
    pub continued: bool,
    pub bookmark: Option<String>,
    /// The marks that changed, by session id.
    pub marks: Vec<(String, String)>,
    pub labels: Vec<Label>,
    pub skipped: Skipped,
}

pub struct Reading<'a> {
    pub environment: &'a Environment,
    pub earlier: &'a Earlier,
    deliver: &'a mut dyn FnMut(Vec<Part>),
    parts: Vec<Part>,
    part_by_id: HashMap<String, usize>,
    /// The parts that changed since the last batch; may hold repeats.
    changed: Vec<usize>,
    bytes: usize,
    report: Report,
}

impl<'a> Reading<'a> {
    pub fn new(
        environment: &'a Environment,
        earlier: &'a Earlier,
        deliver: &'a mut dyn FnMut(Vec<Part>),
    ) -> Self {
        Self {
            environment,
            earlier,
            deliver,
            parts: Vec::new(),
            part_by_id: HashMap::new(),
            changed: Vec::new(),
            bytes: 0,
            report: Report::default(),
        }
    }

    /// The details of a session, to fill in. Naming a session says that the source holds it.
    pub(crate) fn details(&mut self, session: &str) -> &mut Details {
        &mut self.part(session).details
    }

    /// Adds the session's next message, unless it is blank.
    pub(crate) fn push(&mut self, session: &str, message: Message) {
        if message.role != Role::Edit && message.text.trim().is_empty() {
            return;
        }
        // Before the push, so that a command's outcome usually finds it still here.
        if self.bytes >= BATCH_BYTES {
            self.flush();
        }
        self.bytes += message.text.len() + size_of::<Message>();
        self.part(session).messages.push(message);
    }

    /// Gives the outcome of the command with this message id, which an earlier reading may have pushed.
    pub(crate) fn set_exit_code(&mut self, session: &str, command_id: &str, exit_code: i32) {
        let part = self.part(session);
        match part.messages.iter_mut().rfind(|message| message.id.as_deref() == Some(command_id)) {
            Some(command) => command.exit_code = Some(exit_code),
            None => part.exit_codes.push((command_id.to_owned(), exit_code)),
        }
    }

    pub(crate) fn label(&mut self, label: Label) {
        self.report.labels.push(label);
    }

    /// Counts a damaged record. The cause must not quote it.
    pub(crate) fn skip(&mut self, cause: impl Display) {
        self.report.skipped.count += 1;
        self.report.skipped.first_cause.get_or_insert_with(|| cause.to_string());
    }

    /// Says, before anything else, that this reading goes on from the earlier bookmark.
    pub(crate) fn continue_source(&mut self) {
        self.report.continued = true;
    }

    pub(crate) fn set_bookmark(&mut self, bookmark: String) {
        self.report.bookmark = Some(bookmark);
    }

    /// Says that the session is still there, as its earlier mark describes it.
    pub(crate) fn keep_session(&mut self, session: &str) {
        self.report.held.push(session.to_owned());
    }

    /// Says, before its messages, that they follow those which its earlier mark stands for.
    pub(crate) fn continue_session(&mut self, session: &str) {
        self.part(session).continued = true;
    }

    pub(crate) fn set_mark(&mut self, session: &str, mark: String) {
        self.report.marks.push((session.to_owned(), mark));
    }

    /// Hands on the last batch.
    pub fn finish(mut self) -> Report {
        self.flush();
        self.report.held.extend(self.parts.into_iter().map(|part| part.id));
        self.report
    }

    fn part(&mut self, session: &str) -> &mut Part {
        if let Some(&last) = self.changed.last()
            && self.parts[last].id == session
        {
            return &mut self.parts[last];
        }
        let index = *self.part_by_id.entry(session.to_owned()).or_insert(self.parts.len());
        if index == self.parts.len() {
            let continued = self.report.continued;
            self.parts.push(Part { id: session.to_owned(), continued, ..Part::default() });
        }
        self.changed.push(index);
        &mut self.parts[index]
    }

    fn flush(&mut self) {
        self.bytes = 0;
        self.changed.sort_unstable();
        self.changed.dedup();
        let take = |index: usize| {
            let part: &mut Part = &mut self.parts[index];
            let (messages, exit_codes) =
                (mem::take(&mut part.messages), mem::take(&mut part.exit_codes));
            Part { messages, exit_codes, ..part.clone() }
        };
        let batch: Vec<Part> = self.changed.drain(..).map(take).collect();
        if !batch.is_empty() {
            (self.deliver)(batch);
        }
    }
}
