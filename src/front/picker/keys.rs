//! What the keys do. Only control keys act, so whatever is typed or pasted is text.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    Accept,
    Read,
    Copy,
    Tmux,
    Mark,
    Forget,
    /// Moves this many tabs to the right.
    Tab(isize),
    Quit,
    Confirm,
    Cancel,
}

/// As shown on screen, most needed first. Enter comes before them.
pub(super) const LEGEND: [(&str, &str); 7] = [
    ("^O", "read"),
    ("tab", "view"),
    ("^Y", "copy"),
    ("^T", "tmux"),
    ("^S", "mark"),
    ("^X", "forget"),
    ("esc", "quit"),
];

impl Action {
    /// `None` for a key that edits the query or moves the cursor.
    pub fn of(key: KeyEvent, is_confirming: bool) -> Option<Self> {
        let control = key.modifiers == KeyModifiers::CONTROL;
        Some(match key.code {
            KeyCode::Char('y' | 'Y') if is_confirming && !control => Self::Confirm,
            _ if is_confirming => Self::Cancel,
            KeyCode::Enter => Self::Accept,
            KeyCode::Esc => Self::Quit,
            KeyCode::Tab => Self::Tab(1),
            KeyCode::BackTab => Self::Tab(-1),
            KeyCode::Char('c' | 'g' | 'q') if control => Self::Quit,
            KeyCode::Char('o') if control => Self::Read,
            KeyCode::Char('y') if control => Self::Copy,
            KeyCode::Char('t') if control => Self::Tmux,
            KeyCode::Char('s' | ' ') if control => Self::Mark,
            KeyCode::Char('x') if control => Self::Forget,
            _ => return None,
        })
    }

    pub fn needs_rows(self) -> bool {
        matches!(
            self,
            Self::Accept | Self::Read | Self::Copy | Self::Tmux | Self::Mark | Self::Forget
        )
    }
}
