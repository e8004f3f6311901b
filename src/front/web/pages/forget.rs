//! Forgetting, in two steps: pages that show what would go, and a form that erases just what stays ticked.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, PoisonError};

use askama::Template;
use axum::extract::{Form, Query};
use axum::http::StatusCode;
use axum::response::Redirect;
use serde::Deserialize;

use super::rows::Rows;
use super::{Answer, Failure, Frame, MANAGE, render, session};
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::common::fingerprint;
use crate::common::wording::counted;
use crate::front::web::with_history;
use crate::history::{ForgetPlan, ForgetSelection, History};
use crate::model::{Session, SessionNumber};
use crate::refresh::Silent;
use crate::search::when;

const PAGE_LENGTH: usize = 50;

/// The last confirmation, and where it led. A second click waits for the first here, and gets the same answer.
static LAST_FORGET: Mutex<Option<(u64, String)>> = Mutex::new(None);

#[derive(Template)]
#[template(path = "front/web/pages/forget.html")]
struct Page {
    frame: Frame,
    /// Of what is ticked.
    plan: ForgetPlan,
    /// Of all that was chosen.
    seal: u64,
    chosen: usize,
    choice: Choice,
    rows: Rows,
    /// The sessions on this page that have a box, and those that are unticked anywhere.
    boxed: String,
    spared: String,
    page: usize,
    pages: usize,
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

/// The form's fields. `ticked` comes once for each box, so they cannot be a struct.
#[derive(Deserialize, Hash)]
#[serde(transparent)]
pub(in crate::front::web) struct Fields(Vec<(String, String)>);

impl Fields {
    fn parsed<T: std::str::FromStr>(&self, name: &str) -> impl Iterator<Item = T> {
        let values = self.0.iter().filter(move |(key, _)| key == name);
        values.flat_map(|(_, value)| value.split(' ')).filter_map(|word| word.parse().ok())
    }

    /// Those that were unticked on other pages, and those that are unticked on this one.
    fn spared(&self) -> BTreeSet<SessionNumber> {
        let ticked = HashSet::<u32>::from_iter(self.parsed("ticked"));
        let spared = self.parsed("spared").chain(self.parsed("boxed"));
        spared.filter(|number| !ticked.contains(number)).map(SessionNumber).collect()
    }

    /// Whether other machines are to keep their copies.
    fn is_local(&self) -> bool {
        self.parsed("local").any(|is_local: bool| is_local)
    }
}

pub(in crate::front::web) async fn confirm(
    Query(choice): Query<Choice>,
    Query(fields): Query<Fields>,
) -> Answer {
    with_history(move |history| {
        let chosen = history.plan_forget(choice.sessions(history)?)?;
        let spared = fields.spared();

        let visible = Vec::from_iter(chosen.sessions.iter().filter(|session| !session.excluded));
        let pages = visible.len().div_ceil(PAGE_LENGTH).max(1);
        let page = fields.parsed("page").next().unwrap_or(1).clamp(1, pages);
        let listed = visible.into_iter().skip((page - 1) * PAGE_LENGTH).take(PAGE_LENGTH);
        let listed: Vec<Session> = listed.cloned().collect();
        let single = listed.first().filter(|_| choice.session.is_some());

        let roots = HashSet::<SessionNumber>::from_iter(chosen.roots().map(|it| it.number));
        let has_box = |number: &SessionNumber| choice.session.is_none() && roots.contains(number);
        let tick = |it: &Session| has_box(&it.number).then(|| !spared.contains(&it.number));
        render(&Page {
            frame: Frame::plain("Forget"),
            back: single.map_or(MANAGE.to_owned(), session::address),
            boxed: spaced(listed.iter().map(|it| it.number).filter(has_box)),
            spared: spaced(spared.iter().copied()),
            rows: Rows::new(history, listed)?.with_boxes(tick),
            seal: chosen.seal(),
            chosen: chosen.sessions.len(),
            plan: history.sparing(chosen, &spared)?,
            choice,
            page,
            pages,
        })
    })
    .await
}

fn spaced(numbers: impl Iterator<Item = SessionNumber>) -> String {
    Vec::from_iter(numbers.map(|number| number.0.to_string())).join(" ")
}

pub(in crate::front::web) async fn forget(
    Query(choice): Query<Choice>,
    Form(fields): Form<Fields>,
) -> Result<Redirect, Failure> {
    with_history(move |history| {
        let mut last = LAST_FORGET.lock().unwrap_or_else(PoisonError::into_inner);
        let request = fingerprint(&fields);
        if let Some((_, address)) = last.as_ref().filter(|(earlier, _)| *earlier == request) {
            return Ok(Redirect::to(address));
        }
        let chosen = history.plan_forget(choice.sessions(history)?)?;
        if fields.parsed("seal").next() != Some(chosen.seal()) {
            let advice = Advice::new("nothing was forgotten").hint(
                "the sessions are no longer those that you confirmed: go back and look again",
            );
            return Err(Failure::new(StatusCode::CONFLICT, advice.into()));
        }
        let plan = history.sparing(chosen, &fields.spared())?;
        let plan = if fields.is_local() { plan.on_this_machine_alone() } else { plan };
        let lingers = if history.forget(&plan, &Silent)? { "" } else { "&lingers=true" };
        let address = format!("{MANAGE}?forgot={}{lingers}", plan.sessions.len());
        Ok(Redirect::to(&last.insert((request, address)).1))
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
