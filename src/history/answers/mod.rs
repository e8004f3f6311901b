//! Answers drawn from what agents ran and edited.
//!
//! The index names the messages that may matter, and the archive gives those and their neighbours.

mod audience;
mod blame;
mod brief;
mod command;
mod commits;
mod digest;
mod edited_files;
mod episode;
mod error_line;
mod file_commands;
mod fix;
mod habits;
mod hand_back;
mod handoff;
mod highlights;
mod how;
mod journal;
mod markdown;
mod pipeline;
mod purpose;
mod quotation;
mod recall;
mod remedy;
mod restore;
mod secrets;
mod target;
mod task;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
pub use audience::Audience;
pub use blame::{Blame, BlameQuery};
pub use command::without_documents;
pub use commits::{Author, AuthorQuery, Involvement, Sign, Work};
use deja_adapters::Role;
pub use digest::{Digest, DigestQuery};
pub use edited_files::EditedPath;
pub use episode::FixStatus;
pub use fix::Fix;
pub use handoff::{Handoff, HandoffOptions};
pub use how::KnownCommand;
use jiff::Timestamp;
pub use journal::{Day, Entry, Journal, JournalQuery, ProjectDay};
pub use quotation::{quoted, shortened};
pub use remedy::{Remedy, most_relevant};
pub use restore::{Completeness, RestoreQuery, RestoredFile, Version};
pub use secrets::Exposure;

use super::History;
use crate::archive::{Archive, Filter};
use crate::index;
use crate::index::{Anchor, DocumentKey, DocumentKind, Reader, SessionFacts};
use crate::model::{Message, SessionNumber};
use crate::refresh::Progress;

/// Prompts that consist of these words only say to go on with an earlier one.
const ASSENT: &str =
    "again ahead carry continue do fine go good great it keep going lgtm now ok okay on
    please proceed sounds sure thank thanks that try y yeah yep yes you";
const PROMPTS_CONSIDERED: u32 = 5;
/// How many messages after a prompt or an error are still taken to be about it.
const LONGEST_TURN: u32 = 40;

/// The part of the history that passes a filter, as it is at one moment.
struct Corpus<'a> {
    archive: &'a Archive,
    index: &'a Reader,
    /// By session number; `None` for one that does not pass.
    heads: Cow<'a, [Option<SessionFacts>]>,
    /// What a session copied is its original's doing, unless the question is about that very session.
    with_copies: bool,
    /// Only messages of these roles are looked for, unless there are none.
    roles: &'a [Role],
}

impl History {
    fn within<T>(
        &self,
        filter: &Filter,
        progress: &dyn Progress,
        answer: impl Fn(&Corpus) -> Result<T>,
    ) -> Result<T> {
        self.within_corpus(filter, filter.session.is_some(), progress, answer)
    }

    fn within_corpus<T>(
        &self,
        filter: &Filter,
        with_copies: bool,
        progress: &dyn Progress,
        answer: impl Fn(&Corpus) -> Result<T>,
    ) -> Result<T> {
        self.asking_index(progress, |index| {
            let _snapshot = self.archive.snapshot()?;
            let heads = match *filter == Filter::default() {
                true => Cow::Borrowed(index.heads()),
                false => SessionFacts::only(index.heads(), &self.archive.select(filter)?).into(),
            };
            answer(&Corpus {
                archive: &self.archive,
                index,
                heads,
                with_copies,
                roles: &filter.roles,
            })
        })
    }
}

impl Corpus<'_> {
    fn head(&self, session: SessionNumber) -> Option<&SessionFacts> {
        self.heads.get(session.index())?.as_ref()
    }

    fn allows(&self, role: Role) -> bool {
        self.roles.is_empty() || self.roles.contains(&role)
    }

    /// deja's own answers have no role, so they are never admitted.
    fn admits(&self, place: DocumentKey, roles: &[Role]) -> bool {
        matches!(place.kind(), DocumentKind::Message(role) if roles.contains(&role) && self.allows(role))
            && (self.with_copies || !place.is_copy())
            && self.head(place.session()).is_some()
    }

    /// The messages of these roles that hold the text's words in a row. Of output, also a few that do not.
    fn places(&self, text: &str, anchor: Anchor, roles: &[Role]) -> Result<Vec<DocumentKey>> {
        Ok(self.index.places(&index::phrase(text), anchor, |place| self.admits(place, roles))?)
    }

    /// The messages of these roles that hold any of the phrases, in order.
    fn places_of_any(
        &self,
        phrases: impl IntoIterator<Item: AsRef<str>>,
        roles: &[Role],
    ) -> Result<Vec<DocumentKey>> {
        let mut places = Vec::new();
        for phrase in phrases {
            places.extend(self.places(phrase.as_ref(), Anchor::Anywhere, roles)?);
        }
        places.sort();
        places.dedup();
        Ok(places)
    }

    /// Sorts the most recent session first.
    fn recency(&self, session: SessionNumber) -> impl Ord + use<> {
        Reverse((self.head(session).map(|head| head.updated), session))
    }

    /// Stands in for the time of a message that has none.
    fn updated(&self, session: SessionNumber) -> Option<Timestamp> {
        Timestamp::from_second(self.head(session)?.updated)
            .ok()
            .filter(|it| *it > Timestamp::UNIX_EPOCH)
    }

    fn message(&self, place: DocumentKey) -> Result<Option<Message>> {
        self.archive.message(place.session(), place.position())
    }

    /// The position of the next prompt, or where the agent's work has moved on to other things.
    fn end_of_turn(&self, session: SessionNumber, from: u32) -> Result<u32> {
        let roles = self.archive.roles(session, from..from + LONGEST_TURN)?;
        Ok(from + roles.iter().take_while(|&&role| role != Role::User).count() as u32)
    }

    /// What the user had asked for when this position was reached.
    fn prompt_before(&self, session: SessionNumber, position: u32) -> Result<Option<Message>> {
        let mut prompts =
            self.archive.last_messages(session, Role::User, 0..position, PROMPTS_CONSIDERED)?;
        let telling = prompts.iter().rposition(|prompt| !is_assent(&prompt.text));
        prompts.truncate(telling.map_or(usize::MAX, |index| index + 1));
        Ok(prompts.pop())
    }
}

fn is_assent(prompt: &str) -> bool {
    prompt.len() < 40 && index::phrase(prompt).iter().all(|word| is_among(word, ASSENT))
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

fn on_page<T>(items: impl IntoIterator<Item = T>, page: &Range<usize>) -> impl Iterator<Item = T> {
    items.into_iter().take(page.end).skip(page.start)
}
