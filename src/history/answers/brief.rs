//! What an agent that starts in a project should know.

use anyhow::Result;
use deja_adapters::{Kind, Role};
use serde::Serialize;

use super::audience::Audience;
use super::command::Line;
use super::habits::{Check, RecurringError, fixing_steps};
use super::markdown::{self, Block, Section, code, line};
use super::{Corpus, is_assent};
use crate::archive::{Filter, Project};
use crate::common::files::file_name;
use crate::history::History;
use crate::index::DIGEST_MARK;
use crate::model::{Message, Note, Session, SessionNumber};
use crate::refresh::Progress;

/// In bytes.
const BUDGET: usize = 1600;
const MOST_RECENT: usize = 3;
const MOST_PINNED: usize = 3;
const LONGEST_NOTE: usize = 280;
/// Habits are learned from this many of the latest sessions.
const SESSIONS_READ: usize = 8;
const LONGEST_ENDING: usize = 130;
const LONGEST_CODE: usize = 100;
/// Enough of an id to tell it from the others.
const SHORT_ID: usize = 13;

#[derive(Serialize)]
pub struct Brief {
    pub notes: Vec<Note>,
    pub pinned: Vec<Ending>,
    pub recent: Vec<Ending>,
    pub commands: Vec<Check>,
    pub errors: Vec<RecurringError>,
    /// As much of the above as fits in about 1.5 KB. It is empty if they are.
    pub markdown: String,
}

/// A session, and where it stopped.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Ending {
    pub session: Session,
    /// The start of its last reply, or of a later prompt that got none.
    pub last: Option<Message>,
}

impl History {
    pub fn brief(
        &self,
        project: &Project,
        audience: &Audience,
        progress: &dyn Progress,
    ) -> Result<Brief> {
        let filter = Filter { projects: vec![project.clone()], ..Filter::default() };
        let (numbers, pins) = (self.archive.select_notable(&filter)?, self.archive.pinned()?);
        let with_pin = numbers.iter().copied().filter(|number| pins.contains(number));
        let pinned = self.first_sessions(with_pin, MOST_PINNED, project, audience)?;
        let latest =
            self.first_sessions(numbers.iter().copied(), SESSIONS_READ, project, audience)?;
        let notes = self.standing_notes(project, audience)?;
        self.within(&Filter::default(), progress, |corpus| {
            let chats = latest.iter().filter(|it| it.kind == Kind::Chat && !pinned.contains(it));
            let chats = chats.take(MOST_RECENT);
            let mut brief = Brief {
                notes: notes.clone(),
                pinned: pinned.iter().map(|it| corpus.ending_of(it)).collect::<Result<_>>()?,
                recent: chats.map(|it| corpus.ending_of(it)).collect::<Result<_>>()?,
                commands: corpus.checks(&latest)?,
                errors: corpus.recurring_errors(&latest)?,
                markdown: String::new(),
            };
            brief.markdown = self.markdown_of(&brief);
            Ok(brief)
        })
    }

    /// Of several that were promoted from one session, only the last.
    fn standing_notes(&self, project: &Project, audience: &Audience) -> Result<Vec<Note>> {
        let filter = Filter { projects: vec![project.clone()], ..Filter::default() };
        let mut standing: Vec<Note> = Vec::new();
        for note in self.notes(&filter)? {
            let source = note.session.promoted_from();
            let is_outdated =
                source.is_some() && standing.iter().any(|it| it.session.promoted_from() == source);
            if !is_outdated
                && !note.session.is_merely_beneath(project)
                && self.may_hear_of(audience, &note.session)?
            {
                standing.push(note);
            }
        }
        Ok(standing)
    }

    /// The first of these that the audience may hear of, and only one of each conversation or title.
    fn first_sessions(
        &self,
        numbers: impl Iterator<Item = SessionNumber>,
        most: usize,
        project: &Project,
        audience: &Audience,
    ) -> Result<Vec<Session>> {
        let mut latest: Vec<Session> = Vec::new();
        for number in numbers {
            let Some(session) = self.archive.session(number)? else { continue };
            let is_copy = latest.iter().any(|it| {
                (it.family.is_some() && it.family == session.family)
                    || it.title() == session.title()
            });
            if !is_copy
                && !session.is_merely_beneath(project)
                && self.may_hear_of(audience, &session)?
            {
                latest.push(session);
            }
            if latest.len() == most {
                break;
            }
        }
        Ok(latest)
    }

    fn markdown_of(&self, brief: &Brief) -> String {
        let section = |heading, weight, items: Vec<String>| Section {
            heading,
            weight,
            entries: items.into_iter().map(Block::Item).collect(),
        };
        let endings = |endings: &[Ending]| endings.iter().map(|it| self.describe(it)).collect();
        let sections = [
            section("Notes", 6, brief.notes.iter().map(describe_note).collect()),
            section("Pinned sessions", 3, endings(&brief.pinned)),
            section("Recent sessions", 4, endings(&brief.recent)),
            section("Commands that worked", 2, brief.commands.iter().map(describe_check).collect()),
            section("Errors that came back", 2, brief.errors.iter().map(describe_error).collect()),
        ];
        match markdown::fit(&sections, BUDGET - DIGEST_MARK.len() - 1) {
            nothing if nothing.is_empty() => nothing,
            text => format!("{text}{DIGEST_MARK}\n"),
        }
    }

    fn describe(&self, Ending { session, last }: &Ending) -> String {
        let id = session.id();
        let stop = last.as_ref().map(|last| match last.role {
            Role::User => format!(". Unanswered: {}", last.text),
            _ => format!(". Ended: {}", last.text),
        });
        format!(
            "{} {}{}",
            code(&id[..id.floor_char_boundary(SHORT_ID)], SHORT_ID),
            self.mention(session),
            stop.unwrap_or_default()
        )
    }
}

impl Corpus<'_> {
    fn ending_of(&self, session: &Session) -> Result<Ending> {
        let last = |role, from| self.archive.last_messages(session.number, role, from..u32::MAX, 1);
        let reply = last(Role::Assistant, 0)?.pop();
        let prompt = last(Role::User, reply.as_ref().map_or(0, |it| it.number))?.pop();
        // A slash command, such as `/exit`, wants no reply.
        let request = prompt.filter(|it| !is_assent(&it.text) && !it.text.starts_with('/'));
        let last =
            request.or(reply).map(|it| Message { text: line(&it.text, LONGEST_ENDING), ..it });
        Ok(Ending { session: session.clone(), last })
    }
}

fn describe_note(Note { session, text, .. }: &Note) -> String {
    let author = if session.is_agents_note() { "(an agent's note) " } else { "" };
    format!("{author}{}", line(text, LONGEST_NOTE))
}

fn describe_check(Check { command, folder }: &Check) -> String {
    let place = folder.as_ref().map(|folder| format!(" in {}", code(folder, LONGEST_CODE)));
    code(command, LONGEST_CODE) + &place.unwrap_or_default()
}

fn describe_error(RecurringError { episode, .. }: &RecurringError) -> String {
    let describe = |step: &Message| match step.path.as_deref() {
        Some(path) => format!("editing {}", code(file_name(path), LONGEST_CODE)),
        None => code(Line::new(&step.text).text, LONGEST_CODE),
    };
    let mut steps = Vec::from_iter(fixing_steps(episode).iter().map(describe));
    steps.dedup();
    format!("{}: fixed by {}", code(&episode.line, LONGEST_CODE), steps.join(", "))
}
