//! The files that a session changed, their versions, and the session itself as a file.

use anyhow::Result;
use askama::Template;
use axum::extract::{Path, Query};
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use super::about::About;
use super::opening::Opening;
use super::{address, download, find};
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::common::wording::counted;
use crate::front::web::pages::{Answer, Failure, Frame, Link, Notice, Pager, parameters, render};
use crate::front::web::refresher::RefreshState;
use crate::front::web::view::LIST;
use crate::front::web::with_history;
use crate::history::answers::{EditedPath, RestoreQuery, RestoredFile, Version};
use crate::model::Session;
use crate::refresh::Silent;
use crate::render::export::{self, Format};
use crate::render::html::local_time;

pub(super) const EXPORTS: [(&str, Format); 3] =
    [("Markdown", Format::Markdown), ("JSON", Format::Json), ("HTML", Format::Html)];
const VERSIONS_ON_PAGE: usize = 30;
/// In bytes. The download has all of a longer text.
const LONGEST_TEXT: usize = 1 << 20;

#[derive(Template)]
#[template(path = "front/web/pages/session/files.html")]
struct ListPage {
    frame: Frame,
    about: About,
    /// The session's own, and then each subagent's.
    groups: Vec<(Session, Vec<EditedPath>)>,
}

#[derive(Template)]
#[template(path = "front/web/pages/session/file.html")]
struct FilePage {
    frame: Frame,
    about: About,
    name: String,
    scopes: [Link; 2],
    versions: Vec<VersionRow>,
    pager: Pager,
    file: Result<RestoredFile, Notice>,
    download: String,
}

struct VersionRow {
    version: Version,
    time: String,
    /// Only if it has a text.
    address: Option<String>,
    is_current: bool,
    /// The address of the message that made it.
    source: String,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Choice {
    path: String,
    /// Without it, the last.
    version: Option<usize>,
    /// Whether to list the versions that other sessions made too.
    all: Option<bool>,
    page: Option<usize>,
    download: Option<bool>,
}

impl Choice {
    fn of(&self, session: &Session) -> String {
        format!(
            "{}/file?{}",
            address(session),
            serde_urlencoded::to_string(self).unwrap_or_default()
        )
    }
}

fn file_address(session: &Session, file: &EditedPath) -> String {
    Choice { path: file.path.clone(), ..Choice::default() }.of(session)
}

pub(super) async fn list(refresh_state: RefreshState, Path(id): Path<String>) -> Answer {
    with_history(move |history| {
        let (session, mut groups) = (find(history, &id)?, Vec::new());
        for member in history.with_subagents(vec![session.clone()])? {
            let files = history.edited_files(&member)?;
            groups.extend((!files.is_empty()).then_some((member, files)));
        }
        let frame = Frame::new(session.headline(), LIST, refresh_state);
        render(&ListPage { frame, about: About::new(history, session, None)?, groups })
    })
    .await
}

pub(super) async fn show(
    refresh_state: RefreshState,
    Path(id): Path<String>,
    uri: Uri,
) -> Result<Response, Failure> {
    let choice: Choice = parameters(&uri)?;
    with_history(move |history| {
        let session = find(history, &id)?;
        let edited = history.edited_files(&session)?.into_iter().find(|it| it.path == choice.path);
        let unknown = || Advice::new(format!("this session did not change {}", choice.path));
        let name = edited.ok_or_else(|| Failure::not_found(unknown().into()))?.name;

        let own = Some(session.number).filter(|_| choice.all != Some(true));
        let filter = Filter { session: own, ..Filter::default() };
        let query = RestoreQuery { path: &choice.path, filter, at: None, number: choice.version };
        let page = choice.page.unwrap_or(1).clamp(1, u32::MAX as usize);
        let part = (page - 1) * VERSIONS_ON_PAGE..page * VERSIONS_ON_PAGE;
        let (file, found) = history.restore_with_versions(&query, &part, &Silent)?;
        if choice.download == Some(true) {
            let bytes = file.map_err(Failure::not_found)?.text.into_bytes();
            return Ok(download(name.rsplit('/').next().unwrap_or(&name), bytes));
        }
        // Without its hints, which name flags of the command line.
        let file =
            file.map_err(|error| Notice::new("There is no text to show", &error.to_string()));
        let shown = file.as_ref().ok().map(|it| it.version.number);

        let zone = history.time_zone();
        let row = |version: Version| VersionRow {
            time: version.time.map(|time| local_time(time, &zone)).unwrap_or_default(),
            address: (version.lines)
                .map(|_| Choice { version: Some(version.number), ..choice.clone() }.of(&session)),
            is_current: shown == Some(version.number),
            source: Opening::default().at_message(version.at).of(&version.session),
            version,
        };
        let scope = |name, all: Option<bool>| {
            let there = Choice { path: choice.path.clone(), all, ..Choice::default() };
            Link::new(name, there.of(&session), all.is_some() == own.is_none())
        };
        let paged = |page| Choice { page: Some(page), ..choice.clone() }.of(&session);
        let page = FilePage {
            frame: Frame::new(&name, LIST, refresh_state),
            scopes: [scope("This session", None), scope("All sessions", Some(true))],
            pager: Pager::new(page, found.total.div_ceil(VERSIONS_ON_PAGE), paged),
            versions: found.versions.into_iter().map(row).collect(),
            download: Choice { version: shown, download: Some(true), ..choice.clone() }
                .of(&session),
            about: About::new(history, session, None)?,
            name,
            file,
        };
        Ok(render(&page).into_response())
    })
    .await
}

fn shown_part(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_TEXT)]
}

#[derive(Deserialize)]
pub(super) struct Export {
    /// The file's extension.
    format: String,
}

pub(super) async fn export(
    Path(id): Path<String>,
    Query(Export { format }): Query<Export>,
) -> Result<Response, Failure> {
    with_history(move |history| {
        let session = find(history, &id)?;
        let (_, format) = (EXPORTS.into_iter().find(|(_, it)| it.extension() == format))
            .ok_or_else(|| Advice::new(format!("there is no format `{format}`")))?;
        let name =
            format!("{}.{}", session.to_string().replace(['.', '_'], "-"), format.extension());
        let mut file = Vec::new();
        export::write(history, &history.with_subagents(vec![session])?, &[], format, &mut file)?;
        Ok(download(&name, file))
    })
    .await
}
