//! A deja that runs beside the test, and waiting for what it does.

use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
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

/// For a server that cannot pick its own. It lies below the ports that the system hands out, so no
/// other test's connection takes it before the server has started.
pub fn unused_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        20_000 + (std::process::id() % 20 * 500 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 10_000
    };
    let mut ports = std::iter::repeat_with(|| next() as u16).take(10_000);
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("a port is free")
}
