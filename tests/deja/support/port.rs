//! Ports for the servers that tests start.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicU32, Ordering};

use tokio::net::TcpSocket;

/// For a server that cannot pick its own. It lies below the ports that the system hands out, so no
/// other test's connection takes it before the server has started.
pub fn unused_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        20_000 + (std::process::id() % 20 * 500 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 10_000
    };
    let mut ports = std::iter::repeat_with(|| next() as u16).take(10_000);
    ports.find(|&port| is_free(port)).expect("a port is free")
}

/// The probe never listens: another test's new child could inherit it, and keep the server out.
fn is_free(port: u16) -> bool {
    let probe = TcpSocket::new_v4().unwrap();
    probe.set_reuseaddr(true).unwrap();
    probe.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port))).is_ok()
}
