//! Collects what an adapter finds in one source, and hands it on in batches of bounded size.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::mem;

use crate::{Details, Environment, Message, Outcome, Request, Role, Title, Usage};

/// How much text is held before it is handed on.
const BATCH_BYTES: usize = 1 << 20;
/// A file of nonsense could otherwise name a new type of record on every line.
const MOST_UNKNOWN_TYPES: usize = 32;
const LONGEST_TYPE_NAME: usize = 60;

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
    /// For calls that were handed on before they ended, by call id. They apply before `messages`.
    pub outcomes: Vec<(String, Outcome)>,
    pub requests: Vec<Request>,
}

impl Part {
    /// Adds the next part of the same session.
    pub fn extend(&mut self, later: Self) {
        for (call_id, outcome) in later.outcomes {
            self.end_call(call_id, outcome);
        }
        self.messages.extend(later.messages);
        let replaced = HashSet::<&str>::from_iter(later.requests.iter().map(|it| it.id.as_str()));
        self.requests.retain(|request| !replaced.contains(request.id.as_str()));
        self.requests.extend(later.requests);
        self.details = later.details;
    }

    fn end_call(&mut self, call_id: String, outcome: Outcome) {
        let is_it = |message: &&mut Message| {
            message.role.is_call() && message.call_id.as_ref() == Some(&call_id)
        };
        let mut latest =
            self.messages.iter_mut().rev().skip_while(|it| !is_it(it)).take_while(is_it).peekable();
        match latest.peek() {
            Some(_) => latest.for_each(|call| call.end(&outcome)),
            None => self.outcomes.push((call_id, outcome)),
        }
    }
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
    /// How many records there were of each type that the adapter does not know.
    pub unknown_types: BTreeMap<String, u64>,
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

    /// Says how the latest call with this id ended. An earlier reading may have pushed that call.
    pub(crate) fn end_call(&mut self, session: &str, call_id: &str, outcome: Outcome) {
        if call_id.is_empty() || outcome == Outcome::default() {
            return;
        }
        self.bytes += [&outcome.files.before, &outcome.files.after]
            .into_iter()
            .flatten()
            .map(String::len)
            .sum::<usize>();
        self.part(session).end_call(call_id.to_owned(), outcome);
    }

    /// Adds a request, or replaces the one with its id. One that used nothing is left out.
    pub(crate) fn add_request(&mut self, session: &str, request: Request) {
        if request.usage != Usage::default() || request.cost.is_some_and(|cost| cost > 0.0) {
            self.bytes += size_of::<Request>();
            let requests = &mut self.part(session).requests;
            // A streamed reply repeats its usage on every line.
            requests.pop_if(|last| last.id == request.id);
            requests.push(request);
        }
    }

    /// Counts a record of a type that the adapter does not know, for `deja doctor` to report. The
    /// adapter must also push its words, as context.
    pub(crate) fn unknown_type(&mut self, name: &str) {
        let types = &mut self.report.unknown_types;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte);
        let is_name = (1..=LONGEST_TYPE_NAME).contains(&name.len()) && name.bytes().all(is_plain);
        let has_room = types.len() < MOST_UNKNOWN_TYPES || types.contains_key(name);
        *types.entry(if is_name && has_room { name } else { "other" }.to_owned()).or_default() += 1;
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
            let (messages, outcomes, requests) = (
                mem::take(&mut part.messages),
                mem::take(&mut part.outcomes),
                mem::take(&mut part.requests),
            );
            Part { messages, outcomes, requests, ..part.clone() }
        };
        let batch: Vec<Part> = self.changed.drain(..).map(take).collect();
        if !batch.is_empty() {
            (self.deliver)(batch);
        }
    }
}
