//! Carries a question to a running `deja watch`, and its answer back.
//!
//! If anything goes wrong there is no answer, and the asker searches for itself.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{env, fs, thread};

use deja_platform::socket::{self, Listener, Stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Answer, Question};

/// Only a watcher that is suspended in mid-answer takes this long.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Tells this build of deja from another, which may rank differently or lay a question out otherwise.
fn build() -> Option<(u64, SystemTime)> {
    let program = env::current_exe().ok()?.metadata().ok()?;
    Some((program.len(), program.modified().ok()?))
}

/// `state` is whatever both sides must agree on.
pub fn ask(socket: &Path, state: u64, question: &Question) -> Option<Answer> {
    let mut stream = socket::connect_at_once(socket).ok()?;
    send(&mut stream, &(build()?, state, question))?;
    let answer = receive(&mut stream);
    log::debug!(
        "`deja watch` has {}answered the search",
        if answer.is_some() { "" } else { "not " }
    );
    answer
}

pub fn serve(
    socket: &Path,
    mut answer: impl FnMut(u64, &Question) -> Option<Answer> + Send + 'static,
) {
    let _ = fs::remove_file(socket);
    // The program's file is looked at now, since an upgrade may replace it.
    let (Ok(listener), Some(build)) = (Listener::bind(socket), build()) else { return };
    let mut attend = move |mut asker: Stream| {
        let (_, state, question) =
            receive::<(_, _, Question)>(&mut asker).filter(|it| build.eq(&it.0))?;
        send(&mut asker, &answer(state, &question)?)
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|asker| _ = attend(asker)));
}

fn send(stream: &mut Stream, message: &impl Serialize) -> Option<()> {
    stream.set_write_timeout(Some(LONGEST_WAIT)).ok()?;
    stream.write_all(&postcard::to_stdvec(message).ok()?).ok()?;
    stream.shutdown(Shutdown::Write).ok()
}

fn receive<T: DeserializeOwned>(stream: &mut Stream) -> Option<T> {
    let mut bytes = Vec::with_capacity(16 << 10);
    stream.set_read_timeout(Some(LONGEST_WAIT)).ok()?;
    stream.read_to_end(&mut bytes).ok()?;
    postcard::from_bytes(&bytes).ok()
}
