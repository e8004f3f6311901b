//! Ports for the servers that tests start.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;

use tokio::net::TcpSocket;

/// Below the ports that the system hands out, so no test's connection takes one before its server.
const PORTS: Range<u16> = 20_000..30_000;

/// For a server that cannot pick its own.
pub fn unused_port() -> u16 {
    let mut addresses = PORTS.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    addresses.find(|&address| claim(address) && is_free(address)).expect("a port is free").port()
}

/// Holds the UDP port of that number until this process ends, as a sign to tests in any process.
fn claim(address: SocketAddr) -> bool {
    UdpSocket::bind(address).map(std::mem::forget).is_ok()
}

/// The probe never listens: another test's new child could inherit it, and keep the server out.
fn is_free(address: SocketAddr) -> bool {
    let probe = TcpSocket::new_v4().unwrap();
    probe.set_reuseaddr(true).unwrap();
    probe.bind(address).is_ok()
}
