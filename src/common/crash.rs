//! Keeps a panic's message, for whoever catches the panic to show.

use std::panic;
use std::sync::{Mutex, PoisonError};

pub const HOW_TO_REPORT: &str =
    "this is a bug: please open an issue with this message, the command and `deja --version`";

static LAST: Mutex<String> = Mutex::new(String::new());

/// Rust's own hook would print every panic, also those that deja recovers from.
pub fn record_panics() {
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let message = without_quoted_text(panic.payload_as_str().unwrap_or("no message"));
        log::debug!("panic at {place}: {message}");
        *LAST.lock().unwrap_or_else(PoisonError::into_inner) = format!(" at {place}: {message}");
    }));
}

/// The latest panic, as a sentence.
pub fn last() -> String {
    format!("deja crashed{}", LAST.lock().unwrap_or_else(PoisonError::into_inner))
}

/// A panic quotes the string that it failed on, which may be a transcript that is not yet redacted.
/// That string can hold any quote, so the message ends at the first one.
fn without_quoted_text(message: &str) -> String {
    let message = message.replace("`Option::unwrap()` on a `None`", "unwrap on a None");
    let message = message.replace("`Result::unwrap()` on an `Err`", "unwrap on an Err");
    match message.split_once(['`', '"', '\n']) {
        Some((start, _)) => format!("{start}…"),
        None => message,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_kept_without_the_text_that_it_quotes() {
        let shown = |work: fn()| {
            let payload = panic::catch_unwind(work).unwrap_err();
            without_quoted_text(payload.downcast_ref::<String>().unwrap())
        };
        let sliced = shown(|| _ = &std::hint::black_box("é`walrus")[1..]);
        assert!(sliced.contains("not a char boundary") && !sliced.contains("walrus"), "{sliced}");
        let unwrapped = shown(|| std::hint::black_box(Err::<(), _>("walrus")).unwrap());
        assert_eq!(unwrapped, "called unwrap on an Err value: …");
    }
}
