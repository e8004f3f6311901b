//! Lets a search skip its look at every store, when a running `deja watch` knows that nothing is new.
//!
//! The watcher answers on a socket with the fingerprint of what it has stored. If it is unsure, busy,
//! stopped or gone, there is no answer and the search looks.

use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use deja_platform::socket::{self, Listener};

const ANSWER_WAIT: Duration = Duration::from_millis(20);

/// The watcher's fingerprint, if one runs and no file has changed since its last refresh.
pub fn ask(socket: &Path) -> Option<u64> {
    let mut stream = socket::connect_at_once(socket).ok()?;
    stream.set_read_timeout(Some(ANSWER_WAIT)).ok()?;
    let mut answer = [0; 8];
    stream.read_exact(&mut answer).ok()?;
    Some(u64::from_le_bytes(answer))
}

/// The watcher's side. `fingerprint` is called after each question has arrived, so it can account for
/// all that was written before the search began.
pub fn answer_searches(socket: &Path, fingerprint: impl Fn() -> Option<u64> + Send + 'static) {
    let _ = fs::remove_file(socket);
    // Without a socket, as when its path is too long, searches merely do their own looking.
    let Ok(listener) = Listener::bind(socket) else { return };
    thread::spawn(move || {
        for mut asker in listener.incoming().flatten() {
            if let Some(fingerprint) = fingerprint() {
                // The asker may have given up.
                let _ = asker.write_all(&fingerprint.to_le_bytes());
            }
        }
    });
}
