//! A file's versions, a row for each.

use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use super::sessions::Printer;
use super::style::{AGENT, BAD, FAINT, GOOD, PLAIN, STRONG, WARNING, paint};
use crate::common::wording::counted;
use crate::history::History;
use crate::history::answers::{Completeness, Version};
use crate::render::text::{clean, cut, fit};

/// Where there is no terminal to fit.
const WIDEST_SUBJECT: usize = 120;
const GAP: &str = "  ";

pub fn rows(history: &History, versions: &[Version]) -> Result<Vec<String>> {
    let (printer, zone) = (Printer::new(history), history.time_zone());
    let cells = |version: &Version| {
        let time = version.time.map(|it| zone.to_datetime(it).strftime("%F %T").to_string());
        Ok([
            version.number.to_string(),
            time.unwrap_or_else(|| "undated".to_owned()),
            version.change.to_string(),
            version.state.map(|state| state.to_string()).unwrap_or_default(),
            version.lines.map(|lines| counted(lines, "line")).unwrap_or_default(),
            clean(&printer.id(&version.session)?).into_owned(),
            version.session.agent.clone(),
        ])
    };
    let cells: Vec<[String; 7]> = versions.iter().map(cells).collect::<Result<_>>()?;
    let widths: [usize; 7] = std::array::from_fn(|column| {
        cells.iter().map(|row| row[column].width()).max().unwrap_or(0)
    });
    let used: usize = widths.iter().map(|width| width + GAP.len()).sum();
    let room = super::width().map_or(WIDEST_SUBJECT, |columns| columns.saturating_sub(used));

    let row = |(version, cells): (&Version, [String; 7])| {
        let state = match version.state {
            Some(Completeness::Whole) => GOOD,
            Some(Completeness::Masked | Completeness::Unsure) => WARNING,
            Some(Completeness::Incomplete) | None => BAD,
        };
        let styles = [STRONG, FAINT, PLAIN, state, PLAIN, FAINT, AGENT];
        let cells = cells.iter().zip(widths).zip(styles);
        let start =
            cells.map(|((cell, width), style)| format!("{}{GAP}", paint(style, fit(cell, width))));
        let subject = version.command.as_deref().unwrap_or(version.session.headline());
        start.chain([cut(subject, room)]).collect()
    };
    Ok(versions.iter().zip(cells).map(row).collect())
}
