//! Replays events, and keeps track of how far each result can be trusted.
//!
//! An edit with no stored state starts from what the last one left. Either its agent saw exactly that, or
//! it did not record the file, and the archive does not say which. So whatever is known to have come
//! between the two is kept as a [`Doubt`], until an agent records the whole file again.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use deja_adapters::{FileStates, Status, replay, writes_whole_file};
use serde::Serialize;

use super::events::Event;
use crate::history::answers::file_commands::Effect;
use crate::index::DocumentKey;
use crate::model::{Message, SessionNumber};

const MOST_DOUBTS: usize = 3;

/// How a version came about.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    /// The file as an agent found it, before its edit.
    Found,
    Written,
    Edited,
    /// Another file was copied or moved to its place.
    Copied,
    /// The rest leave no text to restore.
    Changed,
    Moved,
    Removed,
}

#[derive(Clone)]
pub(super) struct Content {
    pub text: Result<Rc<str>, Gap>,
    pub doubts: Vec<(Doubt, DocumentKey)>,
    session: SessionNumber,
    /// It goes back to a file that this session recorded before an edit.
    was_recorded: bool,
}

/// Why there is no text.
#[derive(Clone, Copy)]
pub(super) enum Gap {
    /// This edit changed a file of which there is no record.
    NoStart(DocumentKey),
    Misfit(DocumentKey),
}

#[derive(Clone)]
pub(super) enum Doubt {
    /// The edit follows one of another session.
    OtherSession,
    /// This command or, if there is none, a patch changed or removed the file before a later edit.
    Disturbed(Option<String>),
    Ambiguous,
    /// The agent did not record whether it worked.
    Unconfirmed,
}

/// A change, with the file after it unless that is one of those that leave no text.
pub(super) type Step = (Change, Option<Content>);

#[derive(Default)]
pub(super) struct Files<'a> {
    by_path: HashMap<&'a Path, File>,
}

struct File {
    latest: Content,
    /// What has happened to it since, besides edits.
    disturbance: Option<(Doubt, DocumentKey)>,
    is_gone: bool,
    left_by: HashMap<SessionNumber, Content>,
}

impl Content {
    fn whole(text: &str, place: DocumentKey) -> Self {
        Self::new(Ok(text.into()), place)
    }

    fn new(text: Result<Rc<str>, Gap>, place: DocumentKey) -> Self {
        Self { text, doubts: Vec::new(), session: place.session(), was_recorded: false }
    }

    fn holds(&self, text: &str) -> bool {
        self.text.as_deref().is_ok_and(|own| own == text)
    }

    fn doubting(mut self, doubt: Option<(Doubt, DocumentKey)>) -> Self {
        self.doubts.extend(doubt);
        self.doubts.drain(..self.doubts.len().saturating_sub(MOST_DOUBTS));
        self
    }

    fn edited(self, diff: &str, place: DocumentKey) -> Self {
        let Ok(before) = &self.text else { return self };
        match replay(before, diff) {
            Some(after) => Self { text: Ok(after.text.into()), ..self }
                .doubting(after.is_ambiguous.then_some((Doubt::Ambiguous, place))),
            None => Self { text: Err(Gap::Misfit(place)), ..self },
        }
    }
}

impl File {
    /// What an edit at this place may have started from, the likeliest first.
    fn bases(&self, place: DocumentKey) -> Vec<Content> {
        let mut bases = vec![self.latest.clone()];
        let own = self.left_by.get(&place.session());
        let is_own = self.latest.session == place.session()
            || own.is_some_and(|own| own.text.as_deref().is_ok_and(|it| self.latest.holds(it)));
        if let Some(own) = own.filter(|_| !is_own) {
            // An agent that records this file would have done so again, had it differed.
            bases.insert(usize::from(!own.was_recorded), own.clone());
        }
        let doubt = (!is_own).then_some((Doubt::OtherSession, place));
        let doubted =
            |base: Content| base.doubting(doubt.clone()).doubting(self.disturbance.clone());
        bases.into_iter().map(doubted).collect()
    }
}

