//! What is costly to load, and can be kept from one opening of the history to the next.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::History;
use super::cost::Ledger;
use crate::archive::Filter;
use crate::refresh::SearchIndex;

/// Each part is checked against the disk before it is used, so only what has changed is loaded again.
#[derive(Default)]
pub struct Caches {
    pub(super) index: SearchIndex,
    ledger: Mutex<Ledger>,
}

impl Caches {
    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl History {
    pub fn with_caches(self, caches: Arc<Caches>) -> Self {
        Self { caches, ..self }
    }

    /// Loads now what the first report would wait for.
    pub fn fill_caches(&self) -> Result<()> {
        self.spending(&Filter::default()).map(drop)
    }
}
