//! Lets a search skip its look at every store, when a running `deja watch` knows that nothing is new.
//!
//! The watcher answers on a socket with the fingerprint of what it has stored, but only while no file
//! event is waiting. If the watcher is busy, stopped or gone, there is no answer and the search looks.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, thread};

use deja_platform::socket::{Listener, Stream};

const ANSWER_WAIT: Duration = Duration::from_millis(20);

/// The watcher's fingerprint, if one runs and no file has changed since its last refresh.
pub fn ask(socket: &Path) -> Option<u64> {
    let mut stream = Stream::connect(socket).ok()?;
    stream.set_read_timeout(Some(ANSWER_WAIT)).ok()?;
    let mut answer = [0; 8];
    stream.read_exact(&mut answer).ok()?;
    Some(u64::from_le_bytes(answer))
}

/// The watcher's side.
#[derive(Clone, Default)]
pub struct WatcherStatus(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    fingerprint: Option<u64>,
    has_heard_event: bool,
}

impl WatcherStatus {
    /// Without a socket, as when its path is too long, searches merely do their own looking.
    pub fn listen(socket: &Path) -> Self {
        let status = Self::default();
        let _ = fs::remove_file(socket);
        if let Ok(listener) = Listener::bind(socket) {
            let status = status.clone();
            thread::spawn(move || {
                listener.incoming().flatten().for_each(|asker| status.answer(asker))
            });
        }
        status
    }

    pub fn hear_event(&self) {
        self.change(|state| *state = State { fingerprint: None, has_heard_event: true });
    }

    pub fn begin_refresh(&self) {
        self.change(|state| *state = State::default());
    }

    /// Starts to answer with this fingerprint, unless something was written while the refresh ran.
    pub fn end_refresh(&self, fingerprint: u64) {
        self.change(|state| state.fingerprint = (!state.has_heard_event).then_some(fingerprint));
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        if let Ok(mut state) = self.0.lock() {
            change(&mut state);
        }
    }

    fn answer(&self, mut asker: Stream) {
        if let Some(fingerprint) = self.0.lock().ok().and_then(|state| state.fingerprint) {
            // The asker may have given up.
            let _ = asker.write_all(&fingerprint.to_le_bytes());
        }
    }
}