impl<'a> Files<'a> {
    pub fn edit(
        &mut self,
        event: &'a Event,
        edit: &Message,
        states: FileStates,
        moved_from: Option<&Path>,
    ) -> Vec<Step> {
        let (place, diff, file) = (event.place, &*edit.text, self.by_path.get(&*event.path));
        let is_known = |text: &str| file.is_some_and(|file| file.latest.holds(text));
        let found = states.before.as_deref().filter(|text| !text.is_empty() && !is_known(text));
        let mut steps =
            Vec::from_iter(found.map(|it| (Change::Found, Some(Content::whole(it, place)))));

        // A patch deletes a file with an empty diff, after which Codex records it as empty.
        let had_text = match &states.before {
            Some(before) => !before.is_empty(),
            None => file.is_some_and(|file| !file.is_gone && !file.latest.holds("")),
        };
        let is_removal = match &states.after {
            Some(after) => after.is_empty() && had_text,
            None => diff.is_empty() && states.before.is_none(),
        };
        if is_removal {
            if let Some(found) = found {
                self.leave(event, Content::whole(found, place));
            }
            self.disturb(event, None, true);
            steps.push((Change::Removed, None));
            return steps;
        }

        let is_write = writes_whole_file(diff);
        let content = match (&states.after, &states.before) {
            (Some(after), _) => Content::whole(after, place),
            (None, Some(before)) => Content::whole(before, place).edited(diff, place),
            (None, None) if is_write => Content::whole("", place).edited(diff, place),
            (None, None) => {
                let moved = || Some(vec![self.content_for(moved_from?, place)?]);
                let bases = file.map(|file| file.bases(place)).or_else(moved).unwrap_or_default();
                let results = bases.into_iter().map(|base| base.edited(diff, place));
                let best = results.min_by_key(|result| result.text.is_err());
                best.unwrap_or_else(|| Content::new(Err(Gap::NoStart(place)), place))
            }
        };
        let was_recorded = states
            .before
            .as_ref()
            .map_or(content.was_recorded && content.session == place.session(), |before| {
                !before.is_empty()
            });
        let is_confirmed = edit.status == Some(Status::Ok) || states.before.is_some();
        let content = Content { was_recorded, ..content }
            .doubting((!is_confirmed).then_some((Doubt::Unconfirmed, place)));
        steps.push((
            if is_write { Change::Written } else { Change::Edited },
            self.leave(event, content),
        ));
        steps
    }

    /// `None` if there is no sign that it did anything to the file.
    pub fn run(
        &mut self,
        event: &'a Event,
        command: &str,
        effect: &Effect,
        is_named: bool,
    ) -> Option<Step> {
        let (place, file) = (event.place, self.by_path.get(&*event.path));
        let is_there = file.is_some_and(|file| !file.is_gone);
        let result = match effect {
            Effect::Written(text) => Some((Change::Written, Content::whole(text, place))),
            Effect::Appended(more) => file.filter(|_| is_there).and_then(|file| {
                let base = file.bases(place).into_iter().next()?;
                let text = base.text.clone().map(|text| [&*text, more].concat().into());
                Some((Change::Edited, Content { text, ..base }))
            }),
            Effect::CopiedFrom(source) => {
                let source = self.by_path.get(&**source).filter(|it| is_named || !it.is_gone);
                let content = source.and_then(|source| source.bases(place).into_iter().next());
                if content.is_none() && !is_named {
                    return None;
                }
                content.map(|content| (Change::Copied, content))
            }
            Effect::Removed | Effect::MovedTo(_) | Effect::Changed => None,
        };
        if let Some((change, content)) = result {
            return Some((change, self.leave(event, Content { was_recorded: false, ..content })));
        }
        let change = match effect {
            Effect::Removed => Change::Removed,
            Effect::MovedTo(_) => Change::Moved,
            _ => Change::Changed,
        };
        if !is_there && !is_named {
            return None;
        }
        self.disturb(event, Some(command), change != Change::Changed);
        Some((change, None))
    }

    /// A session that copied an edit from another knows the file as that edit left it.
    pub fn share(&mut self, copy: &Event) {
        if let Some(file) = self.by_path.get_mut(&*copy.path) {
            file.left_by.insert(copy.place.session(), file.latest.clone());
        }
    }

    /// The text that a patch moves, whose removal is no reason for doubt.
    fn content_for(&self, source: &Path, place: DocumentKey) -> Option<Content> {
        let latest = self.by_path.get(source)?.latest.clone();
        let doubt = (latest.session != place.session()).then_some((Doubt::OtherSession, place));
        Some(latest.doubting(doubt))
    }

    fn leave(&mut self, event: &'a Event, content: Content) -> Option<Content> {
        let latest = Content { session: event.place.session(), ..content };
        let mut left_by =
            self.by_path.remove(&*event.path).map(|it| it.left_by).unwrap_or_default();
        left_by.insert(latest.session, latest.clone());
        let file = File { latest: latest.clone(), disturbance: None, is_gone: false, left_by };
        self.by_path.insert(&event.path, file);
        Some(latest)
    }

    /// The text is kept even if the file is gone, since git may bring it back for the next edit.
    fn disturb(&mut self, event: &Event, command: Option<&str>, is_gone: bool) {
        if let Some(file) = self.by_path.get_mut(&*event.path) {
            let doubt = (Doubt::Disturbed(command.map(str::to_owned)), event.place);
            file.is_gone = is_gone;
            match command {
                Some(_) => file.disturbance = Some(doubt),
                // A patch that moves the file must still hand on the doubt about an earlier command.
                None => {
                    let earlier = file.disturbance.replace(doubt);
                    file.latest = file.latest.clone().doubting(earlier);
                }
            }
        }
    }
}
