//! The servers that a connection string lists, and how to open a socket to each.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use deja_platform::socket;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;

use super::wire::Stream;
use super::{Dsn, invalid, timed_out};

const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// With the system's default, a peer that has vanished would go unnoticed for hours.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(20))
    .with_interval(Duration::from_secs(10))
    .with_retries(4);

#[derive(Clone)]
pub(super) struct Server {
    /// A name or an address, or the folder of a socket.
    host: Option<String>,
    /// If it is given, `host` serves only to check the certificate and to find the password.
    address: Option<IpAddr>,
    pub port: u16,
}

#[derive(Clone)]
pub(super) enum Address {
    Tcp(SocketAddr),
    Socket(PathBuf),
}

pub(super) fn listed_in(dsn: &Dsn) -> io::Result<Vec<Server>> {
    let list = |key| Vec::from_iter(dsn.get(key).into_iter().flat_map(|list| list.split(',')));
    let (hosts, addresses, mut ports) = (list("host"), list("hostaddr"), list("port"));
    let count = hosts.len().max(addresses.len()).max(1);
    if let [port] = ports[..] {
        ports = vec![port; count];
    }
    if [&hosts, &addresses, &ports].iter().any(|list| ![0, count].contains(&list.len())) {
        return Err(invalid("host, hostaddr and port list different numbers of servers"));
    }
    let server = |index: usize| {
        let [host, address, port] = [&hosts, &addresses, &ports]
            .map(|list| list.get(index).copied().filter(|entry| !entry.is_empty()));
        let address = address.map(str::parse).transpose();
        let port = port.unwrap_or("5432").trim().parse();
        Ok(Server {
            host: host.map(str::to_owned),
            address: address.map_err(|_| invalid("hostaddr must be an IP address"))?,
            port: port.map_err(|_| invalid("port must be a number up to 65535"))?,
        })
    };
    (0..count).map(server).collect()
}

impl Server {
    /// The name that its certificate should have.
    pub fn host_name(&self) -> Option<&str> {
        self.host.as_deref().filter(|host| !host.starts_with('/'))
    }

    /// What the password file calls it.
    pub fn name(&self) -> String {
        let address = || self.address.map_or("localhost".to_owned(), |it| it.to_string());
        self.host_name().map_or_else(address, str::to_owned)
    }

    pub fn addresses(&self, timeout: Duration) -> io::Result<Vec<Address>> {
        if let Some(address) = self.address {
            return Ok(vec![Address::Tcp((address, self.port).into())]);
        }
        // As in `psql`, the default on Windows is not a socket.
        let default = (cfg!(windows) && self.host.is_none()).then_some("localhost");
        let Some(name) = self.host_name().or(default) else {
            return Ok(vec![Address::Socket(self.socket())]);
        };
        // The system's resolver takes no timeout.
        let (target, (sender, resolved)) = ((name.to_owned(), self.port), mpsc::channel());
        thread::spawn(move || sender.send(target.to_socket_addrs()).is_ok());
        let addresses = resolved.recv_timeout(timeout).map_err(|_| timed_out(timeout))??;
        Ok(addresses.map(Address::Tcp).collect())
    }

    fn socket(&self) -> PathBuf {
        let within = |folder: &str| Path::new(folder).join(format!(".s.PGSQL.{}", self.port));
        let usual = SOCKET_FOLDERS.into_iter().find(|folder| within(folder).exists());
        within(self.host.as_deref().or(usual).unwrap_or(SOCKET_FOLDERS[0]))
    }
}

impl Address {
    pub async fn open(&self) -> io::Result<Box<dyn Stream>> {
        match self {
            Self::Tcp(address) => {
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
                Ok(Box::new(stream))
            }
            Self::Socket(path) => match socket::connect_async(path).await {
                Ok(stream) => Ok(Box::new(stream)),
                Err(error) => Err(io::Error::new(
                    io::ErrorKind::ConnectionRefused,
                    format!("{}: {error}", path.display()),
                )),
            },
        }
    }
}
