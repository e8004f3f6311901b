//! Keeping, changing and listing notes.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use deja_adapters::{Kind, NOTES_AGENT, NoteState, Relation, Role, SessionKey};
use jiff::Timestamp;

use super::answers::shortened;
use super::{History, Listing};
use crate::archive::{Filter, Notes, Project};
use crate::common::advice::Advice;
use crate::common::git;
use crate::common::paths::is_within;
use crate::merge::Edit;
use crate::model::{
    AGENT_CHANNEL, MachineNumber, NewMessage, Note, Origin, Session, SessionNumber,
};
use crate::refresh::{self, Progress};
use crate::search;

/// In bytes.
const LONGEST_NOTE: usize = 16 << 10;
/// How much of a session's last reply a note takes, if it is given no text.
const LONGEST_CONCLUSION: usize = 600;

pub struct Draft<'a> {
    pub text: &'a str,
    pub tags: &'a [String],
    pub author: Author,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    User,
    Agent,
}

impl History {
    /// An agent, if this process runs in one's shell.
    pub fn author(&self) -> Author {
        if search::is_called_by_agent(self.environment()) { Author::Agent } else { Author::User }
    }

    /// Without a project, the note is for every one. A note that is there already is not kept twice.
    pub fn remember(
        &self,
        draft: &Draft,
        project: Option<&Project>,
        progress: &dyn Progress,
    ) -> Result<Note> {
        let place = |project| self.placed_for(draft.author, project);
        let blank = project.map(place).transpose()?.unwrap_or_default();
        let text = self.config.redactor()?.redact(draft.text.trim());
        let is_same = |note: &Note| {
            note.text == *text
                && note.session.cwd == blank.cwd
                && !note.session.is_deja_vus_note()
                && (draft.author == Author::Agent || !note.session.is_agents_note())
        };
        match self.notes(&Filter::default())?.into_iter().find(is_same) {
            Some(note) if draft.tags.is_empty() => Ok(note),
            Some(note) => {
                Ok(Note { session: self.retag(&note.session, draft.tags, &[], progress)?, ..note })
            }
            None => self.keep(blank, &new_id()?, draft, progress),
        }
    }

    /// A blank text stands for that of the session's last note, or else for its title and last reply.
    pub fn promote(
        &self,
        source: &Session,
        state: NoteState,
        draft: &Draft,
        progress: &dyn Progress,
    ) -> Result<Note> {
        if source.is_note() {
            bail!(
                Advice::new(format!("{} is a note already", source.id()))
                    .hint("change it with `deja remember --edit ID TEXT`")
            );
        }
        self.require_no_held_pattern_to("this note cannot be saved")?;
        let reason = match (draft.text.trim(), &source.lifecycle) {
            ("", Some(earlier)) => earlier.reason.clone(),
            ("", None) => self.conclusion(source)?,
            (text, _) => text.to_owned(),
        };
        let blank = Session {
            parent: Some(format!("{}:{}", source.agent, source.key.as_stored()).into()),
            relation: Some(Relation::Note),
            ..self.placed_with(source)?
        };
        self.keep(
            blank,
            &new_id()?,
            &Draft { text: &state.prefixed_to(&reason), ..*draft },
            progress,
        )
    }

    /// A sync only ever adds messages. So the new text becomes a session of its own with the same id,
    /// and the old one is forgotten, on every machine.
    pub fn edit_note(&self, old: &Session, draft: &Draft, progress: &dyn Progress) -> Result<Note> {
        if !old.is_note() {
            bail!(
                Advice::new(format!("{} is a session, not a note", old.id()))
                    .hint("`deja remember --list` shows the notes")
            );
        } else if old.is_deja_vus_note() {
            bail!(
                Advice::new(format!("{} is in deja-vu's file, which deja only reads", old.id()))
                    .hint("edit that file, or forget this note and remember a new one")
            );
        }
        let state = self.archive.notes_in(old)?.first().map(|it| NoteState::split(&it.text).0);
        let text = match (NoteState::split(draft.text.trim()), state) {
            ((NoteState::Accepted, text), Some(state))
                if old.promoted_from().is_some() && !text.is_empty() =>
            {
                state.prefixed_to(text)
            }
            _ => draft.text.to_owned(),
        };
        let new = self.keep(old.clone(), old.id(), &Draft { text: &text, ..*draft }, progress)?;
        self.forget(&self.plan_forget(vec![old.clone()])?, progress)?;
        Ok(new)
    }

