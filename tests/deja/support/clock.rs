use std::cell::Cell;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

/// Advances by a second whenever it is read. Its clones show the same time.
#[derive(Clone)]
pub struct Clock(Rc<Cell<Timestamp>>);

impl Clock {
    /// A clock that has already stamped this many records.
    pub fn after(records: usize) -> Self {
        let start: Timestamp = "2026-03-02T09:00:00Z".parse().unwrap();
        Self(Rc::new(Cell::new(start + SignedDuration::from_secs(records as i64))))
    }

    pub fn set(&self, rfc3339: &str) {
        self.0.set(rfc3339.parse().unwrap());
    }

    pub fn tick(&self) -> Timestamp {
        self.0.replace(self.0.get() + SignedDuration::from_secs(1))
    }
}
