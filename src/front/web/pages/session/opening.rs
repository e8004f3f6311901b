//! Which part of a transcript is shown, and how. All of it is in the address.

use std::fmt;
use std::ops::Not;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::{Deserialize, Serialize};

use crate::front::web::pages::{Failure, parameters};
use crate::model::Session;

/// It opens at a message, on a page, or else at the best match for the words. Displays as a query.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Opening {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub q: String,
    /// Only prompts and replies.
    #[serde(skip_serializing_if = "Not::not")]
    pub conversation: bool,
    /// With injected context.
    #[serde(skip_serializing_if = "Not::not")]
    pub context: bool,
    /// With replies as they were written, and not as Markdown.
    #[serde(skip_serializing_if = "Not::not")]
    pub raw: bool,
    pub at: Option<u32>,
    pub page: Option<usize>,
    /// The page runs on past its usual length, for a reader who is following an agent.
    #[serde(skip_serializing_if = "Not::not")]
    pub follow: bool,
}

impl Opening {
    pub fn at_start(&self) -> Self {
        Self { at: None, page: None, follow: false, ..self.clone() }
    }

    pub fn at_message(&self, number: u32) -> Self {
        Self { at: Some(number), ..self.at_start() }
    }

    pub fn on_page(&self, page: usize) -> Self {
        Self { page: Some(page), ..self.at_start() }
    }

    /// Its address.
    pub fn of(&self, session: &Session) -> String {
        format!("{}{self}", super::address(session))
    }

    /// The names of the switches that are on, for a form to carry.
    pub fn switches(&self) -> impl Iterator<Item = &'static str> {
        let all =
            [("conversation", self.conversation), ("context", self.context), ("raw", self.raw)];
        all.into_iter().filter_map(|(name, is_on)| is_on.then_some(name))
    }
}

impl<S: Sync> FromRequestParts<S> for Opening {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        parameters(&parts.uri)
    }
}

impl fmt::Display for Opening {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let query = serde_urlencoded::to_string(self).map_err(|_| fmt::Error)?;
        write!(out, "{}{query}", if query.is_empty() { "" } else { "?" })
    }
}
