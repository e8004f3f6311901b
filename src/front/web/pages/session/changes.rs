//! Renaming, tagging and pinning a session, and making a note from it.

use anyhow::Result;
use axum::extract::{Form, Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use deja_adapters::NoteState;
use serde::Deserialize;

use super::find;
use super::opening::Opening;
use super::transcript::Page;
use crate::common::advice::Advice;
use crate::front::web::pages::{Failure, Notice, render};
use crate::front::web::refresher::RefreshState;
use crate::front::web::view::NOTES;
use crate::front::web::with_history;
use crate::history::{Author, Draft, History};
use crate::model::{PINNED, Session, normal_tag};
use crate::refresh::Silent;

/// A form that is shown again, with what was typed and why that was not taken.
pub(super) struct Refusal {
    pub form: &'static str,
    pub typed: String,
    pub notice: Notice,
}

type Reply = Result<Response, Failure>;

/// Makes the change, and leads back to the same place in the transcript.
async fn change(
    (Path(id), Query(opening)): (Path<String>, Query<Opening>),
    form: &'static str,
    typed: String,
    make: impl FnOnce(&History, &Session, &str) -> Result<()> + Send + 'static,
) -> Reply {
    with_history(move |history| {
        let session = find(history, &id)?;
        match make(history, &session, &typed) {
            Ok(()) => Ok(Redirect::to(&opening.of(&session)).into_response()),
            Err(error) if error.is::<Advice>() => {
                let mut page = Page::new(history, session, opening, RefreshState::default())?;
                page.about.refusal = Some(Refusal { form, typed, notice: Notice::of(&error) });
                Ok((StatusCode::BAD_REQUEST, render(&page)).into_response())
            }
            Err(error) => Err(error.into()),
        }
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Title {
    title: String,
}

pub(super) async fn rename(
    place: (Path<String>, Query<Opening>),
    Form(Title { title }): Form<Title>,
) -> Reply {
    change(place, "title", title, |history, session, title| {
        history.rename(session, title, &Silent).map(drop)
    })
    .await
}

/// Both are separated by spaces or commas.
#[derive(Deserialize)]
pub(super) struct Tags {
    tags: String,
    /// Those that the page showed. Only the difference is applied, so that tags set elsewhere since then stay.
    shown: Option<String>,
}

pub(super) async fn retag(
    place: (Path<String>, Query<Opening>),
    Form(Tags { tags, shown }): Form<Tags>,
) -> Reply {
    change(place, "tags", tags, |history, session, tags| {
        let shown = shown.unwrap_or_else(|| session.tags().join(" "));
        let (added, removed) = (tags_only_in(tags, &shown), tags_only_in(&shown, tags));
        history.retag(session, &added, &removed, &Silent).map(drop)
    })
    .await
}

fn tags_only_in(field: &str, other: &str) -> Vec<String> {
    let tags =
        |field: &str| Vec::from_iter(field.replace(',', " ").split_whitespace().map(normal_tag));
    let other = tags(other);
    tags(field).into_iter().filter(|tag| !other.contains(tag)).collect()
}

#[derive(Deserialize)]
pub(super) struct Pin {
    pinned: bool,
    /// Whether the form is on the page of notes.
    #[serde(default)]
    among_notes: bool,
}

pub(super) async fn pin(
    Path(id): Path<String>,
    Query(opening): Query<Opening>,
    Form(pin): Form<Pin>,
) -> Result<Redirect, Failure> {
    with_history(move |history| {
        let tag = [PINNED.to_owned()];
        let (added, removed) = tag.split_at(pin.pinned.into());
        let session = history.retag(&find(history, &id)?, added, removed, &Silent)?;
        Ok(Redirect::to(&if pin.among_notes { NOTES.to_owned() } else { opening.of(&session) }))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Promotion {
    text: String,
    state: String,
}

pub(super) async fn promote(
    place: (Path<String>, Query<Opening>),
    Form(Promotion { text, state }): Form<Promotion>,
) -> Reply {
    change(place, "notes", text.replace("\r\n", "\n"), move |history, session, text| {
        let state: NoteState =
            state.parse().map_err(|_| Advice::new(format!("there is no state `{state}`")))?;
        history
            .promote(session, state, &Draft { text, tags: &[], author: Author::User }, &Silent)
            .map(drop)
    })
    .await
}
