//! Forgetting, in two steps: a page that shows what would go, and a form that erases just that.

use askama::Template;
use axum::extract::{Form, Query};
use axum::http::StatusCode;
use axum::response::Redirect;
use serde::Deserialize;

use super::rows::Rows;
use super::{Answer, Failure, Frame, MANAGE, render, session};
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::common::wording::counted;
use crate::front::web::with_history;
use crate::history::{ForgetPlan, ForgetSelection, History};
use crate::model::Session;
use crate::refresh::Silent;
use crate::search::when;

const SESSIONS_SHOWN: usize = 20;

#[derive(Template)]
#[template(path = "front/web/pages/forget.html")]
struct Page {
    frame: Frame,
    plan: ForgetPlan,
    seal: u64,
    rows: Rows,
    /// How many sessions have no row.
    unlisted: usize,
    /// Where to go instead.
    back: String,
}

/// `?session=agent:id`, `?before=TIME` or `?empty=true`.
#[derive(Deserialize)]
pub(in crate::front::web) struct Choice {
    session: Option<String>,
    before: Option<String>,
    #[serde(default)]
    empty: bool,
}

#[derive(Deserialize)]
pub(in crate::front::web) struct Confirmation {
    seal: u64,
    /// Whether other machines are to keep their copies.
    #[serde(default)]
    local: bool,
}

pub(in crate::front::web) async fn confirm(Query(choice): Query<Choice>) -> Answer {
    with_history(move |history| {
        let plan = history.plan_forget(choice.sessions(history)?)?;
        let listed = plan.sessions.iter().filter(|session| !session.excluded).take(SESSIONS_SHOWN);
        let listed: Vec<Session> = listed.cloned().collect();
        let single = listed.first().filter(|_| choice.session.is_some());
        render(&Page {
            frame: Frame::plain("Forget"),
            back: single.map_or(MANAGE.to_owned(), session::address),
            unlisted: plan.sessions.len() - listed.len(),
            rows: Rows::new(history, listed)?,
            seal: plan.seal(),
            plan,
        })
    })
    .await
}

pub(in crate::front::web) async fn forget(
    Query(choice): Query<Choice>,
    Form(confirmed): Form<Confirmation>,
) -> Result<Redirect, Failure> {
    with_history(move |history| {
        let plan = history.plan_forget(choice.sessions(history)?)?;
        if plan.seal() != confirmed.seal {
            let advice = Advice::new("nothing was forgotten").hint(
                "the sessions are no longer those that you confirmed: go back and look again",
            );
            return Err(Failure::new(StatusCode::CONFLICT, advice.into()));
        }
        let plan = if confirmed.local { plan.on_this_machine_alone() } else { plan };
        let lingers = if history.forget(&plan, &Silent)? { "" } else { "&lingers=true" };
        Ok(Redirect::to(&format!("{MANAGE}?forgot={}{lingers}", plan.sessions.len())))
    })
    .await
}

impl Choice {
    fn sessions(&self, history: &History) -> Result<Vec<Session>, Failure> {
        let filter = match self {
            Self { session: Some(id), .. } => {
                history.refresh(&Silent)?;
                return Ok(vec![session::find(history, id)?]);
            }
            Self { before: None, empty: false, .. } => {
                return Err(Advice::new("nothing is chosen to forget").into());
            }
            Self { before, empty, .. } => {
                let period = |text: &String| when::period(text, history.environment());
                let idle_since = before.as_ref().map(period).transpose()?.map(|it| it.start);
                Filter { idle_since, only_empty: *empty, ..Filter::default() }
            }
        };
        let selection = ForgetSelection { filter, ..ForgetSelection::default() };
        // Every page shows what could not be read.
        Ok(history.select_to_forget(&selection, &Silent)?.0)
    }
}
