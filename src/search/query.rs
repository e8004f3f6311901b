//! What is asked, and the filters that can be typed among the words.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Result, bail};
use deja_adapters::{Environment, Kind, Role};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{Spelling, clause, prompt, when};
use crate::archive::{Filter, Project};
use crate::common::advice::Advice;
use crate::common::{git, paths};
use crate::model::SessionNumber;

/// The longest query, in bytes: room for a pasted stack trace.
const LONGEST_QUERY: usize = 64 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub text: String,
    pub is_regex: bool,
    /// It is what someone asked an agent, and was not typed as a query. Only clear hits are given.
    pub is_prompt: bool,
    pub spelling: Spelling,
    #[serde(with = "roles_only")]
    pub filter: Filter,
    pub order: Order,
    pub offset: usize,
    pub limit: usize,
    /// The hits of earlier pages. They keep their places, however the archive has changed since.
    pub seen: Vec<SessionNumber>,
    /// Show every run of a repeated job, not just the best few.
    pub with_repeats: bool,
    pub with_snippets: bool,
    /// The next key will replace it, so phrases in output are confirmed only for its first hits.
    pub is_provisional: bool,
    /// Search by meaning too, if that is on.
    pub with_meaning: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    #[default]
    Relevance,
    Date,
}

impl Query {
    pub const DEFAULT_LIMIT: usize = 15;

    /// Takes filters such as `agent:codex` out of the text, and adds them to `filter`.
    pub fn parse(text: &str, mut filter: Filter, environment: &Environment) -> Result<Self> {
        let (words, _) = take_filters(text, &mut filter, environment)?;
        Self::new(words.trim(), false, filter)
    }

    /// Takes nothing in the text for a filter.
    pub fn plain(text: &str, filter: Filter) -> Result<Self> {
        Self::new(text.trim(), false, filter)
    }

    pub fn regex(pattern: &str, filter: Filter) -> Result<Self> {
        Self::new(pattern, true, filter)
    }

    /// For what someone asked an agent, where nothing is a filter or a slip. `None` if it is chatter.
    pub fn of_prompt(prompt: &str, filter: Filter) -> Option<Self> {
        let query = Self::new(&prompt::subject(prompt)?, false, filter).ok()?;
        Some(Self { is_prompt: true, spelling: Spelling::AsTyped, with_meaning: false, ..query })
    }

    /// Whether it is long enough that a session may answer it and yet lack a word.
    pub(super) fn is_sentence(&self) -> bool {
        !self.is_regex && clause::is_sentence(&self.text)
    }

    /// `go test -race` leaves out the very sessions that its asker wants, and that must not pass unseen.
    pub fn remark_on_exclusion(&self) -> Option<String> {
        let word = clause::unquoted_exclusion(&self.text).filter(|_| !self.is_regex)?;
        Some(format!(
            "sessions with `{word}` are left out; to find the flag, write \"-{word}\" in quotes"
        ))
    }

    fn new(text: &str, is_regex: bool, filter: Filter) -> Result<Self> {
        if text.len() > LONGEST_QUERY {
            bail!(
                Advice::new(format!("the query is longer than {} KiB", LONGEST_QUERY >> 10))
                    .hint("search for its most distinctive line")
            );
        }
        Ok(Self {
            text: text.to_owned(),
            is_regex,
            is_prompt: false,
            spelling: Spelling::default(),
            with_snippets: true,
            is_provisional: false,
            with_meaning: true,
            with_repeats: !filter.kinds.is_empty(),
            filter,
            order: Order::default(),
            offset: 0,
            seen: Vec::new(),
            limit: Self::DEFAULT_LIMIT,
        })
    }
}

/// A [`Question`](super::Question) has the sessions that pass in place of the rest of the filter.
mod roles_only {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::archive::Filter;

