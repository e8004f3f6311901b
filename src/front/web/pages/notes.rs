//! The notes of every project, and the form that keeps or changes one.

use anyhow::Result;
use askama::Template;
use axum::extract::Form;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::{Answer, Failure, Frame, Notice, Pager, render, session};
use crate::archive::{Field, Filter, Project};
use crate::common::advice::Advice;
use crate::common::wording::age;
use crate::front::web::refresher::RefreshState;
use crate::front::web::view::{NOTES, View};
use crate::front::web::with_history;
use crate::history::{Author, Draft, History};
use crate::model::Note;
use crate::refresh::Silent;

const PAGE_LENGTH: usize = 50;

#[derive(Template)]
#[template(path = "front/web/pages/notes.html")]
struct Page {
    frame: Frame,
    projects: Vec<String>,
    /// Each with its age.
    notes: Vec<(Note, String)>,
    pager: Pager,
    /// What was typed, if it was refused.
    typed: Fields,
    refusal: Option<Notice>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::front::web) struct Fields {
    text: String,
    /// Blank for every project.
    project: String,
    /// The `agent:id` of the note whose text this replaces.
    edit: Option<String>,
}

impl Page {
    fn new(history: &History, view: &View, refresh_state: RefreshState) -> Result<Self> {
        let (notes, zone) = (history.notes(&Filter::default())?, history.time_zone());
        let pages = notes.len().div_ceil(PAGE_LENGTH).max(1);
        let page = view.page().min(pages);
        let notes = notes.into_iter().skip((page - 1) * PAGE_LENGTH).take(PAGE_LENGTH);
        Ok(Self {
            frame: Frame::new("Notes", NOTES, refresh_state),
            projects: history.values(Field::Project)?,
            notes: notes.map(|note| (note.clone(), age(note.time, &zone))).collect(),
            pager: Pager::new(page, pages, |page| view.at_page(page, None).to_string()),
            typed: Fields::default(),
            refusal: None,
        })
    }

    /// The note that the refused text was to replace, if it is still there.
    fn edited(&self) -> Option<&String> {
        self.typed
            .edit
            .as_ref()
            .filter(|id| self.notes.iter().any(|(it, _)| it.session.to_string() == **id))
    }
}

pub(in crate::front::web) async fn show(refresh_state: RefreshState, view: View) -> Answer {
    with_history(move |history| render(&Page::new(history, &view, refresh_state)?)).await
}

pub(in crate::front::web) async fn save(Form(typed): Form<Fields>) -> Result<Response, Failure> {
    with_history(move |history| match keep(history, &typed) {
        Ok(_) => Ok(Redirect::to(NOTES).into_response()),
        Err(error) if error.is::<Advice>() => {
            let page = Page::new(history, &View::new(NOTES), RefreshState::default())?;
            let page = Page { typed, refusal: Some(Notice::of(&error)), ..page };
            Ok((StatusCode::BAD_REQUEST, render(&page)).into_response())
        }
        Err(error) => Err(error.into()),
    })
    .await
}

fn keep(history: &History, Fields { text, project, edit }: &Fields) -> Result<Note> {
    let draft = Draft { text: &text.replace("\r\n", "\n"), tags: &[], author: Author::User };
    let Some(id) = edit else {
        let project = (!project.is_empty()).then(|| Project::Named(project.clone()));
        return history.remember(&draft, project.as_ref(), &Silent);
    };
    let gone = |_| Advice::new("that note has been changed or forgotten since this page was shown");
    history.edit_note(&session::find(history, id).map_err(gone)?, &draft, &Silent)
}
