//! Ports for the servers that tests start.

use std::net::TcpListener;
use std::sync::atomic::{AtomicU32, Ordering};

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
