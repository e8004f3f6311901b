//! A session's transcript, a page at a time.

use std::ops::Range;

use anyhow::Result;
use askama::Template;
use axum::extract::Path;
use deja_adapters::Role;

use super::about::About;
use super::find::{Matches, Stepper};
use super::opening::Opening;
use super::prompts::Prompts;
use crate::common::wording::counted;
use crate::front::web::pages::{Answer, Frame, Link, Pager, render};
use crate::front::web::refresher::RefreshState;
use crate::front::web::view::LIST;
use crate::front::web::{status, with_history};
use crate::history::{History, Outline, Passage, Sequence, ToolRun};
use crate::model::Session;
use crate::render::html::{self, Transcript};
use crate::search::Highlighter;

const PAGE_LENGTH: usize = 200;
/// How many pages' worth of messages a page grows to, while its reader follows an agent.
const MOST_PAGES_FOLLOWED: usize = 5;
/// In bytes. A longer message is shown whole only when it is the one that is opened.
const LONGEST_MESSAGE: usize = 128 << 10;

#[derive(Template)]
#[template(path = "front/web/pages/session/transcript.html")]
pub(super) struct Page {
    frame: Frame,
    pub about: About,
    switches: Vec<Link>,
    stepper: Option<Stepper>,
    prompts: Prompts,
    items: Vec<Item>,
    pager: Pager,
    /// The address of the last message.
    end: String,
    /// Where the script finds this page as it is later.
    later: String,
}

enum Item {
    Message {
        number: u32,
        html: String,
    },
    /// With the address where its calls can be read.
    ToolRun(ToolRun, String),
}

pub(super) async fn show(
    refresh_state: RefreshState,
    Path(id): Path<String>,
    opening: Opening,
) -> Answer {
    with_history(move |history| {
        render(&Page::new(history, super::find(history, &id)?, opening, refresh_state)?)
    })
    .await
}

impl Page {
    pub fn new(
        history: &History,
        session: Session,
        opening: Opening,
        refresh_state: RefreshState,
    ) -> Result<Self> {
        let about = About::new(history, session.clone(), Some(&opening))?;
        // Before the messages are read, so that what arrives meanwhile counts as new.
        let version = Some(status::version_of(history, session.number, about.row.is_live)?);

        let outline = history.outline(&session, Sequence::Reading)?;
        let outline = outline.with_context(opening.context).showing(opening.at);
        let outline = if opening.conversation { outline.conversation() } else { outline };
        let matches = Matches::find(history, &session, &outline, &opening.q)?;
        let best = matches.as_ref().and_then(Matches::best).filter(|_| opening.page.is_none());
        let at = opening.at.or(best);
        let index = at.map(|at| outline.index_of(at));

        let pages = outline.len().div_ceil(PAGE_LENGTH).max(1);
        let page =
            index.map(|it| it / PAGE_LENGTH + 1).or(opening.page).unwrap_or(1).clamp(1, pages);
        let last = if opening.follow { pages.min(page + MOST_PAGES_FOLLOWED - 1) } else { page };
        let part = (page - 1) * PAGE_LENGTH..last * PAGE_LENGTH;

        let follow = opening.follow || page == pages;
        let later = Opening { at, page: Some(page), follow, ..opening.clone() };
        let highlighter = matches.as_ref().map(|matches| &matches.highlighter);
        Ok(Self {
            frame: Frame { version, ..Frame::new(session.headline(), LIST, refresh_state) },
            about,
            switches: switches(&session, &outline, &opening),
            stepper: (matches.as_ref()).map(|it| {
                it.stepper(index.unwrap_or(part.start), at.is_some(), &session, &opening)
            }),
            prompts: Prompts::new(history, &session, &outline, &part, &opening)?,
            items: items(history, &session, &outline, part, &later, highlighter)?,
            pager: Pager::new(last, pages, |page| opening.on_page(page).of(&session)),
            end: match last == pages {
                true => "#end".to_owned(),
                false => format!("{}#end", opening.on_page(pages).of(&session)),
            },
            later: later.of(&session),
        })
    }
}

fn switches(session: &Session, outline: &Outline, opening: &Opening) -> Vec<Link> {
    let raw = Opening { raw: !opening.raw, follow: false, ..opening.clone() };
    let context = Opening { context: !opening.context, follow: false, ..opening.clone() };
    let count = outline.count(Role::Context) as u64;
    let context = Link::new("Injected context", context.of(session), opening.context);
    let context = (count > 0).then_some(Link { count: Some(count), ..context });
    [Link::new("Raw text", raw.of(session), opening.raw)].into_iter().chain(context).collect()
}

fn items(
    history: &History,
    session: &Session,
    outline: &Outline,
    part: Range<usize>,
    opening: &Opening,
    highlighter: Option<&Highlighter>,
) -> Result<Vec<Item>> {
    let transcript = Transcript::new(history.time_zone()).raw(opening.raw);
    let mut transcript = transcript.opened_at(opening.at, highlighter);
    let item = |passage: Result<Passage>| match passage? {
        Passage::Message(mut message) => {
            let number = message.number;
            let is_cut = message.text.len() > LONGEST_MESSAGE && opening.at != Some(number);
            if is_cut {
                message.text.truncate(message.text.floor_char_boundary(LONGEST_MESSAGE));
            }
            let link = html::Link { address: &opening.at_message(number).of(session), is_cut };
            Ok(Item::Message { number, html: transcript.message(&message, Some(link))? })
        }
        Passage::ToolRun(run) => {
            let address =
                Opening { conversation: false, ..opening.at_message(run.first) }.of(session);
            Ok(Item::ToolRun(run, address))
        }
    };
    outline.passages(part).map(item).collect()
}
