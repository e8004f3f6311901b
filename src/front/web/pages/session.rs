//! One session: its transcript a page at a time, and what can be done with it.

use anyhow::Result;
use askama::Template;
use axum::extract::{Form, Path, Query};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Redirect, Response};
use deja_adapters::{Kind, Relation};
use serde::Deserialize;

use super::rows::Row;
use super::{Answer, Failure, Frame, Notice, Pager, list, render};
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::common::wording::counted;
use crate::front::web::refresher::RefreshState;
use crate::front::web::view::{Key, LIST, Tab, View};
use crate::front::web::with_history;
use crate::history::{History, Lookup, ResumeOptions, ResumePlan, Sequence};
use crate::model::{Message, Session};
use crate::refresh::Silent;
use crate::render::export::Format;
use crate::render::html::{Fact, Transcript};
use crate::render::{export, html};
use crate::search;
use crate::search::{Highlighter, Results};

const PAGE_LENGTH: usize = 200;
/// In bytes. A longer message is shown whole only when it is the one that is opened.
const LONGEST_MESSAGE: usize = 128 << 10;
const EXPORTS: [(&str, Format); 3] =
    [("Markdown", Format::Markdown), ("JSON", Format::Json), ("HTML", Format::Html)];

#[derive(Template)]
#[template(path = "front/web/pages/session.html")]
struct Page {
    frame: Frame,
    row: Row,
    facts: Vec<Fact>,
    relatives: Vec<Relative>,
    plan: Result<ResumePlan, String>,
    /// What is looked for in it, and how many messages have that.
    words: String,
    matches: Option<u32>,
    /// As HTML.
    messages: Vec<String>,
    pager: Pager,
    /// What was typed as tags, and why it was refused.
    refused_tags: Option<(String, Notice)>,
}

struct Relative {
    relation: &'static str,
    session: Session,
}

/// Where to open: at a message, on a page, or else at the best match for the words.
#[derive(Default, Deserialize)]
pub(in crate::front::web) struct Opening {
    #[serde(default)]
    q: String,
    at: Option<u32>,
    page: Option<usize>,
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

pub(in crate::front::web) async fn show(
    refresh_state: RefreshState,
    Path(id): Path<String>,
    Query(opening): Query<Opening>,
) -> Answer {
    with_history(move |history| {
        render(&Page::new(history, find(history, &id)?, opening, refresh_state)?)
    })
    .await
}

impl Page {
    fn new(
        history: &History,
        session: Session,
        opening: Opening,
        refresh_state: RefreshState,
    ) -> Result<Self> {
        let zone = history.time_zone();
        let results = search_within(history, &session, &opening.q)?;
        let hit = results.as_ref().and_then(|results| results.hits.first());
        let at = opening.at.or(hit.map(|hit| hit.at).filter(|_| opening.page.is_none()));
        let outline = history.outline(&session, Sequence::Reading)?.showing(at);
        let pages = outline.len().div_ceil(PAGE_LENGTH).max(1);
        let page = at
            .map(|at| outline.index_of(at) / PAGE_LENGTH + 1)
            .or(opening.page)
            .unwrap_or(1)
            .clamp(1, pages);

        let mut here = format!("{}?", address(&session));
        if results.is_some() {
            here += &format!("{}&", serde_urlencoded::to_string([("q", &opening.q)])?);
        }
        let highlighter = results.as_ref().map(|results| &results.highlighter);
        let messages = outline
            .messages((page - 1) * PAGE_LENGTH..page * PAGE_LENGTH)
            .collect::<Result<_>>()?;
        Ok(Self {
            refused_tags: None,
            frame: Frame::new(session.headline(), LIST, refresh_state),
            facts: html::facts(&session, &zone),
            relatives: relatives(history, &session)?,
            plan: resume_plan(history, &session),
            matches: results.is_some().then(|| hit.map_or(0, |hit| hit.count)),
            messages: transcript(history, messages, at, highlighter, &here)?,
            pager: Pager::new(page, pages, |page| format!("{here}page={page}")),
            row: Row::new(history, session)?,
            words: opening.q,
        })
    }

