//! Picks the line's worth of a message that shows the most of the query.

use std::ops::Range;

use deja_adapters::Role;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::clause::{Clause, Need};
use crate::index::Tokens;
use crate::model::Message;

/// In bytes, before whitespace is collapsed.
const LENGTH: usize = 220;
const LEAD: usize = 40;
const MOST_MARKS: usize = 1000;

/// One line of text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snippet {
    pub role: Role,
    pub text: String,
    /// In order, and apart.
    pub highlights: Vec<Range<usize>>,
}

pub struct Highlighter {
    /// Each phrase or word to mark, with the number of its clause.
    phrases: Vec<(Vec<String>, usize)>,
    words: foldhash::HashSet<String>,
    pattern: Option<Regex>,
}

/// A span to highlight, and the number of its clause.
type Mark = (Range<usize>, usize);

impl Highlighter {
    pub(super) fn new(clauses: &[Clause], pattern: Option<Regex>) -> Self {
        let shown = clauses.iter().filter(|clause| clause.need != Need::Excluded).enumerate();
        let phrases: Vec<_> = shown
            .flat_map(|(number, clause)| {
                clause.variants.iter().map(move |it| (it.words.clone(), number))
            })
            .collect();
        let words = phrases.iter().flat_map(|(words, _)| words.iter().cloned()).collect();
        Self { phrases, words, pattern }
    }

    /// Marks exactly this text, for a query of bare punctuation.
    pub fn literal(text: &str) -> Result<Self, regex::Error> {
        Ok(Self::new(&[], Some(Regex::new(&regex::escape(text))?)))
    }

    pub fn marks_any_of(&self, message: &Message) -> bool {
        message.path.iter().chain([&message.text]).any(|text| !self.spans(text).is_empty())
    }

    /// The clauses that the text meets, with a bit for each.
    pub fn clauses_in(&self, text: &str) -> u64 {
        self.marks(text).iter().fold(0, |met, (_, clause)| met | 1 << (clause % 64))
    }

    pub fn snippet(&self, message: &Message) -> Snippet {
        let with_path = message.path.as_ref().map(|path| format!("{path}: {}", message.text));
        let text = with_path.as_ref().unwrap_or(&message.text);
        let marks = self.marks(text);
        let window = window(text, &marks);

        let mut snippet =
            Snippet { role: message.role, text: String::new(), highlights: Vec::new() };
        if window.start > 0 {
            snippet.text.push('…');
        }
        let mut cursor = window.start;
        for (span, _) in marks {
            let (start, end) = (span.start.max(cursor), span.end.min(window.end));
            if start < end {
                snippet.push(&text[cursor..start]);
                let from = snippet.text.len();
                snippet.push(&text[start..end]);
                snippet.highlights.push(from..snippet.text.len());
                cursor = end;
            }
        }
        snippet.push(text[cursor..window.end].trim_end());
        if !text[window.end..].trim_start().is_empty() {
            snippet.text.push('…');
        }
        snippet
    }

    /// The part of the text that a snippet would show.
    pub fn best_stretch(&self, text: &str) -> Range<usize> {
        window(text, &self.marks(text))
    }

    /// The spans to highlight, in order and apart.
    pub fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let mut end = 0;
        let apart = |(span, _): Mark| {
            let span = span.start.max(end)..span.end;
            end = end.max(span.end);
            (!span.is_empty()).then_some(span)
        };
        self.marks(text).into_iter().filter_map(apart).collect()
    }

    /// Every span that meets a clause, by its start.
    fn marks(&self, text: &str) -> Vec<Mark> {
        if let Some(pattern) = &self.pattern {
            return pattern
                .find_iter(text)
                .take(MOST_MARKS)
                .map(|found| (found.range(), 0))
                .collect();
        }
        let (mut tokens, mut met) = (Tokens::new(text), Vec::new());
        while tokens.step() {
            if let Some(word) = self.words.get(tokens.term()) {
                met.push((tokens.position(), word, tokens.span()));
            }
        }
        let span_of = |word: &String, position: usize| {
            let from = met.partition_point(|token| token.0 < position);
            let mut here = met[from..].iter().take_while(|token| token.0 == position);
            here.find(|token| token.1 == word).map(|token| token.2.clone())
        };
        let mut marks = Vec::new();
        for (words, clause) in &self.phrases {
            let starts = met.iter().filter(|token| *token.1 == words[0]);
            let spans = starts.filter_map(|(position, _, first)| {
                let mut rest = words.iter().zip(*position..).skip(1);
                let last =
                    rest.try_fold(first.clone(), |_, (word, position)| span_of(word, position))?;
                Some((first.start..last.end.max(first.end), *clause))
            });
            marks.extend(spans.take(MOST_MARKS));
        }
        marks.sort_unstable_by_key(|(span, _)| (span.start, usize::MAX - span.end));
        marks
    }
}

/// The first stretch with the most different clauses, from a word boundary a little before them.
fn window(text: &str, marks: &[Mark]) -> Range<usize> {
    let variety = |first: usize| {
        let limit = marks[first].0.start + LENGTH - LEAD;
        let within = marks[first..].iter().take_while(|(span, _)| span.start < limit);
        within.fold(0u64, |clauses, (_, clause)| clauses | 1 << (clause % 64)).count_ones()
    };
    let anchor = (0..marks.len())
        .rev()
        .max_by_key(|&first| variety(first))
        .map_or(0, |it| marks[it].0.start);

    let mut start = text.floor_char_boundary(anchor.saturating_sub(LEAD));
    let lead = &text[start..anchor];
    if let Some(newline) = lead.rfind('\n') {
        start += newline + 1;
    } else if start > 0 {
        start += lead.find(' ').map_or(0, |space| space + 1);
    }
    let end = text.floor_char_boundary(start + LENGTH);
    let last_space =
        text[..end].rfind([' ', '\n']).filter(|&space| space + LEAD > end && end < text.len());
    start..last_space.unwrap_or(end)
}

impl Snippet {
    fn push(&mut self, text: &str) {
        for letter in text.chars() {
            if !letter.is_whitespace() {
                self.text.push(letter);
            } else if !self.text.is_empty() && !self.text.ends_with([' ', '…']) {
                self.text.push(' ');
            }
        }
    }
}
