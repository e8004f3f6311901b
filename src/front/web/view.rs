//! What the overview or a list shows. All of it is in the address, so that any view can be kept.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use deja_adapters::{Environment, Kind};
use serde::Serialize;
use strum::{Display, EnumString, VariantArray};

use super::pages::Failure;
use crate::archive::{Filter, Project};
use crate::search;
use crate::search::when;

pub(super) const OVERVIEW: &str = "/";
pub(super) const LIST: &str = "/sessions";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub(super) enum Key {
    Q,
    Tab,
    Agent,
    Channel,
    Machine,
    Project,
    Model,
    Tag,
    Since,
    Until,
    Sort,
    Page,
}

#[derive(Clone, Copy, PartialEq, Display, EnumString, VariantArray)]
#[strum(ascii_case_insensitive)]
pub(super) enum Tab {
    Chats,
    Automation,
    All,
    Deleted,
    Notes,
}

/// Displays as its address.
#[derive(Clone)]
pub(super) struct View {
    pub path: &'static str,
    values: BTreeSet<(Key, String)>,
}

impl View {
    pub fn new(path: &'static str) -> Self {
        Self { path, values: BTreeSet::new() }
    }

    pub fn get(&self, key: Key) -> Option<&str> {
        self.all(key).next()
    }

    pub fn all(&self, key: Key) -> impl Iterator<Item = &str> {
        self.values.iter().filter(move |(its, _)| *its == key).map(|(_, value)| value.as_str())
    }

    pub fn has(&self, key: Key, value: &str) -> bool {
        self.all(key).any(|chosen| chosen.to_lowercase() == value.to_lowercase())
    }

    /// With the value ticked or, if it is, unticked.
    pub fn toggled(&self, key: Key, value: &str) -> Self {
        let mut view = self.without(&[]);
        match self.has(key, value) {
            true => {
                view.values.retain(|it| it.0 != key || it.1.to_lowercase() != value.to_lowercase())
            }
            false => view.add(key, value.to_owned()),
        }
        view
    }

    fn add(&mut self, key: Key, value: String) {
        self.values.retain(|(its, _)| *its != key || key.takes_several());
        self.values.insert((key, value));
    }

    /// Any change but that of the page leads back to the first page.
    pub fn with(&self, key: Key, value: impl ToString) -> Self {
        let mut view = self.without(&[key]);
        view.add(key, value.to_string());
        view
    }

    pub fn without(&self, keys: &[Key]) -> Self {
        let mut view = self.clone();
        view.values.retain(|(key, _)| *key != Key::Page && !keys.contains(key));
        view
    }

    /// The same filters on the overview or the list.
    pub fn on(&self, path: &'static str) -> Self {
        Self { path, ..self.without(&[Key::Q, Key::Tab, Key::Sort]) }
    }

    pub fn in_tab(&self, tab: Tab) -> Self {
        self.with(Key::Tab, tab.to_string().to_lowercase())
    }

    /// `None` if there is no filter to clear.
    pub fn unfiltered(&self) -> Option<Self> {
        let filters = Vec::from_iter(self.on(self.path).values.into_iter().map(|(key, _)| key));
        (!filters.is_empty()).then(|| self.without(&filters))
    }

    pub fn filter_count(&self) -> usize {
        self.on(self.path).values.len()
    }

    /// What a form must carry to keep the rest of the view.
    pub fn fields(&self, except: &[Key]) -> BTreeSet<(Key, String)> {
        self.without(except).values
    }

    /// Unless a tab is chosen, a search looks everywhere and a list spares the reader the rest.
    pub fn tab(&self) -> Tab {
        let is_plain_list = self.path == LIST && self.get(Key::Q).is_none();
        let usual = if is_plain_list { Tab::Chats } else { Tab::All };
        self.get(Key::Tab).and_then(|tab| tab.parse().ok()).unwrap_or(usual)
    }

    /// From 1.
    pub fn page(&self) -> usize {
        self.get(Key::Page).and_then(|page| page.parse::<u32>().ok()).unwrap_or(1).max(1) as usize
    }

    pub fn filter(&self, environment: &Environment) -> Result<Filter> {
        let texts = |key| self.all(key).map(str::to_owned);
        let period = |key| self.get(key).map(|text| when::period(text, environment)).transpose();
        Ok(Filter {
            agents: self.all(Key::Agent).map(search::known_agent).collect::<Result<_, _>>()?,
            projects: Vec::from_iter(texts(Key::Project).map(Project::Named)),
            channels: Vec::from_iter(texts(Key::Channel)),
            machines: Vec::from_iter(texts(Key::Machine)),
            models: Vec::from_iter(texts(Key::Model)),
            tags: Vec::from_iter(texts(Key::Tag)),
            since: period(Key::Since)?.map(|period| period.start),
            until: period(Key::Until)?.map(|period| period.end),
            kinds: Vec::from_iter(self.tab().kind()),
            only_deleted: self.tab() == Tab::Deleted,
            ..Filter::default()
        })
    }
}

impl Key {
    /// Several values mean any of them.
    fn takes_several(self) -> bool {
        matches!(
            self,
            Self::Agent | Self::Channel | Self::Machine | Self::Project | Self::Model | Self::Tag
        )
    }
}

impl Tab {
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Chats => Some(Kind::Chat),
            Self::Automation => Some(Kind::Automation),
            Self::Notes => Some(Kind::Note),
            Self::All | Self::Deleted => None,
        }
    }
}

impl fmt::Display for View {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let query = serde_urlencoded::to_string(&self.values).map_err(|_| fmt::Error)?;
        write!(out, "{}{}{query}", self.path, if query.is_empty() { "" } else { "?" })
    }
}

/// A form sends its empty fields too. They, and unknown keys, are left out.
impl<S: Sync> FromRequestParts<S> for View {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let Query(pairs) = Query::<Vec<(String, String)>>::try_from_uri(&parts.uri)?;
        let values = (pairs.into_iter())
            .filter(|(_, value)| !value.trim().is_empty())
            .filter_map(|(key, value)| Some((key.parse().ok()?, value)));
        let path = if parts.uri.path() == OVERVIEW { OVERVIEW } else { LIST };
        let mut view = Self::new(path);
        values.for_each(|(key, value)| view.add(key, value));
        Ok(view)
    }
}
