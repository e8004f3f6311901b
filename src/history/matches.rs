//! A query's words within one session.

use anyhow::Result;
use foldhash::HashMap;

use super::{History, Outline, Sequence};
use crate::archive::Filter;
use crate::index::DocumentKind;
use crate::model::{Message, Session};
use crate::refresh::Progress;
use crate::search::{Highlighter, Query, Snippet, Words};

pub struct MessageMatch {
    /// Without its text, for which the snippet stands.
    pub message: Message,
    pub snippet: Snippet,
    pub has_every_word: bool,
}

impl History {
    /// Marks the words of a query in the forms that a search finds. `None` if it has none.
    pub fn highlighter(&self, text: &str, progress: &dyn Progress) -> Result<Option<Highlighter>> {
        let query = Query::parse(text, Filter::default(), self.environment())?;
        if query.text.is_empty() {
            return Ok(None);
        }
        let words = self.asking_index(progress, |index| Words::new(&query.text, index))?;
        Ok(Some(match words.count() {
            0 => Highlighter::literal(&query.text)?,
            _ => words.highlighter(),
        }))
    }

    /// The session's messages that match, by number. `highlighter` is that of the query's results.
    pub fn matches(
        &self,
        session: &Session,
        query: &Query,
        highlighter: &Highlighter,
        progress: &dyn Progress,
    ) -> Result<Vec<MessageMatch>> {
        let indexed = self.indexed_matches(session, query, progress)?;
        let outline = self.outline(session, Sequence::Stored)?.with_roles(&query.filter.roles);
        let mut matches = Vec::new();
        for message in outline.messages(..) {
            let message = message?;
            let has_every_word = match &indexed {
                Some(indexed) => indexed.get(&message.number).copied(),
                None => highlighter.marks_any_of(&message).then_some(true),
            };
            matches.extend(has_every_word.map(|has_every_word| MessageMatch {
                snippet: highlighter.snippet(&message),
                message: Message { text: String::new(), ..message },
                has_every_word,
            }));
        }
        Ok(matches)
    }

    /// Which of the outline's messages match, each by its index there and its number. Those with only some
    /// of the words count if none has them all.
    pub fn matches_in(
        &self,
        outline: &Outline,
        session: &Session,
        query: &Query,
        highlighter: &Highlighter,
        progress: &dyn Progress,
    ) -> Result<Vec<(usize, u32)>> {
        let mut found = self.indexed_matches(session, query, progress)?;
        if found.is_none() {
            for message in outline.messages(..) {
                let message = Some(message?).filter(|it| highlighter.marks_any_of(it));
                found.get_or_insert_default().extend(message.map(|it| (it.number, true)));
            }
        }
        let found = found.unwrap_or_default();
        let shown = outline.numbers().map(|(number, _)| number).enumerate();
        let mut matches = Vec::from_iter(shown.filter(|(_, number)| found.contains_key(number)));
        if matches.iter().any(|(_, number)| found[number]) {
            matches.retain(|(_, number)| found[number]);
        }
        Ok(matches)
    }

    /// By number, whether each message with some of the words has them all. `None` for a query that the
    /// index cannot answer: a regular expression, or bare punctuation.
    fn indexed_matches(
        &self,
        session: &Session,
        query: &Query,
        progress: &dyn Progress,
    ) -> Result<Option<HashMap<u32, bool>>> {
        self.asking_index(progress, |index| {
            let words = Words::new(if query.is_regex { "" } else { &query.text }, index)?;
            let found = words.find(index, &self.archive, |place| {
                place.session() == session.number && place.kind() != DocumentKind::Title
            })?;
            let found = found.iter().map(|it| (it.place.position() + 1, it.words == words.count()));
            Ok((words.count() > 0).then(|| found.collect()))
        })
    }
}
