//! deja's colours. They are among the terminal's own sixteen, so they suit light and dark themes.

use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const MATCH: Style = AnsiColor::Red.on_default().bold();
pub const AGENT: Style = AnsiColor::Magenta.on_default();
pub const PROJECT: Style = AnsiColor::Cyan.on_default();
pub const USER: Style = AnsiColor::Blue.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

pub fn paint(style: Style, text: impl Display) -> impl Display {
    fmt::from_fn(move |out| write!(out, "{style}{text}{style:#}"))
}

/// The colour of a line of a diff.
pub fn diff_style(line: &str) -> Style {
    match line.as_bytes().first() {
        Some(b'+') => GOOD,
        Some(b'-') => BAD,
        Some(b'@') => PROJECT,
        _ => PLAIN,
    }
}
