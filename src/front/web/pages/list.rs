//! The history, and the results of a search.

use anyhow::Result;
use askama::Template;

use super::navigation::Navigation;
use super::rows::Rows;
use super::{Answer, Frame, Notice, Pager, render};
use crate::archive::Filter;
use crate::common::wording::{counted, grouped};
use crate::front::web::refresher::RefreshState;
use crate::front::web::view::{Key, Tab, View};
use crate::front::web::{orders, with_history};
use crate::history::History;
use crate::model::SessionNumber;
use crate::refresh::Silent;
use crate::search::{Order, Query, Results, Spelling, Tier};

const PAGE_LENGTH: usize = 20;

#[derive(Template)]
#[template(path = "front/web/pages/list.html")]
struct Page {
    frame: Frame,
    navigation: Navigation,
    found: Result<Found, Notice>,
    /// The words and address of the link that turns a search's order.
    other_order: Option<(&'static str, View)>,
}

struct Found {
    rows: Rows,
    /// Which of how many these are.
    range: String,
    remarks: Vec<String>,
    pager: Pager,
}

pub(in crate::front::web) async fn show(refresh_state: RefreshState, view: View) -> Answer {
    with_history(move |history| {
        let view = view.with_typed_filters(history.environment());
        let words = view.get(Key::Q);
        let frame = Frame::of_view(words.unwrap_or("History"), &view, refresh_state, history)?;
        let filter = view.filter(history.environment())?;
        let navigation = Navigation::new(history, &view, &filter)?;
        let found = match query(history, words.unwrap_or_default(), filter) {
            Ok(query) if query.text.is_empty() => list(history, &frame, &query.filter)?,
            Ok(query) => search(history, &frame, query)?,
            // Half of a typed filter, most likely. The rest of the page stays.
            Err(error) => Err(Notice::of(&error)),
        };
        let other_order = words.map(|_| match order(&view) {
            Order::Relevance => ("Sort by date", view.with(Key::Sort, "date")),
            Order::Date => ("Sort by relevance", view.without(&[Key::Sort])),
        });
        render(&Page { frame, navigation, found, other_order })
    })
    .await
}

/// The words of a search box, whose last may not be typed to its end.
fn query(history: &History, words: &str, filter: Filter) -> Result<Query> {
    let query = Query::parse(words, filter, history.environment())?;
    Ok(Query { spelling: Spelling::while_typing(words), ..query })
}

fn order(view: &View) -> Order {
    if view.get(Key::Sort) == Some("date") { Order::Date } else { Order::Relevance }
}

fn offset(view: &View) -> usize {
    (view.page() - 1) * PAGE_LENGTH
}

fn earlier_order(view: &View) -> Option<Vec<SessionNumber>> {
    view.get(Key::Order).and_then(orders::recall)
}

fn list(history: &History, frame: &Frame, filter: &Filter) -> Result<Result<Found, Notice>> {
    let view = &frame.view;
    let order = earlier_order(view).map_or_else(|| history.pinned_first(filter, true), Ok)?;
    let listing = history.page_of(&order, offset(view)..offset(view) + PAGE_LENGTH)?;
    if listing.total > 0 {
        return Ok(Found::new(view, Rows::new(history, listing.sessions)?, order, listing.total));
    }
    let is_bare_tab = view.unfiltered().is_none() && view.get(Key::Q).is_none();
    Ok(Err(match view.tab() {
        Tab::Deleted if is_bare_tab => Notice::new(
            "No deleted sessions",
            "When an agent deletes a session that deja has seen, it stays readable here.",
        ),
        Tab::Automation if is_bare_tab => Notice::new(
            "No automated sessions",
            "Sessions that a schedule or a webhook starts are listed here, apart from your chats.",
        ),
        _ => Notice::of_emptiness(history, frame, None)?,
    }))
}

fn search(history: &History, frame: &Frame, query: Query) -> Result<Result<Found, Notice>> {
    let view = &frame.view;
    let (offset, seen) = (offset(view), earlier_order(view).unwrap_or_default());
    let query = Query { offset, limit: PAGE_LENGTH, order: order(view), seen, ..query };
    let mut results = history.search(&query, &Silent)?;
    if results.total == 0 {
        return Ok(Err(Notice::of_emptiness(history, frame, Some(&query))?));
    }
    // A sentence finds nearly every session in part. Such hits may fill the first page, but no further one.
    let length = results.end_of_total.max(results.length.min(PAGE_LENGTH));
    results.hits.truncate(length.saturating_sub(offset));
    let mut remarks = remarks(&results, length);
    remarks.extend(query.remark_on_exclusion().map(|remark| format!("Note: {remark}.")));
    let mut seen = query.seen;
    if seen.len() == offset {
        seen.extend(results.hits.iter().map(|hit| hit.session.number));
    }
    let rows = Rows::of_hits(history, results.hits, frame.words())?;
    let found = Found::new(view, rows, seen, length);
    Ok(found.map(|found| Found { remarks, ..found }))
}

fn remarks(results: &Results, length: usize) -> Vec<String> {
    let corrections = results.corrections.iter().map(|correction| {
        format!("Also searched for `{}` in place of `{}`.", correction.corrected, correction.typed)
    });
    let nearest = match results.total - results.repeats {
        _ if results.tier == Tier::Relevance => {
            Some("No session has every word; these are the nearest.".to_owned())
        }
        complete if complete < length => {
            Some(format!("Every word is in {complete} of these; the others lack some."))
        }
        _ => None,
    };
    let repeats = (results.repeats > 0).then(|| {
        format!(
            "Left out {} of the same jobs; add `kind:automation` or `kind:subagent` to see them.",
            counted(results.repeats, "more run")
        )
    });
    let meaning =
        results.meaning_failure.as_ref().map(|error| format!("Searched by words alone: {error}."));
    corrections.chain(nearest).chain(repeats).chain(meaning).collect()
}

impl Found {
    fn new(
        view: &View,
        rows: Rows,
        order: Vec<SessionNumber>,
        total: usize,
    ) -> Result<Self, Notice> {
        let order = orders::remember(order);
        let address = |page| view.at_page(page, Some(&order));
        let pages = total.div_ceil(PAGE_LENGTH);
        if view.page() > pages {
            let notice = Notice::new("This page is past the end", "The list has become shorter.");
            return Err(Notice { way: Some(("Go to the last page", address(pages))), ..notice });
        }
        let range = match pages {
            1 => counted(total, "session"),
            _ => {
                let ends = [offset(view) + 1, total.min(offset(view) + PAGE_LENGTH), total];
                let [first, last, total] = ends.map(|number| grouped(number as u64));
                format!("{first}–{last} of {total}")
            }
        };
        let pager = Pager::new(view.page(), pages, |page| address(page).to_string());
        Ok(Self { rows, range, remarks: Vec::new(), pager })
    }
}
