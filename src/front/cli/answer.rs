//! What the commands that print cards have in common.

use std::io::Write;
use std::ops::Range;

use anyhow::Result;

use super::filters::Filters;
use super::report;
use crate::archive::Filter;
use crate::common::shell::quote;
use crate::common::wording::counted;
use crate::history::History;
use crate::model::Session;
use crate::render::terminal;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::render::terminal::sessions::Printer;

impl Filters {
    /// Checks the flags, takes in what is new, and then looks up `--session`.
    pub(super) fn after_refresh(&self, history: &History) -> Result<Filter> {
        let mut filter = self.parse(history)?;
        super::catch_up(history)?;
        self.find_session(history, &mut filter)?;
        Ok(filter)
    }
}

pub(super) fn print_cards(cards: impl Iterator<Item = Result<String>>) -> Result<()> {
    let mut out = terminal::stdout();
    for card in cards {
        writeln!(out, "{}", card?)?;
    }
    Ok(out.flush()?)
}

/// Says `nothing`, unless there is no history to look in at all.
pub(super) fn note_emptiness(history: &History, filter: &Filter, nothing: &str) -> Result<()> {
    if history.count(filter)? == 0 {
        report::emptiness(history.explain_emptiness(None, &Bar::new())?);
    } else if *filter == Filter::default() {
        notice::note(nothing);
    } else {
        notice::note(format_args!("{nothing}, among those that pass the filters"));
    }
    Ok(())
}

pub(super) fn note_rest(total: usize, noun: &str, page: &Range<usize>) {
    if page.end < total {
        notice::note(format_args!(
            "{} in all; --offset {} shows the next",
            counted(total, noun),
            page.end
        ));
    } else if (1..=page.start).contains(&total) {
        notice::note(format_args!("--offset is past the last of {}", counted(total, noun)));
    }
}

pub(super) fn note_way_in(history: &History, session: &Session, at: u32) -> Result<()> {
    let id = quote(&Printer::new(history).id(session)?);
    notice::note(format_args!("read the first with `deja show {id} --at {at}`"));
    Ok(())
}
