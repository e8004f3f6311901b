//! Agents write a header before the first message, and a header alone should not become a session.

use std::mem;

use serde::{Deserialize, Serialize};

use crate::{Details, Message, Reading, Request, Role};

/// A session that is reported to the [`Reading`] only once it has a message.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LazySession {
    pub id: String,
    begun: bool,
    /// Collected before the first message. Not saved, because bookmarks must hold no text.
    #[serde(skip)]
    pending_details: Details,
    #[serde(skip)]
    pending_requests: Vec<Request>,
}

impl LazySession {
    pub(crate) fn new(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    /// A second way to add to a session that has begun.
    pub(crate) fn begun(id: &str) -> Self {
        Self { begun: true, ..Self::new(id) }
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.begun
    }

    pub(crate) fn details<'a>(&'a mut self, reading: &'a mut Reading) -> &'a mut Details {
        if self.begun { reading.details(&self.id) } else { &mut self.pending_details }
    }

    pub(crate) fn push(&mut self, message: Message, reading: &mut Reading) {
        if !self.begun && (message.role == Role::Edit || !message.text.trim().is_empty()) {
            self.begun = true;
            *reading.details(&self.id) = mem::take(&mut self.pending_details);
            self.pending_requests
                .drain(..)
                .for_each(|request| reading.add_request(&self.id, request));
        }
        if self.begun {
            reading.push(&self.id, message);
        }
    }

    pub(crate) fn add_request(&mut self, request: Request, reading: &mut Reading) {
        if self.begun {
            reading.add_request(&self.id, request)
        } else {
            self.pending_requests.push(request)
        }
    }
}

/// Sets a detail that most records repeat, allocating only when it changes.
pub(crate) fn update(detail: &mut Option<String>, value: &str) {
    if !value.is_empty() && detail.as_deref() != Some(value) {
        *detail = Some(value.to_owned());
    }
}
