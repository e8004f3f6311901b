//! A session's messages as a front shows them: those of some roles, and a part at a time.

use std::ops::RangeBounds;

use anyhow::Result;
use deja_adapters::Role;
use foldhash::HashSet;

use super::History;
use super::conversation::{Passage, SPEECH, ToolRun};
use crate::model::{Message, MessageMeta, Session, SessionNumber, reading_order};

#[derive(Clone, Copy)]
pub enum Sequence {
    /// By number, for programs.
    Stored,
    /// With each result under its call, for people.
    Reading,
}

/// The order of a session's messages. Their text is loaded only when it is asked for, so a huge session
/// starts to show at once.
pub struct Outline<'a> {
    history: &'a History,
    session: SessionNumber,
    entries: Vec<Entry>,
    /// The roles that are shown. None stands for all but context.
    roles: Vec<Role>,
    with_context: bool,
    with_tool_runs: bool,
}

struct Entry {
    number: u32,
    /// `None` if the message is damaged.
    meta: Option<MessageMeta>,
}

impl Entry {
    fn has(&self, role: Role) -> bool {
        self.meta.is_some_and(|meta| meta.role == role)
    }
}

impl History {
    /// By its number, from 1.
    pub fn message(&self, session: &Session, number: u32) -> Result<Option<Message>> {
        self.archive.message(session.number, number.saturating_sub(1))
    }

    pub fn outline(&self, session: &Session, sequence: Sequence) -> Result<Outline<'_>> {
        let messages = Vec::from_iter(
            self.archive.readable_messages(session.number)?.into_iter().map(|it| Some(it?.meta)),
        );
        let positions = match sequence {
            Sequence::Stored => (0..messages.len() as u32).collect(),
            Sequence::Reading => reading_order(&messages),
        };
        let entry =
            |position: u32| Entry { number: position + 1, meta: messages[position as usize] };
        Ok(Outline {
            history: self,
            session: session.number,
            entries: positions.into_iter().map(entry).collect(),
            roles: Vec::new(),
            with_context: false,
            with_tool_runs: false,
        })
    }
}

impl Outline<'_> {
    pub fn with_context(self, with_context: bool) -> Self {
        Self { with_context, ..self }
    }

    /// Shows only these roles, unless there are none.
    pub fn with_roles(self, roles: &[Role]) -> Self {
        Self { roles: roles.to_vec(), ..self }
    }

    /// Shows only prompts and replies. [`passages`](Self::passages) sums up what lies between them.
    pub fn conversation(self) -> Self {
        Self { with_tool_runs: true, ..self.with_roles(&SPEECH) }
    }

    /// Turns context on if the message with this number is context.
    pub fn showing(self, number: Option<u32>) -> Self {
        let is_context =
            self.entries.iter().any(|it| Some(it.number) == number && it.has(Role::Context));
        Self { with_context: self.with_context || is_context, ..self }
    }

    pub fn len(&self) -> usize {
        self.entries.iter().filter(|entry| self.shows(entry)).count()
    }

    /// How many messages have this role, shown or not.
    pub fn count(&self, role: Role) -> usize {
        self.entries.iter().filter(|entry| entry.has(role)).count()
    }

    /// How many messages are shown before the one with this number.
    pub fn index_of(&self, number: u32) -> usize {
        let before = self.entries.iter().take_while(|entry| entry.number != number);
        before.filter(|entry| self.shows(entry)).count()
    }

    /// The number of each message that is shown, in order, and whether it is a prompt.
    pub fn numbers(&self) -> impl Iterator<Item = (u32, bool)> {
        let shown = self.entries.iter().filter(|entry| self.shows(entry));
        shown.map(|entry| (entry.number, entry.has(Role::User)))
    }

    /// The part may reach past the end.
    pub fn messages(&self, part: impl RangeBounds<usize>) -> impl Iterator<Item = Result<Message>> {
        let shown = self.entries.iter().filter(|entry| self.shows(entry)).enumerate();
        let in_part = shown.filter(move |(index, _)| part.contains(index));
        in_part.filter_map(|(_, entry)| self.load(entry).transpose())
    }

    /// The same messages and, in a conversation, the run of tool calls after each.
    pub fn passages(&self, part: impl RangeBounds<usize>) -> impl Iterator<Item = Result<Passage>> {
        let mut shown = 0usize;
        // Each stretch is a message that is shown, and the hidden ones after it. Only the first may lack
        // such a message, and then it goes with the second.
        let stretches = self.entries.chunk_by(|_, next| !self.shows(next)).filter(move |stretch| {
            shown += usize::from(self.shows(&stretch[0]));
            part.contains(&shown.saturating_sub(1))
        });
        stretches.flat_map(|stretch| {
            let message = self.shows(&stretch[0]).then(|| self.load(&stretch[0]));
            let run = self.with_tool_runs.then(|| self.tool_run(stretch));
            let message = message.and_then(Result::transpose).map(|it| it.map(Passage::Message));
            let run = run.and_then(Result::transpose).map(|it| it.map(Passage::ToolRun));
            message.into_iter().chain(run)
        })
    }

    fn tool_run(&self, stretch: &[Entry]) -> Result<Option<ToolRun>> {
        let known = stretch.iter().filter_map(|entry| Some((entry.number, entry.meta?)));
        let Some(mut run) = ToolRun::of(known) else { return Ok(None) };
        let mut seen = HashSet::default();
        for entry in stretch.iter().filter(|entry| entry.has(Role::Edit)) {
            let path = self.load(entry)?.filter(|edit| !edit.has_failed()).and_then(|it| it.path);
            run.files.extend(path.filter(|path| seen.insert(path.clone())));
        }
        Ok(Some(run))
    }

    fn load(&self, entry: &Entry) -> Result<Option<Message>> {
        self.history.archive.message(self.session, entry.number - 1)
    }

    /// A damaged message is always shown, since it may have had any role.
    fn shows(&self, entry: &Entry) -> bool {
        entry.meta.is_none_or(|meta| match meta.role {
            role if self.roles.contains(&role) => true,
            Role::Context => self.with_context,
            _ => self.roles.is_empty(),
        })
    }
}
