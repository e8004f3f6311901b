//! What the keys do. Only control keys act, so whatever is typed or pasted is text.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::state::{Mode, State, Tab};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    /// On the row under the cursor.
    Row(RowAction),
    Show(Tab),
    Complete,
    Help,
    Quit,
    Confirm,
    /// Closes a question or the help.
    Cancel,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RowAction {
    Accept,
    Read,
    Copy,
    Tmux,
    Handoff,
    Rename,
    Tag,
    Mark,
    Forget,
}

impl Action {
    /// `None` for a key that edits the line or moves the cursor.
    pub fn of(key: KeyEvent, state: &State) -> Option<Self> {
        let control = key.modifiers == KeyModifiers::CONTROL;
        let leaves = key.code == KeyCode::Esc
            || control && matches!(key.code, KeyCode::Char('c' | 'g' | 'q'));
        let completion = state.completion.as_ref();
        Some(match (state.mode(), key.code) {
            (Mode::Confirming, KeyCode::Char('y' | 'Y')) if !control => Self::Confirm,
            (Mode::Confirming, _) => Self::Cancel,
            (_, KeyCode::Tab) if completion.is_some_and(|it| it.is_value) => Self::Complete,
            (_, KeyCode::Right) if completion.is_some() => Self::Complete,
            (Mode::Answering, KeyCode::Enter) => Self::Confirm,
            (Mode::Answering, _) => return leaves.then_some(Self::Cancel),
            (Mode::Help, KeyCode::Esc | KeyCode::Enter | KeyCode::F(1)) => Self::Cancel,
            _ if leaves => Self::Quit,
            (_, KeyCode::F(1)) => Self::Help,
            (_, KeyCode::Tab) => Self::Show(state.tab.moved(1)),
            (_, KeyCode::BackTab) => Self::Show(state.tab.moved(-1)),
            (_, KeyCode::Enter) => Self::Row(RowAction::Accept),
            (_, KeyCode::Char(letter)) if control => Self::Row(RowAction::of_control(letter)?),
            _ => return None,
        })
    }
}

impl RowAction {
    fn of_control(letter: char) -> Option<Self> {
        Some(match letter {
            'o' => Self::Read,
            'y' => Self::Copy,
            't' => Self::Tmux,
            'd' => Self::Handoff,
            'r' => Self::Rename,
            'l' => Self::Tag,
            's' | ' ' => Self::Mark,
            'x' => Self::Forget,
            _ => return None,
        })
    }
}
