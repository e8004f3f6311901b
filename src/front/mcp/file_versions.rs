//! The tool that lists a file's versions, or gives one.

use anyhow::Result;

use super::arguments::Arguments;
use super::reply::Page;
use super::tools::{READING_BYTES, filter, page};
use crate::history::History;
use crate::history::answers::{RestoreQuery, quoted, shortened};
use crate::refresh::Silent;
use crate::render::terminal::versions;

const LONGEST_PATH: usize = 200;

pub(super) fn answer(history: &History, arguments: &Arguments) -> Result<String> {
    let number = arguments.number("number")?.filter(|&it| it > 0).map(|it| it as usize);
    let query = RestoreQuery {
        path: &arguments.subject,
        filter: filter(history, arguments)?,
        at: None,
        number,
    };
    match number {
        Some(_) => text(history, &query, arguments.number("skip_bytes")?.unwrap_or(0) as usize),
        None => list(history, &query, arguments),
    }
}

fn list(history: &History, query: &RestoreQuery, arguments: &Arguments) -> Result<String> {
    let page = page(arguments, 20)?;
    let found = history.versions(query, &page, &Silent)?;
    let mut rows = versions::rows(history, &found.versions)?;
    if let Some((first, path)) = rows.first_mut().zip(found.path) {
        *first = format!("{}\n{first}", shortened(&path, LONGEST_PATH));
    }
    let remarks = vec!["pass a row's number to get that version's text".to_owned()];
    Page { noun: "version", offset: page.start, total: found.total, remarks }
        .reply(rows.into_iter().map(Ok))
}

fn text(history: &History, query: &RestoreQuery, skipped: usize) -> Result<String> {
    let file = history.restore(query, &Silent)?;
    // Warnings quote commands, so they stand within the frame.
    let mut body = format!("{}\n", shortened(&file.path, LONGEST_PATH));
    body.extend(file.warnings.iter().map(|warning| format!("Warning: {warning}\n")));
    let start = file.text.floor_char_boundary(skipped);
    let end = file.text.floor_char_boundary(start + READING_BYTES.saturating_sub(body.len()));
    let state = file.version.state.map(|state| format!(" ({state})")).unwrap_or_default();
    let extent = match end < file.text.len() {
        true => format!("This is only a part of it; for more, pass skip_bytes={end}."),
        false => "This is its end.".to_owned(),
    };
    Ok(format!(
        "{}\nVersion {}{state}. {extent} `deja restore PATH --number N -o FILE` writes its exact bytes.",
        quoted(&format!("{body}\n{}", &file.text[start..end])),
        file.version.number,
    ))
}
