//! Lets a search skip its look at every store, when a running `deja watch` knows that nothing is new.
//!
//! The watcher answers on a socket with the fingerprint of what it has taken in, and only while it
//! has no event waiting. Silence, from a watcher that is busy, stopped or gone, means "look yourself".

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, thread};

const ANSWER_WAIT: Duration = Duration::from_millis(20);

/// The fingerprint that the watcher vouches for, if there is one and it does.
pub fn ask(socket: &Path) -> Option<u64> {
    let mut stream = UnixStream::connect(socket).ok()?;
    stream.set_read_timeout(Some(ANSWER_WAIT)).ok()?;
    let mut answer = [0; 8];
    stream.read_exact(&mut answer).ok()?;
    Some(u64::from_le_bytes(answer))
}

/// The watcher's side.
#[derive(Clone, Default)]
pub struct Voucher(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    fingerprint: Option<u64>,
    has_heard_event: bool,
}

impl Voucher {
    /// Without a socket, as when its path is too long, searches merely do their own looking.
    pub fn listen(socket: &Path) -> Self {
        let voucher = Self::default();
        let _ = fs::remove_file(socket);
        if let Ok(listener) = UnixListener::bind(socket) {
            let voucher = voucher.clone();
            thread::spawn(move || {
                listener.incoming().flatten().for_each(|asker| voucher.answer(asker))
            });
        }
        voucher
    }

    pub fn hear_event(&self) {
        self.change(|state| *state = State { fingerprint: None, has_heard_event: true });
    }

    pub fn begin_refresh(&self) {
        self.change(|state| *state = State::default());
    }

    /// Vouches, unless something was written while the refresh ran.
    pub fn end_refresh(&self, fingerprint: u64) {
        self.change(|state| state.fingerprint = (!state.has_heard_event).then_some(fingerprint));
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        if let Ok(mut state) = self.0.lock() {
            change(&mut state);
        }
    }

    fn answer(&self, mut asker: UnixStream) {
        if let Some(fingerprint) = self.0.lock().ok().and_then(|state| state.fingerprint) {
            // The asker may have given up.
            let _ = asker.write_all(&fingerprint.to_le_bytes());
        }
    }
}
