//! The pages, each beside its template, and the parts that they share.

pub(super) mod cost;
mod failure;
pub(super) mod forget;
mod heat_map;
pub(super) mod journal;
pub(super) mod list;
pub(super) mod manage;
mod navigation;
pub(super) mod notes;
pub(super) mod overview;
mod rows;
pub(super) mod session;
mod stacked_chart;

use std::collections::BTreeSet;

use anyhow::Result;
use askama::Template;
use axum::http::Uri;
use axum::response::Html;
pub(super) use failure::Failure;
use serde::de::DeserializeOwned;

use super::refresher::RefreshState;
use super::status;
use super::view::{COST, JOURNAL, Key, LIST, NOTES, OVERVIEW, Tab, View};
use crate::common::advice::Advice;
use crate::common::wording::counted;
use crate::history::{Emptiness, History};
use crate::refresh::Silent;
use crate::render::html::marked;
use crate::search::Query;

const MANAGE: &str = "/manage";

type Answer = Result<Html<String>, Failure>;

fn render(page: &impl Template) -> Answer {
    Ok(Html(page.render()?))
}

/// Those of an address. A bad one gets a page that says so.
fn parameters<T: DeserializeOwned>(address: &Uri) -> Result<T, Failure> {
    let refusal = |error| Advice::new(format!("this address has a wrong parameter: {error}"));
    Ok(serde_urlencoded::from_str(address.query().unwrap_or_default()).map_err(refusal)?)
}

/// Charts give their lengths so, since the page allows no inline style.
fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// What `frame.html` puts around every page.
struct Frame {
    title: String,
    /// The path of the entry in the menu that the page belongs to.
    section: &'static str,
    /// What the menu and the search box carry on from.
    view: View,
    refresh_state: RefreshState,
    /// For a page that offers to redraw itself when the archive changes.
    version: Option<String>,
}

/// One of several links, of which one leads to the current page.
struct Link {
    name: String,
    address: String,
    is_current: bool,
    count: Option<u64>,
}

impl Link {
    fn new(name: impl ToString, address: impl ToString, is_current: bool) -> Self {
        Self { name: name.to_string(), address: address.to_string(), is_current, count: None }
    }
}

impl Frame {
    fn plain(title: &str) -> Self {
        Self::new(title, "", RefreshState::default())
    }

    fn new(title: &str, section: &'static str, refresh_state: RefreshState) -> Self {
        Self {
            title: title.to_owned(),
            section,
            view: View::new(LIST),
            refresh_state,
            version: None,
        }
    }

    fn of_view(
        title: &str,
        view: &View,
        refresh_state: RefreshState,
        history: &History,
    ) -> Result<Self> {
        let version = Some(status::version(history, &refresh_state)?);
        Ok(Self { view: view.clone(), version, ..Self::new(title, view.path, refresh_state) })
    }

    fn menu(&self) -> [Link; 6] {
        let link = |name: &str, section, address| Link::new(name, address, self.section == section);
        [
            link("Overview", OVERVIEW, self.view.on(OVERVIEW).to_string()),
            link("History", LIST, self.view.on(LIST).to_string()),
            link("Journal", JOURNAL, self.view.on(JOURNAL).to_string()),
            link("Cost", COST, self.view.on(COST).to_string()),
            link("Notes", NOTES, NOTES.to_owned()),
            link("Manage", MANAGE, MANAGE.to_owned()),
        ]
    }

    /// What the search box carries on to its results.
    fn search_fields(&self) -> BTreeSet<(Key, String)> {
        self.view.fields(&[Key::Q, Key::By, Key::Per, Key::Day])
    }

    fn words(&self) -> &str {
        self.view.get(Key::Q).unwrap_or_default()
    }
}

/// What a page says in place of its content: why there is none, and what to do.
#[derive(Template)]
#[template(path = "front/web/pages/notice.html")]
struct Notice {
    heading: String,
    lines: Vec<String>,
    /// The words and the address of a way on.
    way: Option<(&'static str, View)>,
}

impl Notice {
    fn new(heading: &str, line: &str) -> Self {
        Self { heading: heading.to_owned(), lines: vec![line.to_owned()], way: None }
    }

    fn of(error: &anyhow::Error) -> Self {
        let hints = error.downcast_ref::<Advice>().map(|advice| advice.hints.clone());
        Self { heading: format!("{error:#}"), lines: hints.unwrap_or_default(), way: None }
    }

    /// In one line, for a form that was refused.
    fn refusal(&self) -> String {
        let lines = [&self.heading].into_iter().chain(&self.lines).map(|line| sentence(line));
        format!(r#"<p class="caution" role="alert">{}.</p>"#, Vec::from_iter(lines).join(". "))
    }

    /// Why a search, or a list if there is no query, is empty.
    fn of_emptiness(history: &History, frame: &Frame, query: Option<&Query>) -> Result<Self> {
        if frame.refresh_state.progress.is_some() {
            return Ok(Self::new("Nothing yet", "deja is still reading the agents' history."));
        }
        Ok(match history.explain_emptiness(query, &Silent)? {
            Emptiness::NoStores => Self::new(
                "No agent's history was found on this machine",
                "Sessions appear here once you have used an agent. `deja sources --all` shows \
                 where deja looks, and under Manage you can import a file.",
            ),
            Emptiness::NoSessions => Self::new(
                "There is no session to show",
                "`deja sources` shows the state of each store that was found.",
            ),
            Emptiness::NoMatch { sessions, unsearched } => {
                let remarks = unsearched.remarks().map(|remark| format!(" Note: {remark}."));
                Self::new(
                    &format!("No match in {}", counted(sessions, "session")),
                    &format!("Try fewer or other words.{}", String::from_iter(remarks)),
                )
            }
            Emptiness::Filtered(sessions) => {
                let line = format!("Without them there would be {}.", counted(sessions, "session"));
                let everything = match query {
                    Some(query) => View::new(LIST).with(Key::Q, &query.text),
                    None => View::new(LIST).in_tab(Tab::All),
                };
                let way = Some(("Show all", everything));
                Self { way, ..Self::new("Nothing passes these filters", &line) }
            }
        })
    }
}

/// One of deja's own messages as HTML: with a capital, and with what is in backticks as code.
fn sentence(text: &str) -> String {
    let mut text = text.to_owned();
    if !text.starts_with("deja")
        && let Some(initial) = text.get_mut(..1)
    {
        initial.make_ascii_uppercase();
    }
    let part = |(number, part): (usize, &str)| match number % 2 {
        0 => marked(part, &[]),
        _ => format!("<code>{}</code>", marked(part, &[])),
    };
    text.split('`').enumerate().map(part).collect()
}

/// Links to the pages around the current one, and to the first and last. `None` is a gap.
#[derive(Template)]
#[template(path = "front/web/pages/pager.html")]
struct Pager {
    previous: Option<String>,
    next: Option<String>,
    pages: Vec<Option<Link>>,
}

impl Pager {
    /// Pages count from 1.
    fn new(current: usize, last: usize, address: impl Fn(usize) -> String) -> Self {
        let link = |page: usize| Link::new(page, address(page), page == current);
        let is_shown = |&page: &usize| page == 1 || page == last || page.abs_diff(current) <= 1;
        let mut pages: Vec<_> = (1..=last).map(|page| Some(page).filter(is_shown)).collect();
        pages.dedup();
        Self {
            previous: (current > 1).then(|| address(current - 1)),
            next: (current < last).then(|| address(current + 1)),
            pages: pages.into_iter().map(|page| page.map(link)).collect(),
        }
    }
}
