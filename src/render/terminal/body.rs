//! The text of one message as rows: marked, folded and wrapped.

use std::ops::Range;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::line::Line;
use super::markdown;
use super::style::FAINT;
use crate::render::text::{clean_lines, cut};
use crate::search::Highlighter;

const WIDEST_FOLDED_LINE: usize = 400;
const TAB_STOP: usize = 4;
/// Hiding fewer lines would save nothing.
const SHORTEST_GAP: usize = 3;

/// How many lines of a long text show at its start and at its end.
#[derive(Clone, Copy)]
pub struct Fold {
    pub head: usize,
    pub tail: usize,
}

pub struct Body {
    text: String,
    marks: Vec<Range<usize>>,
    /// `None` in a pipe, where lines stay as they were written.
    room: Option<usize>,
}

impl Body {
    pub fn new(text: &str, highlighter: Option<&Highlighter>, room: Option<usize>) -> Self {
        let lines = clean_lines(text).map(|line| match room.is_some() && line.contains('\t') {
            true => without_tabs(&line).into(),
            false => line,
        });
        let text = Vec::from_iter(lines).join("\n");
        let marks = highlighter.map(|it| it.spans(&text)).unwrap_or_default();
        Self { text, marks, room }
    }

    /// `None` in a pipe, whose reader is better served by the source.
    pub fn as_markdown(&self) -> Option<Vec<Line>> {
        Some(markdown::draw(&self.text, &self.marks, self.room?))
    }

    /// A fold hides neither a line with a mark nor its neighbours.
    pub fn verbatim(&self, fold: Option<Fold>, style: fn(&str) -> Style) -> Vec<Line> {
        let lines = self.lines(style);
        let is_hidden = |&index: &usize| {
            let nearby = &lines[index.saturating_sub(1)..lines.len().min(index + 2)];
            fold.is_some_and(|fold| index >= fold.head && index + fold.tail < lines.len())
                && !nearby.iter().any(Line::has_mark)
        };
        let (mut rows, mut next) = (Vec::new(), 0);
        while let Some(line) = lines.get(next) {
            let gap = (next..lines.len()).take_while(is_hidden).count();
            if gap >= SHORTEST_GAP {
                rows.push(Line::new(&format!("… {gap} more lines (--full shows them)"), FAINT));
                next += gap;
                continue;
            }
            let text = line.text();
            let line = match fold.is_some() && text.len() > 4 * WIDEST_FOLDED_LINE {
                true if !line.has_mark() => Line::new(&cut(text, WIDEST_FOLDED_LINE), style(text)),
                _ => line.clone(),
            };
            let hang = line.indentation();
            rows.extend(line.wrapped(self.room.unwrap_or(usize::MAX), hang));
            next += 1;
        }
        rows
    }

    fn lines(&self, style: fn(&str) -> Style) -> Vec<Line> {
        let mut next = 0;
        let line = |text: &str| {
            let (start, end) = (next, next + text.len());
            next = end + 1;
            // A phrase may go on in the next line.
            let first = self.marks.partition_point(|mark| mark.end <= start);
            let marks = self.marks[first..].iter().take_while(|mark| mark.start < end);
            let within = marks.map(|it| it.start.saturating_sub(start)..it.end.min(end) - start);
            Line::marked(text, style(text), within)
        };
        self.text.lines().map(line).collect()
    }
}

/// A tab's width depends on the margin before it, so a line with one could not be measured.
fn without_tabs(line: &str) -> String {
    let mut expanded = String::new();
    for piece in line.split_inclusive('\t') {
        let text = piece.trim_end_matches('\t');
        expanded += text;
        if text.len() < piece.len() {
            expanded += &" ".repeat(TAB_STOP - text.width() % TAB_STOP);
        }
    }
    expanded
}
