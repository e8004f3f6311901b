//! A bounded queue, which keeps a bookmark small however long its file grows.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// The last `LIMIT` items that were added.
#[derive(Serialize, Deserialize)]
pub(crate) struct Recent<T, const LIMIT: usize>(VecDeque<T>);

impl<T, const LIMIT: usize> Recent<T, LIMIT> {
    pub(crate) fn add(&mut self, item: T) {
        if self.0.len() >= LIMIT {
            self.0.pop_front();
        }
        self.0.push_back(item);
    }

    pub(crate) fn any(&self, matches: impl Fn(&T) -> bool) -> bool {
        self.0.iter().any(matches)
    }

    /// From the oldest to the newest.
    pub(crate) fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut T> {
        self.0.iter_mut()
    }

    /// Removes the oldest match.
    pub(crate) fn take_oldest(&mut self, matches: impl Fn(&T) -> bool) -> Option<T> {
        self.0.remove(self.0.iter().position(matches)?)
    }

    /// Removes the newest match.
    pub(crate) fn take(&mut self, matches: impl Fn(&T) -> bool) -> Option<T> {
        self.0.remove(self.0.iter().rposition(matches)?)
    }
}

impl<T, const LIMIT: usize> Default for Recent<T, LIMIT> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}
