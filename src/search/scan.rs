//! Reads every message, for what the index cannot find: a regular expression, or bare punctuation.

use anyhow::Result;
use rayon::prelude::*;
use regex::{Regex, RegexBuilder};

use super::Query;
use super::clause::{Clause, Need};
use crate::archive::{Archive, SessionMessage};
use crate::common::advice::Advice;
use crate::index::{DocumentKey, DocumentKind, Match};

const MESSAGES_PER_TASK: usize = 4096;

pub fn is_needed(query: &Query, clauses: &[Clause]) -> bool {
    let is_indexed = |clause: &Clause| clause.need.is_sought() || clause.need == Need::Excluded;
    query.is_regex || !clauses.iter().any(is_indexed)
}

/// The pattern to scan for, if the query needs a scan.
pub fn pattern(query: &Query, clauses: &[Clause]) -> Result<Option<Regex>> {
    let pattern = match query.text.as_str() {
        _ if !is_needed(query, clauses) => return Ok(None),
        text if query.is_regex => text.to_owned(),
        text => {
            let unquoted = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
            regex::escape(unquoted.filter(|text| !text.is_empty()).unwrap_or(text))
        }
    };
    let built = RegexBuilder::new(&pattern).case_insensitive(true).multi_line(true).build();
    let regex = built.map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Advice::new(format!("`{pattern}` is not a regular expression: {cause}"))
            .hint("put a backslash before a special character, or search without --re")
    })?;
    Ok(Some(regex))
}

pub fn matches(archive: &Archive, pattern: &Regex) -> Result<Vec<Match>> {
    let (open, last) = (archive.opener(), archive.position()?.message);
    let starts: Vec<i64> = (1..=last).step_by(MESSAGES_PER_TASK).collect();
    let scan = |first: i64| {
        let (pattern, mut found) = (pattern.clone(), Vec::new());
        let ids = first..=first + MESSAGES_PER_TASK as i64 - 1;
        open()?.each_searchable(ids, |SessionMessage { session, message, is_copy, .. }| {
            let in_path = message.path.is_some_and(|path| pattern.is_match(&path));
            let count = pattern.find_iter(&message.text).take(10).count() + usize::from(in_path);
            if count > 0 {
                let place = DocumentKey::new(
                    session,
                    message.number - 1,
                    DocumentKind::Message(message.role),
                );
                found.push(Match {
                    place: if is_copy { place.as_copy() } else { place },
                    count: count as u32,
                    length: (message.text.len() / 6) as u32,
                    is_certain: true,
                });
            }
            Ok(())
        })?;
        Ok(found)
    };
    Ok(starts.into_par_iter().map(scan).collect::<Result<Vec<_>>>()?.concat())
}
