//! One session: its transcript, its files, and what can be done with it.

mod about;
mod changes;
mod files;
mod find;
mod opening;
mod prompts;
mod transcript;

use axum::Router;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use super::{Failure, sentence};
use crate::common::advice::Advice;
use crate::front::web::refresher::Refresher;
use crate::front::web::view::LIST;
use crate::history::{History, Lookup};
use crate::model::Session;

pub(in crate::front::web) fn routes() -> Router<Refresher> {
    Router::new()
        .route("/", get(transcript::show))
        .route("/files", get(files::list))
        .route("/file", get(files::show))
        .route("/export", get(files::export))
        .route("/title", get(changes::back).post(changes::rename))
        .route("/tags", get(changes::back).post(changes::retag))
        .route("/pin", post(changes::pin))
        .route("/notes", get(changes::back).post(changes::promote))
}

pub(super) fn address(session: &Session) -> String {
    let id = askama::filters::urlencode_strict(session.key.to_string()).map(|id| id.to_string());
    format!("{LIST}/{}:{}", session.agent, id.unwrap_or_default())
}

/// The session with exactly this `agent:id`. Another that merely starts so must never stand in.
pub(super) fn find(history: &History, id: &str) -> Result<Session, Failure> {
    let session = history.find(id, None, Lookup::PrefixOrTitle).map_err(Failure::not_found)?;
    let unknown = || Failure::not_found(Advice::new(format!("no session is called `{id}`")).into());
    // A list prints an id without the start time that tells it from earlier ones.
    let is_named = |it: &Session| it.to_string() == id || format!("{}:{}", it.agent, it.id()) == id;
    Some(session).filter(is_named).ok_or_else(unknown)
}

/// Bytes that a browser saves and never shows. The name keeps only what is safe in a header and on any disk.
fn download(name: &str, bytes: Vec<u8>) -> Response {
    let name = name.replace(|it: char| !it.is_ascii_alphanumeric() && !"._".contains(it), "-");
    let attachment = format!("attachment; filename=\"{name}\"");
    let kind = "application/octet-stream".to_owned();
    ([(CONTENT_TYPE, kind), (CONTENT_DISPOSITION, attachment)], bytes).into_response()
}
