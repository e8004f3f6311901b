//! The terminal, through skim, which reads the keys, edits the line, and scrolls the rows and the preview.
//!
//! deja runs skim's event loop itself and never starts its reader or matcher: rows and previews are
//! put in directly, so they keep our order, never blank between two searches, and reach no shell.

use std::io::{Write, stderr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};
use ratatui::style::Color;
use skim::Rank;
use skim::item::{MatchedItem, RankBuilder};
use skim::options::SkimOptionsBuilder;
use skim::tui::actions::Action as SkimAction;
use skim::tui::{App, Direction, Event, Size, Tui};

use super::draw::{Painter, row_height};
use super::keys::{Action, RowAction};
use super::layout::Areas;
use super::preview::Preview;
use super::row::Row;
use super::state::{Mode, State};
use super::{chrome, theme};
use crate::model::SessionNumber;
use crate::render::text::clean;

const PROMPT: &str = "> ";
/// In bytes. skim counts the line's columns in 16 bits, and panics beyond them.
const LONGEST_LINE: usize = 32 << 10;
const DOUBLE_CLICK: Duration = Duration::from_millis(400);
const WHEEL_LINES: i32 = 3;
/// How the names of skim's actions start that edit the line, and that scroll. The others accept,
/// abort or change its mode.
const EDITING: &[&str] =
    &["backward-", "forward-", "beginning-of", "end-of", "delete-char", "kill-", "unix-"];
const SCROLLING: &[&str] = &["up", "down", "page-", "preview-"];

pub(super) enum Input {
    Edited,
    Moved,
    Resized,
    Action(Action),
}

/// Dropping it restores the terminal.
pub(super) struct Screen {
    app: App,
    tui: Tui,
    has_colour: bool,
    areas: Areas,
    rows: Vec<Arc<Row>>,
    /// When a row was last clicked, and which.
    last_click: Option<(Instant, usize)>,
}

fn failed(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("the picker failed: {error}")
}

impl Screen {
    pub fn open(query: &str, has_colour: bool) -> Result<Self> {
        let mut options = SkimOptionsBuilder::default();
        // Interactive, with a command, it asks for a reload at each edit instead of matching.
        options.interactive(true).cmd(String::new());
        options
            .reverse(true)
            .no_info(true)
            .no_hscroll(true)
            .selector_icon("▌")
            .multi_select_icon("")
            .scrollbar("▕")
            .color(theme::SKIM);
        let options = options.build().map_err(failed)?;
        let theme = Arc::new(skim::theme::ColorTheme::init_from_options(&options));
        let mut app = App::from_options(options, theme, String::new());
        app.preview.direction = Direction::Down;
        let mut tui = Tui::new_with_height(Size::Percent(100)).map_err(failed)?;
        tui.enter().map_err(failed)?;
        let areas = Areas::of(tui.get_frame().area());
        let mut screen = Self { app, tui, has_colour, areas, rows: Vec::new(), last_click: None };
        screen.show_query(query);
        Ok(screen)
    }

    /// Handles events until one concerns the picker. Cancelling it loses none.
    pub async fn next(&mut self, state: &State) -> Result<Input> {
        loop {
            let event = self.tui.next().await.ok_or_else(|| failed("the terminal is gone"))?;
            let input = match event {
                // skim announces its own events, such as a change of focus, as high function keys.
                Event::Key(KeyEvent { code: KeyCode::F(2..), .. }) => continue,
                Event::Key(key) => match Action::of(key, state) {
                    Some(action) => Input::Action(action),
                    None => self.edit(key, state.mode())?,
                },
                Event::Paste(_) if state.mode() == Mode::Confirming => {
                    Input::Action(Action::Cancel)
                }
                Event::Paste(text) => self.paste(&text),
                Event::Mouse(mouse) if state.mode() == Mode::Browsing => match self.point(mouse)? {
                    Some(input) => input,
                    None => continue,
                },
                Event::Resize(..) => Input::Resized,
                Event::Error(error) => return Err(failed(error)),
                // skim's own follow-ups: the picker sees to reloads, previews and drawing itself.
                _ => continue,
            };
            return Ok(input);
        }
    }

