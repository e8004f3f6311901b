//! The requests that are being worked on, each on a thread of its own.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::transport;

/// Each holds threads and open files. Further requests wait in the pipe.
const MOST_AT_ONCE: usize = 64;

#[derive(Default)]
pub(super) struct Pending {
    /// The ids of the requests whose client still waits.
    ids: Mutex<HashSet<Value>>,
    one_ended: Condvar,
}

impl Pending {
    /// Responds with the result of `work`, unless the request has been cancelled by then.
    pub fn start(self: &Arc<Self>, id: Value, work: impl FnOnce() -> Value + Send + 'static) {
        let ids = self.one_ended.wait_while(self.ids(), |ids| ids.len() >= MOST_AT_ONCE);
        ids.unwrap_or_else(PoisonError::into_inner).insert(id.clone());
        let pending = Arc::clone(self);
        thread::spawn(move || {
            let result = work();
            // The lock is held while writing, so that the process cannot exit in mid-line.
            let mut ids = pending.ids();
            if ids.remove(&id) {
                // If the client has gone, the end of the input stops the server.
                let _ = transport::respond(&id, Ok(result));
            }
            pending.one_ended.notify_all();
        });
    }

    /// The work goes on, but MCP forbids a response.
    pub fn cancel(&self, id: &Value) {
        self.ids().remove(id);
    }

    /// Waits for the last responses, and cancels those that take longer than `timeout`.
    pub fn finish(&self, timeout: Duration) {
        let waited = self.one_ended.wait_timeout_while(self.ids(), timeout, |ids| !ids.is_empty());
        waited.unwrap_or_else(PoisonError::into_inner).0.clear();
    }

    fn ids(&self) -> MutexGuard<'_, HashSet<Value>> {
        self.ids.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