    pub fn serialize<S: Serializer>(filter: &Filter, to: S) -> Result<S::Ok, S::Error> {
        filter.roles.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Filter, D::Error> {
        Ok(Filter { roles: Vec::deserialize(from)?, ..Filter::default() })
    }
}

/// Applies the filters that are typed among the words. Returns the other words, and those filters as typed.
pub fn take_filters<'a>(
    text: &'a str,
    filter: &mut Filter,
    environment: &Environment,
) -> Result<(String, Vec<&'a str>)> {
    let (mut words, mut filters, mut in_quotes) = (String::new(), Vec::new(), false);
    for word in text.split_inclusive(char::is_whitespace) {
        match !in_quotes && apply_typed_filter(word.trim_end(), filter, environment)? {
            true => filters.push(word.trim_end()),
            false => words += word,
        }
        in_quotes ^= word.matches('"').count() % 2 == 1;
    }
    Ok((words, filters))
}

/// Returns whether the word was a filter. `kind:Deployment` or `role:admin` is pasted text; an
/// unknown agent or time is more likely a slip, and is an error.
fn apply_typed_filter(word: &str, filter: &mut Filter, environment: &Environment) -> Result<bool> {
    let is_plain =
        |value: &str| !value.is_empty() && !value.starts_with([':', '"', '\'', '{', '[']);
    let Some((name, value)) = word.split_once(':').filter(|(_, value)| is_plain(value)) else {
        return Ok(false);
    };
    match name {
        "agent" | "harness" => filter.agents.push(known_agent(value)?),
        "project" => filter.projects.push(project(value, environment)),
        "branch" => filter.branches.push(value.to_owned()),
        "profile" => filter.profiles.push(value.to_owned()),
        "channel" => filter.channels.push(value.to_owned()),
        "tag" => filter.tags.push(value.to_owned()),
        "machine" => filter.machines.push(value.to_owned()),
        "model" => filter.models.push(value.to_owned()),
        "since" => filter.since = Some(when::period(value, environment)?.start),
        "until" => filter.until = Some(when::period(value, environment)?.end),
        "kind" if let Ok(kind) = known_kind(value) => filter.kinds.push(kind),
        "role" if let Ok(role) = known_role(value) => filter.roles.push(role),
        _ => return Ok(false),
    }
    Ok(true)
}

/// A project's name, or a folder if it is written as a path.
pub fn project(text: &str, environment: &Environment) -> Project {
    // It may be another machine's folder, which this system would take for a relative path.
    let folder = if paths::is_absolute(text) && !Path::new(text).is_absolute() {
        text.into()
    } else if paths::is_absolute(text)
        || text.starts_with('~')
        || Path::new(text).starts_with(".")
        || Path::new(text).starts_with("..")
    {
        environment.resolve(Path::new(text))
    } else {
        return Project::Named(text.to_owned());
    };
    let folder = if text.contains("..") {
        deja_platform::fs::canonicalize(&folder).unwrap_or(folder)
    } else {
        folder
    };
    let root = folder.to_string_lossy().into_owned();
    match git::remote(&folder) {
        Some(remote) => Project::Repository { root, remote },
        None => Project::Within(root),
    }
}

pub fn known_agent(name: &str) -> Result<&'static str, Advice> {
    let unknown = || {
        Advice::new(format!("there is no agent `{name}`"))
            .hint("use hermes, claude, codex or another that `deja sources --all` lists")
    };
    deja_adapters::agent(name).map(|agent| agent.id).ok_or_else(unknown)
}

pub fn known_kind(name: &str) -> Result<Kind, Advice> {
    name.parse().map_err(|_| unknown("kind", name, Kind::VARIANTS))
}

pub fn known_role(name: &str) -> Result<Role, Advice> {
    name.parse().map_err(|_| unknown("role", name, Role::VARIANTS))
}

fn unknown(what: &str, name: &str, known: impl IntoIterator<Item: Display>) -> Advice {
    let known: Vec<String> = known.into_iter().map(|name| name.to_string()).collect();
    Advice::new(format!("there is no {what} `{name}`"))
        .hint(format!("use one of {}", known.join(", ")))
}
