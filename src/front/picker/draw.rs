//! One frame: skim's query line, list and preview, with deja's own lines around and between them.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Clear, Widget};
use skim::tui::{App, SkimWidget};
use unicode_width::UnicodeWidthStr;

use super::layout::Areas;
use super::row::Row;
use super::state::{Mode, State};
use super::theme::FAINT;
use super::{chrome, empty, help, preview};

pub(super) struct Painter<'a> {
    pub app: &'a mut App,
    pub buffer: &'a mut Buffer,
    pub areas: Areas,
    pub state: &'a State,
    pub rows: &'a [Arc<Row>],
    pub current: Option<usize>,
}

/// A row that was searched for has a second line, its snippet.
pub(super) fn row_height(rows: &[Arc<Row>]) -> u16 {
    if rows.first().is_some_and(|row| row.at.is_some()) { 2 } else { 1 }
}

impl Painter<'_> {
    /// Returns where the cursor goes.
    pub fn paint(mut self) -> Position {
        let (Areas { whole, tabs, body, .. }, state) = (self.areas, self.state);
        let cursor = self.query();
        chrome::tabs(state.tab).render(tabs, self.buffer);
        self.at_right(chrome::status(state), tabs);
        match self.current {
            _ if state.mode() == Mode::Help => self.lines(&help::page(), body),
            Some(current) => {
                self.list(current);
                self.preview(&self.rows[current]);
            }
            None if state.refreshing.is_some() => {
                self.lines(&empty::notice("", "Reading your agents' history…"), body);
            }
            None => self.lines(&state.found.explanation, body),
        }
        let footer = chrome::footer(state, whole.width.into());
        let height = (footer.len() as u16).min(whole.height.saturating_sub(2));
        self.lines(&footer, Rect { y: whole.bottom() - height, height, ..whole });
        cursor
    }

    /// skim would cut a long line at the edge, so it draws off screen, and the cursor's part is shown.
    fn query(&mut self) -> Position {
        let (area, input) = (self.areas.query, &mut self.app.input);
        let hidden = (input.cursor_pos() + 1).saturating_sub(area.width);
        let mut line = Buffer::empty(Rect::new(0, 0, hidden + area.width, 1));
        input.render(line.area, &mut line);
        for cell in area.positions() {
            self.buffer[cell] = line[(cell.x + hidden, 0)].clone();
        }
        let cursor = Position::new(input.cursor_pos() - hidden, area.y);

        let rest = self.state.completion.as_ref().and_then(|it| it.rest()).unwrap_or_default();
        let after_cursor = Rect { x: cursor.x, ..area }.intersection(area);
        Span::styled(rest, FAINT).render(after_cursor, self.buffer);
        if self.state.mode() == Mode::Browsing {
            let used = input.prompt.width() + input.value.width() + rest.width() + 2;
            let room = usize::from(area.width).saturating_sub(used);
            if room > 1 {
                self.at_right(chrome::remark(self.state, room), area);
            }
        }
        cursor
    }

    /// skim styles only one line of an item. So it draws the first lines alone, and they are then
    /// moved apart to make room for the snippets.
    fn list(&mut self, current: usize) {
        let (area, height) = (self.areas.list, row_height(self.rows));
        let packed = Rect { height: area.height / height, ..area };
        if packed.is_empty() {
            return;
        }
        self.app.item_list.render(packed, self.buffer);
        if height == 1 {
            return;
        }
        for slot in (0..packed.height).rev() {
            let y = area.y + slot * 2;
            // The copy on the second line extends the cursor's bar and the scrollbar.
            for x in area.left()..area.right() {
                let cell = self.buffer[(x, area.y + slot)].clone();
                self.buffer[(x, y + 1)] = cell.clone();
                self.buffer[(x, y)] = cell;
            }
            if let Some(index) = self.app.item_list.item_at_visual_row(slot.into()) {
                let between = Rect::new(area.x + 1, y + 1, area.width.saturating_sub(2), 1);
                let snippet = self.rows[index].snippet_line(between.width.into(), index == current);
                self.lines(&[snippet], between);
            }
        }
    }

    fn preview(&mut self, row: &Row) {
        let Areas { preview: area, divider, .. } = self.areas;
        let heading = preview::heading(row, area.width.into(), self.areas.is_side_by_side());
        // skim always draws a border, which the heading's last line covers.
        let above = heading.len() as u16 - 1;
        if area.height > above {
            let text = Rect { y: area.y + above, height: area.height - above, ..area };
            self.app.preview.render(text, self.buffer);
        }
        self.lines(&heading, area);
        Block::new().borders(Borders::LEFT).border_style(FAINT).render(divider, self.buffer);
    }

    fn at_right(&mut self, line: Line, area: Rect) {
        let width = (line.width() as u16).min(area.width);
        self.lines(&[line], Rect { x: area.right() - width, width, ..area });
    }

    fn lines(&mut self, lines: &[Line], area: Rect) {
        for (line, area) in lines.iter().zip(area.intersection(self.buffer.area).rows()) {
            Clear.render(area, self.buffer);
            line.render(area, self.buffer);
        }
    }
}
