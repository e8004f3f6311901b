//! Where each part of the picker goes.

use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};

/// From this many columns on, the preview is beside the rows rather than below.
const WIDE: u16 = 130;
const SHORTEST_WITH_PREVIEW: u16 = 18;

#[derive(Clone, Copy, Default)]
pub(super) struct Areas {
    pub whole: Rect,
    pub query: Rect,
    pub tabs: Rect,
    /// The list and the preview together.
    pub body: Rect,
    pub list: Rect,
    /// Empty unless the preview is beside the list.
    pub divider: Rect,
    /// With its heading. Empty on a small screen.
    pub preview: Rect,
}

impl Areas {
    pub fn of(whole: Rect) -> Self {
        let [query, tabs, body, _footer] =
            Layout::vertical([Length(1), Length(1), Fill(1), Length(1)]).areas(whole);
        let [list, divider, preview] = match (whole.width, whole.height) {
            (WIDE.., _) => Layout::horizontal([Fill(1), Length(2), Percentage(42)]).areas(body),
            (_, SHORTEST_WITH_PREVIEW..) => {
                // An even height, so that rows of two lines fill it.
                let list = Length(body.height / 7 * 4);
                Layout::vertical([list, Length(0), Fill(1)]).areas(body)
            }
            _ => [body, Rect::ZERO, Rect::ZERO],
        };
        Self { whole, query, tabs, body, list, divider, preview }
    }

    pub fn is_side_by_side(&self) -> bool {
        !self.divider.is_empty()
    }
}
