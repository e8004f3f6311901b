//! Replies of bounded size. History stands within the frame, and only deja's own words after it.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use crate::common::advice::Advice;
use crate::common::wording::counted;
use crate::history::answers::{quoted, shortened};
use crate::refresh::Progress;

/// What the frame, the totals and any remarks take at most.
pub(super) const OVERHEAD: usize = 600;
const LIST_BYTES: usize = 4096;
const LONGEST_REMARK: usize = 120;
const LONGEST_PROBLEM: usize = 1000;

/// One page of a longer list.
pub(super) struct Page {
    pub noun: &'static str,
    pub offset: usize,
    pub total: usize,
    pub remarks: Vec<String>,
}

impl Page {
    /// As many of the cards as fit, and at least the start of the first.
    pub fn reply(self, cards: impl Iterator<Item = Result<String>>) -> Result<String> {
        let (mut body, mut shown) = (String::new(), 0);
        for card in cards {
            let card = anstream::adapter::strip_str(&card?).to_string();
            let room = (LIST_BYTES - OVERHEAD).saturating_sub(body.len());
            if shown > 0 && card.len() > room {
                break;
            }
            body += &shortened(&card, room);
            body += "\n";
            shown += 1;
        }
        let (end, total) = (self.offset + shown, counted(self.total, self.noun));
        let remarks: String = self.remarks.iter().map(|remark| note(remark)).collect();
        if shown == 0 {
            let place = if self.total > 0 { ", none at this offset" } else { "" };
            return Ok(format!("Found {total}{place}.{remarks}"));
        }
        let next =
            if end < self.total { format!(" For more, pass offset={end}.") } else { String::new() };
        Ok(format!(
            "{}\n{}-{end} of {total}.{next} read(session, at) opens a session at a message.{remarks}",
            quoted(&body),
            self.offset + 1,
        ))
    }
}

/// A line to add to the end of a reply.
pub(super) fn note(remark: &str) -> String {
    format!("\nNote: {remark}.")
}

/// Keeps the last remark that a command would have printed on standard error.
#[derive(Default)]
pub(super) struct Remarks(Mutex<String>);

impl Progress for Remarks {
    fn remark(&self, remark: &str) {
        let mut notes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *notes = note(&shortened(remark, LONGEST_REMARK));
    }
}

impl Remarks {
    pub fn into_notes(self) -> String {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An error's hints may quote history, as when they list the sessions that an id could mean.
pub(super) fn explain(error: &anyhow::Error) -> String {
    let problem = shortened(&format!("{error:#}"), LONGEST_PROBLEM).into_owned();
    match error.downcast_ref::<Advice>().filter(|advice| !advice.hints.is_empty()) {
        Some(advice) => format!(
            "{problem}\n{}",
            quoted(&shortened(&advice.hints.join("\n"), 2 * LONGEST_PROBLEM))
        ),
        None => problem,
    }
}
