//! What is done to many sessions at once: forgetting them, and importing a file.

use std::future::poll_fn;
use std::io::{self, Read};
use std::pin::Pin;

use askama::Template;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Query;
use axum::http::StatusCode;
use serde::Deserialize;
use tokio::runtime::Handle;

use super::{Answer, Failure, Frame, MANAGE, Notice, render};
use crate::archive::Filter;
use crate::common::wording::counted;
use crate::front::web::refresher::RefreshState;
use crate::front::web::with_history;
use crate::refresh::Silent;
use crate::sync::Imported;

const PROBLEMS_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "front/web/pages/manage.html")]
struct Page {
    frame: Frame,
    done: Done,
    empty_sessions: usize,
}

/// What a forget that leads here has to report.
#[derive(Deserialize)]
pub(in crate::front::web) struct Done {
    forgot: Option<usize>,
    /// Whether its bytes are still on the disk.
    #[serde(default)]
    lingers: bool,
}

pub(in crate::front::web) async fn show(
    refresh_state: RefreshState,
    Query(done): Query<Done>,
) -> Answer {
    with_history(move |history| {
        let empty = Filter { only_empty: true, ..Filter::default() };
        let empty_sessions = history.forgettable(&empty, false)?.len();
        render(&Page { frame: Frame::new("Manage", MANAGE, refresh_state), done, empty_sessions })
    })
    .await
}

#[derive(Deserialize)]
pub(in crate::front::web) struct File {
    name: Option<String>,
}

/// The body is the file itself. It is not yet redacted, so it goes to the import without a stop on
/// the disk.
pub(in crate::front::web) async fn import(
    Query(File { name }): Query<File>,
    body: Body,
) -> Result<(StatusCode, Answer), Failure> {
    let mut upload = Upload { body, unread: Bytes::new(), runtime: Handle::current() };
    with_history(move |history| {
        let staleness = history.catch_up_fully(&Silent)?.staleness;
        let mut imported = Imported::default();
        let failure = history.import(&mut imported, &mut upload, &Silent).err();
        // A browser that cannot finish sending does not listen to the answer.
        io::copy(&mut upload, &mut io::sink())?;
        let is_here = imported.sessions + imported.unchanged > 0;
        let is_success = is_here && failure.is_none() && imported.problems.is_empty();
        let status = if is_success { StatusCode::OK } else { StatusCode::BAD_REQUEST };
        let mut notice = report(name.as_deref().unwrap_or("the file"), &imported, failure);
        notice.lines.extend(staleness.map(|it| it.to_string()));
        Ok((status, render(&notice)))
    })
    .await
}

/// What was stored, also before a failure, and then what was not.
fn report(file: &str, imported: &Imported, failure: Option<anyhow::Error>) -> Notice {
    let mut lines = Vec::from_iter(imported.problems.iter().take(PROBLEMS_SHOWN).cloned());
    if let more @ 1.. = imported.problems.len() - lines.len() {
        lines.push(format!("{} could not be read", counted(more, "more record")));
    }
    let failure = failure.or_else(|| imported.advice_on_problems().map(anyhow::Error::from));
    if let Some(failure) = failure.as_ref().map(Notice::of) {
        lines.extend([failure.heading].into_iter().chain(failure.lines));
    }
    if imported.sessions == 0 {
        let reasons = [
            (imported.unchanged, "already here"),
            (
                imported.forgotten,
                "left out as forgotten; `deja forget --unforget ID` lets one back in",
            ),
            (imported.excluded, "left out by the exclusions in your settings"),
        ];
        let reasons = reasons.into_iter().filter(|(count, _)| *count > 0);
        lines.splice(
            ..0,
            reasons.map(|(count, why)| format!("{} {why}", counted(count, "session"))),
        );
    }
    let heading = match (imported.sessions, imported.unchanged) {
        (0, 0) => format!("Nothing was imported from {file}"),
        (0, _) => format!("Nothing in {file} is new"),
        _ => format!("From {file}: {imported}"),
    };
    Notice { heading, lines, way: None }
}

/// A request's body, for a thread that may block.
struct Upload {
    body: Body,
    unread: Bytes,
    runtime: Handle,
}

impl Read for Upload {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let next = poll_fn(|context| Pin::new(&mut self.body).poll_frame(context));
            let Some(frame) = self.runtime.block_on(next) else { return Ok(0) };
            self.unread = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        }
        let length = buffer.len().min(self.unread.len());
        buffer[..length].copy_from_slice(&self.unread.split_to(length));
        Ok(length)
    }
}
