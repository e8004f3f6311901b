//! A line of text with styles, which it keeps when it is wrapped.

use std::fmt;
use std::ops::Range;

use anstyle::Style;
use textwrap::WordSeparator;
use textwrap::core::break_words;
use textwrap::wrap_algorithms::wrap_first_fit;
use unicode_width::UnicodeWidthStr;

use super::style::{MATCH, PLAIN, paint};

/// The style of a word that was searched for.
pub const MARKED: Style = MATCH.underline();

#[derive(Clone, Default)]
pub struct Line {
    text: String,
    /// Where each run of one style ends.
    runs: Vec<(usize, Style)>,
}

impl Line {
    /// The text must be clean already.
    pub fn new(text: &str, style: Style) -> Self {
        let mut line = Self::default();
        line.push(text, style);
        line
    }

    /// `marks` are in order and apart.
    pub fn marked(text: &str, style: Style, marks: impl IntoIterator<Item = Range<usize>>) -> Self {
        let (mut line, mut cursor) = (Self::default(), 0);
        for mark in marks {
            line.push(&text[cursor..mark.start], style);
            cursor = mark.end;
            line.push(&text[mark], MARKED);
        }
        line.push(&text[cursor..], style);
        line
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn width(&self) -> usize {
        self.text.width()
    }

    pub fn has_mark(&self) -> bool {
        self.runs.iter().any(|&(_, style)| style == MARKED)
    }

    pub fn push(&mut self, text: &str, style: Style) {
        self.text += text;
        match self.runs.last_mut() {
            Some((end, last)) if *last == style => *end = self.text.len(),
            _ if text.is_empty() => {}
            _ => self.runs.push((self.text.len(), style)),
        }
    }

    pub fn pad(&mut self, columns: usize) {
        self.push(&" ".repeat(columns), PLAIN);
    }

    pub fn append(&mut self, other: &Self) {
        other.pieces(0..other.text.len()).for_each(|(text, style)| self.push(text, style));
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let mut line = Self::default();
        self.pieces(range).for_each(|(text, style)| line.push(text, style));
        line
    }

    /// Breaks it between words. The further rows are indented by `hang`.
    pub fn wrapped(self, room: usize, hang: usize) -> Vec<Self> {
        if self.width() <= room {
            return vec![self];
        }
        let hang = hang.min(room / 2);
        let words = break_words(WordSeparator::AsciiSpace.find_words(&self.text), room - hang);
        let (mut rows, mut start) = (Vec::new(), 0);
        for words in wrap_first_fit(&words, &[room as f64, (room - hang) as f64]) {
            let length: usize = words.iter().map(|it| it.word.len() + it.whitespace.len()).sum();
            let end = start + length - words.last().map_or(0, |last| last.whitespace.len());
            let mut row = Self::default();
            row.pad(if rows.is_empty() { 0 } else { hang });
            row.append(&self.slice(start..end));
            rows.push(row);
            start += length;
        }
        rows
    }

    /// How many spaces it starts with.
    pub fn indentation(&self) -> usize {
        self.text.len() - self.text.trim_start_matches(' ').len()
    }

    fn pieces(&self, range: Range<usize>) -> impl Iterator<Item = (&str, Style)> {
        let first = self.runs.partition_point(|&(end, _)| end <= range.start);
        let mut start = range.start;
        self.runs[first..].iter().map_while(move |&(end, style)| {
            let piece = start..end.min(range.end);
            start = piece.end;
            (!piece.is_empty()).then(|| (&self.text[piece], style))
        })
    }
}

impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.pieces(0..self.text.len()).try_for_each(|(text, style)| paint(style, text).fmt(out))
    }
}