    /// Those that pass, and those for every project. Pinned ones come first, and then the latest.
    pub fn notes(&self, filter: &Filter) -> Result<Vec<Note>> {
        let filter = Filter { kinds: vec![Kind::Note], notes: Notes::WithGlobal, ..filter.clone() };
        let sessions = self.list_pinned_first(&filter, true, 0..usize::MAX)?.sessions;
        let notes = sessions.iter().map(|session| self.archive.notes_in(session));
        Ok(notes.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Like [`list`](Self::list), but for the sessions with the tag `pinned`.
    pub fn list_pinned_first(
        &self,
        filter: &Filter,
        everything: bool,
        page: Range<usize>,
    ) -> Result<Listing> {
        let _snapshot = self.archive.snapshot()?;
        self.page_of(&self.pinned_first(filter, everything)?, page)
    }

    /// The order of that list.
    pub fn pinned_first(&self, filter: &Filter, everything: bool) -> Result<Vec<SessionNumber>> {
        let mut numbers = self.listed(filter, everything)?;
        // With a damaged archive, a list in the usual order is better than none.
        let pinned = HashSet::<_>::from_iter(self.archive.pinned().unwrap_or_default());
        numbers.sort_by_key(|number| !pinned.contains(number));
        Ok(numbers)
    }

    /// `blank` says which project the note is for, and which session it is from. If it has a number, its
    /// folder was read from that session.
    fn keep(
        &self,
        blank: Session,
        id: &str,
        draft: &Draft,
        progress: &dyn Progress,
    ) -> Result<Note> {
        let text = draft.text.trim();
        if text.is_empty() {
            bail!(Advice::new("the note is empty"));
        } else if text.len() > LONGEST_NOTE {
            bail!(Advice::new(format!("a note can have at most {} KiB", LONGEST_NOTE >> 10)));
        }
        let like = Some(blank.number).filter(|&number| number != SessionNumber::default());
        if like.is_some() {
            // What was read has that pattern's masks in it, which must not be stored.
            self.require_no_held_pattern_to("this note cannot be saved")?;
        }
        let (context, redactor) = (self.context(progress), self.config.redactor()?);
        let (tags, writer, now) =
            (self.checked_tags(draft.tags)?, context.writer()?, Timestamp::now());
        let mut session = Session {
            agent: NOTES_AGENT.to_owned(),
            key: SessionKey::of_note(id, now),
            kind: Kind::Note,
            channel: (draft.author == Author::Agent).then(|| AGENT_CHANNEL.to_owned()),
            started: Some(now),
            updated: Some(now),
            machine: writer.this_machine()?,
            version: 1,
            ..blank
        };
        tags.iter().for_each(|tag| session.set_tag(tag, true));
        if refresh::is_excluded(&writer, &self.config, &session)? {
            let advice =
                Advice::new("your settings exclude this project, so deja keeps nothing of it");
            bail!(match draft.author {
                Author::User => advice.hint("to keep the note for every project, add --global"),
                Author::Agent => advice,
            });
        }
        session.number = writer.add_session(&session.agent, &session.key)?;
        // The folder may be masked already, and then only these tell that it is private.
        for (rule, matches) in
            like.map(|it| writer.folder_verdicts(it)).transpose()?.unwrap_or_default()
        {
            writer.save_folder_verdict(session.number, rule, matches)?;
        }
        refresh::judge_before_masking(&writer, &self.config, &redactor, &session)?;
        let number = session.number;
        writer.save_session(&redactor.redact_all(session))?;
        let message = deja_adapters::Message::new(Role::User, text).at(Some(now));
        let message = NewMessage::new(&message, &redactor, LONGEST_NOTE);
        writer
            .apply_edits(number, &[Edit::Append(&message, Origin::Machine(MachineNumber::THIS))])?;
        writer.derive_from_opening(number)?;
        context.settle(&writer)?;
        drop(writer);
        let session = self.archive.session(number)?.context("the note was forgotten meanwhile")?;
        self.archive.notes_in(&session)?.pop().context("the note was forgotten meanwhile")
    }

    /// A rule may cover the current folder and not the whole project. The note then stays in that folder,
    /// as does an agent's, whichever project it names.
    fn placed_for(&self, author: Author, project: &Project) -> Result<Session> {
        let here = &self.environment().current_dir;
        let is_about_here = author == Author::Agent
            || match project {
                Project::Named(_) => false,
                Project::Within(root) | Project::Repository { root, .. } => {
                    is_within(here, Path::new(root))
                }
            };
        let here = here.to_string_lossy();
        match is_about_here && refresh::has_rule_on(&self.config, &here) {
            true => self.placed_in(&Project::Within(here.into_owned())),
            false => self.placed_in(project),
        }
    }

    /// A blank session in the project's folder. A name that no session has stands in for the folder.
    fn placed_in(&self, project: &Project) -> Result<Session> {
        let mut blank = match project {
            Project::Named(name) => {
                let filter = Filter { projects: vec![project.clone()], ..Filter::default() };
                if self.archive.has_project(name)?
                    && let Some(latest) = self.list(&filter, true, 0..1)?.sessions.pop()
                {
                    return self.placed_with(&latest);
                }
                Session { cwd: Some(name.clone()), ..Session::default() }
            }
            Project::Within(folder) | Project::Repository { root: folder, .. } => {
                let root = git::root(folder.as_ref(), &self.environment().home);
                let repository = root.as_ref().map(|root| root.to_string_lossy().into_owned());
                let cwd =
                    repository.as_ref().filter(|_| !refresh::has_rule_on(&self.config, folder));
                Session {
                    cwd: Some(cwd.unwrap_or(folder).clone()),
                    remote: root.and_then(|root| git::remote(&root)),
                    repository,
                    ..Session::default()
                }
            }
        };
        blank.name_project();
        Ok(blank)
    }

    /// A blank session in the folder of this one, so that the same privacy rules match it. A subagent or
    /// a continuation need not say where it ran, but its ancestors do.
    fn placed_with(&self, session: &Session) -> Result<Session> {
        match self.archive.with_ancestors(session)?.into_iter().find(|it| it.cwd.is_some()) {
            Some(Session { number, project, cwd, repository, remote, .. }) => {
                Ok(Session { number, project, cwd, repository, remote, ..Session::default() })
            }
            None => self.placed_for(Author::User, &self.current_project()),
        }
    }

    fn conclusion(&self, session: &Session) -> Result<String> {
        let reply = self.archive.last_messages(session.number, Role::Assistant, 0..u32::MAX, 1)?;
        let reply = reply.first().map(|it| shortened(it.text.trim(), LONGEST_CONCLUSION));
        Ok(format!("{}\n\n{}", session.headline(), reply.unwrap_or_default()))
    }
}

fn new_id() -> Result<String> {
    Ok(format!("note-{:010x}", getrandom::u64()? >> 24))
}