    /// With a space at the end, for the next tag.
    fn tags_field(&self) -> String {
        let typed = self.refused_tags.as_ref().map(|(typed, _)| typed.clone());
        typed.unwrap_or_else(|| {
            self.row.session.tags().iter().map(|tag| format!("{tag} ")).collect()
        })
    }
}

fn search_within(history: &History, session: &Session, words: &str) -> Result<Option<Results>> {
    let filter = Filter { session: Some(session.number), ..Filter::default() };
    let query = search::Query { with_snippets: false, ..list::query(history, words, filter)? };
    (!query.text.is_empty()).then(|| history.search(&query, &Silent)).transpose()
}

fn transcript(
    history: &History,
    messages: Vec<Message>,
    at: Option<u32>,
    highlighter: Option<&Highlighter>,
    here: &str,
) -> askama::Result<Vec<String>> {
    let zone = history.time_zone();
    let mut transcript = Transcript::new(zone).opened_at(at, highlighter);
    let html = |mut message: Message| {
        let address = format!("{here}at={}", message.number);
        let is_cut = message.text.len() > LONGEST_MESSAGE && at != Some(message.number);
        if is_cut {
            message.text.truncate(message.text.floor_char_boundary(LONGEST_MESSAGE));
        }
        transcript.message(&message, Some(html::Link { address: &address, is_cut }))
    };
    messages.into_iter().map(html).collect()
}

fn relatives(history: &History, session: &Session) -> Result<Vec<Relative>> {
    let parent = session.parent.as_ref().and_then(|key| {
        let name =
            session.promoted_from().map_or(format!("{}:{key}", session.agent), |it| it.to_string());
        let session = find(history, &name).ok()?;
        Some(Relative { relation: "Parent", session })
    });
    let child = |session: Session| {
        let relation = match (session.relation, session.kind) {
            (Some(Relation::Subagent), _) | (None, Kind::Subagent) => "Subagent",
            (Some(Relation::Continuation), _) => "Continuation",
            (Some(Relation::Note), _) => "Note",
            _ => "Fork",
        };
        Relative { relation, session }
    };
    let mut relatives =
        Vec::from_iter(parent.into_iter().chain(history.children(session)?.into_iter().map(child)));
    for session in history.copies(session)? {
        if relatives.iter().all(|it| it.session.number != session.number) {
            relatives.push(Relative { relation: "Copy", session });
        }
    }
    Ok(relatives)
}

/// The command, or the reason why there is none. It is only shown, so a live session has one too.
fn resume_plan(history: &History, session: &Session) -> Result<ResumePlan, String> {
    let options = ResumeOptions { force: true, ..ResumeOptions::default() };
    let mut plan =
        history.plan_resume(session.clone(), &options).map_err(|error| format!("{error:#}"))?;
    // Without its hints, which name flags of the command line.
    let obstacle = plan.runnable(history.config()).err().map(|obstacle| obstacle.to_string());
    plan.warnings.extend(obstacle);
    Ok(plan)
}

#[derive(Deserialize)]
pub(in crate::front::web) struct Title {
    title: String,
}

pub(in crate::front::web) async fn rename(
    Path(id): Path<String>,
    Form(Title { title }): Form<Title>,
) -> Result<Redirect, Failure> {
    with_history(move |history| {
        Ok(Redirect::to(&address(&history.rename(&find(history, &id)?, &title, &Silent)?)))
    })
    .await
}

/// Both are separated by spaces or commas.
#[derive(Deserialize)]
pub(in crate::front::web) struct Tags {
    tags: String,
    /// Those that the page showed. Only the difference is applied, so that tags set elsewhere since then stay.
    shown: Option<String>,
}

pub(in crate::front::web) async fn retag(
    Path(id): Path<String>,
    Form(Tags { tags, shown }): Form<Tags>,
) -> Result<Response, Failure> {
    with_history(move |history| {
        let session = find(history, &id)?;
        let shown = shown.unwrap_or_else(|| session.tags().join(" "));
        let (added, removed) = (tags_only_in(&tags, &shown), tags_only_in(&shown, &tags));
        match history.retag(&session, &added, &removed, &Silent) {
            Err(error) if error.is::<Advice>() => {
                let page =
                    Page::new(history, session, Opening::default(), RefreshState::default())?;
                let page = Page { refused_tags: Some((tags, Notice::of(&error))), ..page };
                Ok((StatusCode::BAD_REQUEST, render(&page)).into_response())
            }
            changed => Ok(Redirect::to(&address(&changed?)).into_response()),
        }
    })
    .await
}

fn tags_only_in(field: &str, other: &str) -> Vec<String> {
    let tags = |field: &str| {
        let words =
            field.split(|it: char| it == ',' || it.is_whitespace()).filter(|it| !it.is_empty());
        Vec::from_iter(words.map(|word| word.trim_start_matches('#').to_lowercase()))
    };
    let other = tags(other);
    tags(field).into_iter().filter(|tag| !other.contains(tag)).collect()
}

#[derive(Deserialize)]
pub(in crate::front::web) struct Export {
    /// The file's extension.
    format: String,
}

pub(in crate::front::web) async fn export(
    Path(id): Path<String>,
    Query(Export { format }): Query<Export>,
) -> Result<impl IntoResponse, Failure> {
    with_history(move |history| {
        let session = find(history, &id)?;
        let (_, format) = (EXPORTS.into_iter().find(|(_, it)| it.extension() == format))
            .ok_or_else(|| Advice::new(format!("there is no format `{format}`")))?;
        let name = session.to_string().replace(|it: char| !it.is_ascii_alphanumeric(), "-");
        let attachment = format!("attachment; filename=\"{name}.{}\"", format.extension());
        let mut file = Vec::new();
        export::write(history, &history.with_subagents(vec![session])?, &[], format, &mut file)?;
        let kind = "application/octet-stream".to_owned();
        Ok(([(CONTENT_TYPE, kind), (CONTENT_DISPOSITION, attachment)], file))
    })
    .await
}

fn tagged(tag: &str) -> View {
    View::new(LIST).in_tab(Tab::All).with(Key::Tag, tag)
}
