//! A deja that runs beside the test, and waiting for what it does.

use std::fs::File;
use std::process::{Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::Home;

/// Killed when it is dropped.
pub struct Background(pub Child);

impl Background {
    pub fn start(home: &Home, arguments: &[&str]) -> Self {
        Self(home.deja(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "never came true: {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Lets a deja have a lock that the test has held.
pub fn unlock(file: &File) {
    // The standard library unlocks twice on Windows, and Wine takes the second time for an error.
    assert!(file.unlock().is_ok() || cfg!(windows));
}

/// A count from the environment, to run a randomised test for longer.
pub fn rounds(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |count| count.parse().unwrap())
}

/// The seeds that a variable names: a count, or a range such as `40..50`.
pub fn seeds(variable: &str) -> std::ops::Range<u64> {
    let value = std::env::var(variable).unwrap_or("2".to_owned());
    let (first, end) = value.split_once("..").unwrap_or(("0", &value));
    first.parse().unwrap()..end.parse().unwrap()
}
