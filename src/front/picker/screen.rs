//! The terminal, through skim, which edits the query, scrolls the rows and draws.
//!
//! deja runs skim's event loop itself and never starts its reader or matcher: rows and previews are
//! put in directly, so they keep our order, never blank between two searches, and reach no shell.

use std::io::{Write, stderr};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use skim::Rank;
use skim::item::{MatchedItem, RankBuilder};
use skim::options::SkimOptionsBuilder;
use skim::tui::actions::Action as SkimAction;
use skim::tui::{App, Event, Size, Tui};

use super::keys::Action;
use super::preview::Preview;
use super::row::Row;
use crate::model::SessionNumber;
use crate::render::text::clean;

/// From this many columns on, the preview is beside the rows rather than below.
const WIDE: u16 = 130;
const SHORTEST_WITH_PREVIEW: u16 = 18;
/// The terminal's own colours, so that it suits light and dark themes alike.
const THEME: &str = "none,current:bold,cursor:4:bold,prompt:4:bold,border:dim";
/// How the names of skim's actions start that edit the query or scroll. The others accept, abort or
/// change its mode.
const EDITING_ACTIONS: &str = "add-char backward- forward- beginning-of end-of delete-char kill- \
                               unix- up down page- preview-";

pub(super) enum Input {
    Query(String),
    Moved,
    Resized,
    Action(Action),
}

/// Dropping it restores the terminal.
pub(super) struct Screen {
    app: App,
    tui: Tui,
    rows: Vec<Arc<Row>>,
    header: String,
    /// The query as it was last reported.
    query: String,
}

fn failed(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("the picker failed: {error}")
}

impl Screen {
    pub fn open(query: &str) -> Result<Self> {
        let mut options = SkimOptionsBuilder::default();
        // Interactive, with a command, it asks for a reload at each edit instead of matching.
        options
            .interactive(true)
            .cmd(String::new())
            .cmd_query(query)
            .cmd_prompt("> ")
            .preview(String::new());
        options
            .reverse(true)
            .no_info(true)
            .no_hscroll(true)
            .no_mouse(true)
            .selector_icon("▌")
            .multi_select_icon("")
            .color(THEME);
        let options = options.build().map_err(failed)?;
        let theme = Arc::new(skim::theme::ColorTheme::init_from_options(&options));
        let app = App::from_options(options, theme, String::new());
        let mut tui = Tui::new_with_height(Size::Percent(100)).map_err(failed)?;
        // The terminal keeps its own selecting and copying.
        tui.disable_mouse().enter().map_err(failed)?;
        let mut screen =
            Self { app, tui, rows: Vec::new(), header: String::new(), query: query.to_owned() };
        screen.lay_out()?;
        Ok(screen)
    }

    /// Handles events until one concerns the picker. Cancelling it loses none.
    pub async fn next(&mut self, is_confirming: bool) -> Result<Input> {
        loop {
            let event = self.tui.next().await.ok_or_else(|| failed("the terminal is gone"))?;
            match event {
                // skim announces its own events, such as a change of focus, as function keys.
                Event::Key(KeyEvent { code: KeyCode::F(_), .. }) => continue,
                Event::Key(key) if let Some(action) = Action::of(key, is_confirming) => {
                    return Ok(Input::Action(action));
                }
                Event::Key(key) => self.edit(key)?,
                Event::Paste(_) if is_confirming => return Ok(Input::Action(Action::Cancel)),
                Event::Paste(text) => self.handle(&Event::Paste(clean(&text).into_owned()))?,
                Event::Resize(..) => return self.lay_out().map(|()| Input::Resized),
                Event::Error(error) => return Err(failed(error)),
                // skim's own follow-ups: the picker sees to reloads, previews and drawing itself.
                _ => continue,
            }
            self.draw()?;
            if self.app.input.value == self.query {
                return Ok(Input::Moved);
            }
            self.query.clone_from(&self.app.input.value);
            return Ok(Input::Query(self.query.clone()));
        }
    }

    pub fn current(&self) -> Option<Arc<Row>> {
        self.rows.get(usize::try_from(self.app.item_list.selected()?.rank.index).ok()?).cloned()
    }

    pub fn current_session(&self) -> Option<SessionNumber> {
        self.current().map(|row| row.session.number)
    }

    pub fn list_width(&self) -> usize {
        usize::from(self.app.layout.list_area.width).saturating_sub(2)
    }

    pub fn preview_width(&self) -> usize {
        self.app.layout.preview_area.map_or(80, |area| usize::from(area.width).saturating_sub(2))
    }

    pub fn set_rows(&mut self, rows: &[Arc<Row>], current: usize) -> Result<()> {
        let item = |(row, index): (&Arc<Row>, _)| {
            let rank = Rank { index, ..Rank::default() };
            MatchedItem::new(row.clone(), rank, None, &RankBuilder::default())
        };
        self.rows = rows.to_vec();
        self.app.item_list.clear();
        self.app.item_list.append(&mut rows.iter().zip(0..).map(item).collect());
        self.app.item_list.scroll_by(current.try_into()?);
        self.draw()
    }

    pub fn move_down(&mut self) -> Result<()> {
        self.app.item_list.scroll_by(1);
        self.draw()
    }

    pub fn set_header(&mut self, header: String) -> Result<()> {
        if header != self.header {
            self.header = header;
            self.lay_out()?;
        }
        Ok(())
    }

    pub fn set_preview(&mut self, preview: &Preview) -> Result<()> {
        self.app.preview.content(preview.text.replace('\t', "    ").as_bytes()).map_err(failed)?;
        self.app.preview.scroll_y = preview.scroll;
        self.draw()
    }

    /// Asks the terminal itself to set the clipboard (OSC 52), which works over SSH.
    pub fn copy(&self, text: &str) -> Result<()> {
        Ok(write!(stderr(), "\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))?)
    }

    /// Applies a key at once. skim would queue its effect behind keys that were typed after it.
    fn edit(&mut self, key: KeyEvent) -> Result<()> {
        let bound = self.app.options.keymap.get(&KeyEvent::new(key.code, key.modifiers)).cloned();
        let actions = match key.code {
            KeyCode::Char(letter) if (key.modifiers - KeyModifiers::SHIFT).is_empty() => {
                vec![SkimAction::AddChar(letter)]
            }
            _ => bound.unwrap_or_default(),
        };
        for action in actions {
            if EDITING_ACTIONS.split(' ').any(|start| action.name().starts_with(start)) {
                self.handle(&Event::Action(action))?;
            }
        }
        Ok(())
    }

    fn lay_out(&mut self) -> Result<()> {
        let size = self.tui.size()?;
        self.app.options.preview_window = match (size.width, size.height) {
            (WIDE.., _) => "right:45%",
            (_, SHORTEST_WITH_PREVIEW..) => "down:45%",
            _ => "down:45%:hidden",
        }
        .into();
        self.app.preview.direction = self.app.options.preview_window.direction;
        self.handle(&Event::Action(SkimAction::SetHeader(Some(self.header.clone()))))?;
        self.draw()
    }

    fn draw(&mut self) -> Result<()> {
        self.handle(&Event::Render)
    }

    fn handle(&mut self, event: &Event) -> Result<()> {
        self.app.handle_event(&mut self.tui, event).map_err(failed)
    }
}
