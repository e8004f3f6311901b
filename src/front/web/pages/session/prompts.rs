//! The outline of a session: its prompts, to jump by.

use std::ops::Range;

use anyhow::Result;

use super::opening::Opening;
use crate::front::web::pages::Link;
use crate::history::{History, Outline};
use crate::model::Session;
use crate::render::text::cut;

/// On each side of the page. The rest are reached from the outermost.
const MOST_PROMPTS_AROUND: usize = 100;
const WIDEST_PROMPT: usize = 120;

pub(super) struct Prompts {
    pub total: usize,
    /// The ordinal of the first link, from 1.
    pub first: usize,
    /// Those on the page are current.
    pub links: Vec<Link>,
}

impl Prompts {
    /// `page` is the part of the outline that is shown.
    pub fn new(
        history: &History,
        session: &Session,
        outline: &Outline,
        page: &Range<usize>,
        opening: &Opening,
    ) -> Result<Self> {
        let all =
            Vec::from_iter(outline.numbers().enumerate().filter(|(_, (_, is_prompt))| *is_prompt));
        let [start, end] =
            [page.start, page.end].map(|index| all.partition_point(|it| it.0 < index));
        let start = start.saturating_sub(MOST_PROMPTS_AROUND);
        let mut links = Vec::new();
        for &(index, (number, _)) in all.iter().take(end + MOST_PROMPTS_AROUND).skip(start) {
            let text = history.message(session, number)?.map(|it| it.text).unwrap_or_default();
            let address = match page.contains(&index) {
                true => format!("#m{number}"),
                false => opening.at_message(number).of(session),
            };
            links.push(Link::new(cut(text.trim(), WIDEST_PROMPT), address, page.contains(&index)));
        }
        Ok(Self { total: all.len(), first: start + 1, links })
    }
}
