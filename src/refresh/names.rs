//! Stores hcom's names for sessions.

use anyhow::Result;
use deja_adapters::hcom;

use super::intake::Target;
use super::{Problem, Survey};
use crate::archive::{Archive, Meta};

pub(super) fn are_stored(survey: &Survey, archive: &Archive) -> Result<bool> {
    Ok(archive.meta(Meta::HcomScan)? == survey.hcom.sources.first().map(|source| source.stamp))
}

/// Names that hcom has dropped stay, until it gives them to another session.
pub(super) fn store(
    survey: &Survey,
    Target { config, writer, redactor }: Target,
) -> Result<Option<Problem>> {
    if are_stored(survey, writer)? {
        return Ok(None);
    }
    let source = survey.hcom.sources.first();
    let read = hcom::read(&config.environment);
    for named in read.iter().flatten() {
        if let Some(session) = &named.session {
            writer.give_name(
                &redactor.redact(&named.name),
                &redactor.redact(&named.full_name()),
                &named.agent,
                &session.as_str().into(),
            )?;
        }
    }
    if !read.as_ref().is_err_and(|error| error.is_transient()) {
        writer.set_meta(Meta::HcomScan, source.map(|source| source.stamp))?;
    }
    Ok(read.err().zip(source).map(|(error, source)| Problem::Unreadable {
        path: source.path.clone(),
        cause: error.to_string(),
    }))
}
