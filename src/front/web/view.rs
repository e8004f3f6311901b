//! What a page with filters shows. All of it is in the address, so that any view can be kept.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use deja_adapters::{Environment, Kind};
use serde::Serialize;
use strum::{Display, EnumString, VariantArray};

use super::pages::Failure;
use crate::archive::{Filter, unquoted};
use crate::search;
use crate::search::when;

pub(super) const OVERVIEW: &str = "/";
pub(super) const LIST: &str = "/sessions";
pub(super) const COST: &str = "/cost";
pub(super) const JOURNAL: &str = "/log";
pub(super) const NOTES: &str = "/notes";

/// The keys that say how one page shows its sessions. The others are filters, which all pages share.
const PRESENTATION: &[Key] = &[Key::Q, Key::Tab, Key::Sort, Key::By, Key::Per, Key::Day];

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
    Branch,
    Profile,
    Kind,
    Role,
    Since,
    Until,
    Sort,
    By,
    Per,
    Day,
    Page,
    /// Names the order in which the list stood on the earlier pages.
    Order,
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
        self.all(key).any(|chosen| is_same(chosen, value))
    }

    /// With the value ticked or, if it is, unticked.
    pub fn toggled(&self, key: Key, value: &str) -> Self {
        let mut view = self.without(&[]);
        match self.has(key, value) {
            true => view.values.retain(|it| it.0 != key || !is_same(&it.1, value)),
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

    /// Narrowed to just what a report lists under these names. A plain name may take in others: `gpt-5`
    /// is a part of `gpt-5-mini`.
    pub fn with_exactly<'a>(&self, key: Key, names: impl IntoIterator<Item = &'a String>) -> Self {
        let mut view = self.without(&[key]);
        let quote = if matches!(key, Key::Model | Key::Project) { "\"" } else { "" };
        names.into_iter().for_each(|name| view.add(key, format!("{quote}{name}{quote}")));
        view
    }

    pub fn at_page(&self, page: usize, order: Option<&str>) -> Self {
        let mut view = self.with(Key::Page, page);
        // The first page always shows what is newest.
        order.filter(|_| page > 1).into_iter().for_each(|it| view.add(Key::Order, it.to_owned()));
        view
    }

    /// Moves filters such as `agent:codex` from the search words to their keys, so that the sidebar shows
    /// them ticked and can lift them. One that is only half typed stays, for the search to report.
    pub fn with_typed_filters(mut self, environment: &Environment) -> Self {
        let text = self.get(Key::Q).unwrap_or_default().to_owned();
        let Ok((words, typed)) = search::take_filters(&text, &mut Filter::default(), environment)
        else {
            return self;
        };
        if typed.is_empty() {
            return self;
        }
        let tab = self.tab();
        self.values.retain(|(key, _)| *key != Key::Q);
        for (name, value) in typed.into_iter().filter_map(|word| word.split_once(':')) {
            // The one name that is no key is `harness`.
            self.add(name.parse().unwrap_or(Key::Agent), value.to_owned());
        }
        match words.trim() {
            "" => self.add(Key::Tab, tab.to_string().to_lowercase()),
            _ => self.add(Key::Q, words),
        }
        self
    }

    pub fn without(&self, keys: &[Key]) -> Self {
        let mut view = self.clone();
        view.values
            .retain(|(key, _)| !matches!(key, Key::Page | Key::Order) && !keys.contains(key));
        view
    }

    /// The same filters on another page.
    pub fn on(&self, path: &'static str) -> Self {
        Self { path, ..self.without(PRESENTATION) }
    }

    /// With its filters, and of the other keys only these.
    pub fn keeping(mut self, keys: &[Key]) -> Self {
        self.values.retain(|(key, _)| !PRESENTATION.contains(key) || keys.contains(key));
        self
    }

    pub fn in_tab(&self, tab: Tab) -> Self {
        self.without(&[Key::Kind]).with(Key::Tab, tab.to_string().to_lowercase())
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
        let tab = self.get(Key::Tab).and_then(|tab| tab.parse().ok()).unwrap_or(usual);
        // A filter on the kind takes the place of the tab's.
        if tab.kind().is_some() && self.get(Key::Kind).is_some() { Tab::All } else { tab }
    }

    /// From 1.
    pub fn page(&self) -> usize {
        self.get(Key::Page).and_then(|page| page.parse::<u32>().ok()).unwrap_or(1).max(1) as usize
    }

    pub fn filter(&self, environment: &Environment) -> Result<Filter> {
        let texts = |key| self.all(key).map(str::to_owned);
        let period = |key| self.get(key).map(|text| when::period(text, environment)).transpose();
        let kinds = self.all(Key::Kind).map(search::known_kind);
        Ok(Filter {
            agents: self.all(Key::Agent).map(search::known_agent).collect::<Result<_, _>>()?,
            projects: Vec::from_iter(
                self.all(Key::Project).map(|it| search::project(it, environment)),
            ),
            channels: Vec::from_iter(texts(Key::Channel)),
            machines: Vec::from_iter(texts(Key::Machine)),
            models: Vec::from_iter(texts(Key::Model)),
            tags: Vec::from_iter(texts(Key::Tag)),
            since: period(Key::Since)?.map(|period| period.start),
            until: period(Key::Until)?.map(|period| period.end),
            branches: Vec::from_iter(texts(Key::Branch)),
            profiles: Vec::from_iter(texts(Key::Profile)),
            kinds: kinds.chain(self.tab().kind().map(Ok)).collect::<Result<_, _>>()?,
            roles: self.all(Key::Role).map(search::known_role).collect::<Result<_, _>>()?,
            only_deleted: self.tab() == Tab::Deleted,
            ..Filter::default()
        })
    }
}

impl Key {
    /// Several values mean any of them.
    fn takes_several(self) -> bool {
        (Self::Agent..=Self::Role).contains(&self)
    }
}

/// Whether two values of a filter are one entry in the sidebar.
pub(super) fn is_same(one: &str, other: &str) -> bool {
    let plain = |value| unquoted(value).unwrap_or(value).to_lowercase();
    plain(one) == plain(other)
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
        let path = [OVERVIEW, COST, JOURNAL, NOTES].into_iter().find(|it| *it == parts.uri.path());
        let mut view = Self::new(path.unwrap_or(LIST));
        values.for_each(|(key, value)| view.add(key, value));
        Ok(view)
    }
}
