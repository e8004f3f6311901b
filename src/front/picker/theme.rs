//! The picker's styles, and text drawn in them.

use std::ops::Range;

use ratatui::style::{Color, Style};
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;
use xxhash_rust::xxh3::xxh3_64;

use crate::render::text::{clean, start_within};

/// For skim's widgets. Reverse video and the terminal's own colours suit light and dark themes alike.
pub(super) const SKIM: &str = "none,current:bold:reverse,cursor:4:bold,prompt:4:bold,border:dim";

pub(super) const PLAIN: Style = Style::new();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dim();
pub(super) const ACCENT: Style = Style::new().blue().bold();
pub(super) const MATCH: Style = Style::new().red().bold();
pub(super) const PROJECT: Style = Style::new().cyan();
pub(super) const GOOD: Style = Style::new().green().bold();
pub(super) const WARNING: Style = Style::new().yellow();
pub(super) const BAD: Style = Style::new().red();

/// The best-known agents. The terminal's own colours are too few to tell them apart, so these are
/// mid-tones of the 256, which can be read on white and on black.
pub(super) const AGENT_COLOURS: [(&str, u8); 12] = [
    ("claude", 166),
    ("codex", 35),
    ("hermes", 136),
    ("gemini", 33),
    ("opencode", 134),
    ("cursor", 168),
    ("copilot", 99),
    ("pi", 64),
    ("qwen", 164),
    ("cline", 67),
    ("goose", 131),
    ("aider", 30),
];

/// Any other agent shares one of those colours, and always the same.
pub(super) fn agent(id: &str) -> Style {
    let shared = || &AGENT_COLOURS[xxh3_64(id.as_bytes()) as usize % AGENT_COLOURS.len()];
    let (_, colour) = AGENT_COLOURS.iter().find(|(known, _)| *known == id).unwrap_or_else(shared);
    STRONG.fg(Color::Indexed(*colour))
}

/// The text from byte `start` on, cut to `columns`, with its matches marked.
pub(super) fn highlighted(
    text: &str,
    matches: &[Range<usize>],
    start: usize,
    columns: usize,
    style: Style,
) -> Vec<Span<'static>> {
    let piece = |range: Range<usize>, style| Span::styled(clean(&text[range]).into_owned(), style);
    let mut spans = Vec::from_iter((start > 0).then(|| Span::styled("…", style)));
    let room = columns.saturating_sub(spans.len());
    let is_cut = text[start..].width() > room;
    let end = start + start_within(&text[start..], room.saturating_sub(is_cut.into())).len();
    let mut cursor = start;
    for found in matches.iter().filter(|found| (start..end).contains(&found.start)) {
        spans.push(piece(cursor..found.start, style));
        cursor = found.end.min(end);
        spans.push(piece(found.start..cursor, MATCH));
    }
    spans.push(piece(cursor..end, style));
    spans.extend(is_cut.then(|| Span::styled("…", style)));
    spans
}