    pub fn draw(&mut self, state: &State) -> Result<()> {
        let current = self.current_index();
        let Self { app, tui, areas, rows, has_colour, .. } = self;
        tui.draw(|frame| {
            if frame.area() != areas.whole {
                *areas = Areas::of(frame.area());
            }
            let buffer = frame.buffer_mut();
            let cursor = Painter { app, buffer, areas: *areas, state, rows, current }.paint();
            if !*has_colour {
                buffer.content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
            frame.set_cursor_position(cursor);
        })?;
        Ok(())
    }

    /// The query, or the answer to a question.
    pub fn line(&self) -> &str {
        &self.app.input.value
    }

    pub fn is_at_end_of_line(&self) -> bool {
        usize::from(self.app.input.cursor_pos) == self.line().len()
    }

    pub fn set_line(&mut self, line: &str) {
        self.app.input.value.clear();
        self.app.input.cursor_pos = 0;
        self.paste(line);
    }

    pub fn set_prompt(&mut self, prompt: &str) {
        prompt.clone_into(&mut self.app.input.prompt);
    }

    pub fn show_query(&mut self, query: &str) {
        self.set_prompt(PROMPT);
        self.set_line(query);
    }

    pub fn current(&self) -> Option<Arc<Row>> {
        self.rows.get(self.current_index()?).cloned()
    }

    pub fn current_session(&self) -> Option<SessionNumber> {
        self.current().map(|row| row.session.number)
    }

    /// As of the last frame.
    pub fn visible_rows(&self) -> impl Iterator<Item = &Arc<Row>> {
        (0..).map_while(|slot| self.rows.get(self.app.item_list.item_at_visual_row(slot)?))
    }

    /// How many rows with snippets the list has room for.
    pub fn room_for_hits(&self) -> usize {
        usize::from(self.areas.list.height / 2)
    }

    pub fn preview_area(&self) -> Rect {
        self.areas.preview
    }

    pub fn set_rows(&mut self, rows: &[Arc<Row>], current: usize) {
        let item = |(row, index): (&Arc<Row>, _)| {
            let rank = Rank { index, ..Rank::default() };
            MatchedItem::new(row.clone(), rank, None, &RankBuilder::default())
        };
        self.rows = rows.to_vec();
        self.app.item_list.clear();
        self.app.item_list.append(&mut rows.iter().zip(0..).map(item).collect());
        self.move_to(current);
    }

    pub fn move_down(&mut self) {
        self.app.item_list.select_next();
    }

    pub fn set_preview(&mut self, preview: &Preview) -> Result<()> {
        self.app.preview.content(preview.text.replace('\t', "    ").as_bytes()).map_err(failed)?;
        self.app.preview.scroll_y = preview.scroll;
        Ok(())
    }

    /// Asks the terminal itself to set the clipboard (OSC 52), which works over SSH.
    pub fn copy(&self, text: &str) -> Result<()> {
        Ok(write!(stderr(), "\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))?)
    }

    fn current_index(&self) -> Option<usize> {
        self.app.item_list.selected()?.rank.index.try_into().ok()
    }

    fn move_to(&mut self, index: usize) {
        self.app.item_list.scroll_by(index as i32 - self.current_index().unwrap_or(0) as i32);
    }

    fn paste(&mut self, text: &str) -> Input {
        let (text, room) = (clean(text), LONGEST_LINE.saturating_sub(self.line().len()));
        self.app.input.insert_str(&text[..text.floor_char_boundary(room)]);
        Input::Edited
    }

    /// Applies a key at once. skim would queue its effect behind keys that were typed after it.
    fn edit(&mut self, key: KeyEvent, mode: Mode) -> Result<Input> {
        if let KeyCode::Char(letter) = key.code
            && (key.modifiers - KeyModifiers::SHIFT).is_empty()
        {
            return Ok(self.paste(letter.encode_utf8(&mut [0; 4])));
        }
        let before = self.line().to_owned();
        let bound = self.app.options.keymap.get(&KeyEvent::new(key.code, key.modifiers)).cloned();
        for action in bound.unwrap_or_default() {
            let is_among = |starts: &[&str]| starts.iter().any(|it| action.name().starts_with(it));
            if is_among(EDITING) || mode == Mode::Browsing && is_among(SCROLLING) {
                self.perform(action)?;
            }
        }
        Ok(if self.line() == before { Input::Moved } else { Input::Edited })
    }

    /// skim's own handling of the mouse knows neither the tabs nor rows of two lines.
    fn point(&mut self, mouse: MouseEvent) -> Result<Option<Input>> {
        let at = Position::new(mouse.column, mouse.row);
        let scroll = match (mouse.kind, self.areas.preview.contains(at)) {
            (MouseEventKind::Down(MouseButton::Left), _) => return Ok(self.click(at)),
            (MouseEventKind::ScrollUp, true) => SkimAction::PreviewUp(WHEEL_LINES),
            (MouseEventKind::ScrollDown, true) => SkimAction::PreviewDown(WHEEL_LINES),
            (MouseEventKind::ScrollUp, false) => SkimAction::Up(1),
            (MouseEventKind::ScrollDown, false) => SkimAction::Down(1),
            _ => return Ok(None),
        };
        self.perform(scroll).map(|()| Some(Input::Moved))
    }

    fn click(&mut self, at: Position) -> Option<Input> {
        let Areas { tabs, list, .. } = self.areas;
        if tabs.contains(at) {
            return chrome::tab_at(at.x).map(|tab| Input::Action(Action::Show(tab)));
        }
        let slot = list.contains(at).then(|| (at.y - list.y) / row_height(&self.rows))?;
        let index = self.app.item_list.item_at_visual_row(slot.into())?;
        self.move_to(index);
        Some(match self.last_click.replace((Instant::now(), index)) {
            Some((time, row)) if row == index && time.elapsed() < DOUBLE_CLICK => {
                Input::Action(Action::Row(RowAction::Accept))
            }
            _ => Input::Moved,
        })
    }

    fn perform(&mut self, action: SkimAction) -> Result<()> {
        self.app.handle_event(&mut self.tui, &Event::Action(action)).map_err(failed)
    }
}
