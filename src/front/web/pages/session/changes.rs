//! Renaming, tagging and pinning a session, and making a note from it.

use anyhow::Result;
use axum::extract::{Form, Path};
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
    /// What its other field held: the tags that the page showed, or a note's state.
    pub other: Option<String>,
    pub notice: Notice,
}

type Reply = Result<Response, Failure>;

/// Makes the change, and leads back to the same place in the transcript.
async fn change(
    (Path(id), opening): (Path<String>, Opening),
    form: &'static str,
    (typed, other): (String, Option<String>),
    make: impl FnOnce(&History, &Session, &str) -> Result<()> + Send + 'static,
) -> Reply {
    with_history(move |history| {
        let session = find(history, &id)?;
        match make(history, &session, &typed) {
            Ok(()) => Ok(Redirect::to(&opening.of(&session)).into_response()),
            Err(error) if error.is::<Advice>() => {
                let mut page = Page::new(history, session, opening, RefreshState::default())?;
                page.about.refusal =
                    Some(Refusal { form, typed, other, notice: Notice::of(&error) });
                Ok((StatusCode::BAD_REQUEST, render(&page)).into_response())
            }
            Err(error) => Err(error.into()),
        }
    })
    .await
}

/// A refused form stands at its own address, to which Back or a reload may lead.
pub(super) async fn back(Path(id): Path<String>, opening: Opening) -> Result<Redirect, Failure> {
    with_history(move |history| Ok(Redirect::to(&opening.of(&find(history, &id)?)))).await
}

#[derive(Deserialize)]
pub(super) struct Title {
    title: String,
}

pub(super) async fn rename(
    place: (Path<String>, Opening),
    Form(Title { title }): Form<Title>,
) -> Reply {
    change(place, "title", (title, None), |history, session, title| {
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
    place: (Path<String>, Opening),
    Form(Tags { tags, shown }): Form<Tags>,
) -> Reply {
    change(place, "tags", (tags, shown.clone()), |history, session, tags| {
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
    opening: Opening,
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
    place: (Path<String>, Opening),
    Form(Promotion { text, state }): Form<Promotion>,
) -> Reply {
    change(
        place,
        "notes",
        (text.replace("\r\n", "\n"), Some(state.clone())),
        move |history, session, text| {
            let state: NoteState =
                state.parse().map_err(|_| Advice::new(format!("there is no state `{state}`")))?;
            history
                .promote(session, state, &Draft { text, tags: &[], author: Author::User }, &Silent)
                .map(drop)
        },
    )
    .await
}
