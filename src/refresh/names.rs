//! Takes in hcom's names for sessions.

use anyhow::Result;
use deja_adapters::hcom;

use super::sanitise::Sanitiser;
use super::{Problem, Survey};
use crate::archive::{Archive, Writer};
use crate::config::Config;

const STAMP: &str = "scan of hcom";

pub(super) fn are_taken_in(survey: &Survey, archive: &Archive) -> Result<bool> {
    Ok(archive.fact(STAMP)? == survey.hcom.sources.first().map(|source| source.stamp))
}

/// Names that hcom has dropped stay, until it gives them to another session.
pub(super) fn take_in(
    survey: &Survey,
    config: &Config,
    writer: &Writer,
    sanitiser: &Sanitiser,
) -> Result<Option<Problem>> {
    if are_taken_in(survey, writer)? {
        return Ok(None);
    }
    let source = survey.hcom.sources.first();
    let read = hcom::read(&config.environment);
    for named in read.iter().flatten() {
        if let Some(session) = &named.session {
            writer.give_name(
                &sanitiser.text(&named.name),
                &sanitiser.text(&named.full_name()),
                &named.agent,
                session,
            )?;
        }
    }
    if !read.as_ref().is_err_and(|error| error.is_transient()) {
        writer.set_fact(STAMP, source.map(|source| source.stamp))?;
    }
    Ok(read.err().zip(source).map(|(error, source)| Problem::Unreadable {
        path: source.path.clone(),
        cause: error.to_string(),
    }))
}
