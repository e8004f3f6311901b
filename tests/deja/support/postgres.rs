//! A real PostgreSQL server of the test's own, on loopback, with TLS.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use postgres::{Client, NoTls};
use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const SERVERS_USER: u32 = 65534;

/// The owner comes in over the socket. Everyone else needs a password.
const ACCESS: &str = "local all all trust\nhostssl all sealed 127.0.0.1/32 scram-sha-256\n\
                      host all sealed 127.0.0.1/32 reject\nhost all all 127.0.0.1/32 scram-sha-256\n";

pub struct Postgres {
    folder: TempDir,
    pub port: u16,
}

impl Postgres {
    pub fn start() -> Self {
        let port = super::port::unused_port();
        let server = Self { folder: TempDir::new().unwrap(), port };
        if is_root() {
            chown(&server.folder, Some(SERVERS_USER), Some(SERVERS_USER)).unwrap();
        }
        server.run("initdb --no-sync --username owner --encoding UTF8 --locale C data");
        server.make_certificate("data/server");
        server.run("chmod 600 data/server.key");
        fs::write(server.path("data/pg_hba.conf"), ACCESS).unwrap();
        let socket_folder = server.folder.path().display();
        let settings = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = '{socket_folder}'\n\
             ssl = on\nfsync = off\nautovacuum = off\nshared_buffers = 16MB\n"
        );
        fs::write(server.path("data/postgresql.conf"), settings).unwrap();
        server.resume();
        server
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// A self-signed `NAME.crt` for `localhost`, with its `NAME.key`.
    pub fn make_certificate(&self, name: &str) -> PathBuf {
        self.run(&format!(
            "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=localhost \
             -addext subjectAltName=DNS:localhost -keyout {name}.key -out {name}.crt"
        ));
        self.path(&format!("{name}.crt"))
    }

    /// A connection as the owner.
    pub fn connect(&self, database: &str) -> Client {
        let mut config = postgres::Config::new();
        config
            .host_path(&self.folder)
            .port(self.port)
            .user("owner")
            .dbname(database)
            .connect(NoTls)
            .unwrap()
    }

    pub fn stop(&self) {
        self.run("pg_ctl --pgdata data --mode fast stop");
    }

    pub fn resume(&self) {
        self.run("pg_ctl --pgdata data --log log start");
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.folder).env_clear().env("PATH", search_path());
        if is_root() {
            command.uid(SERVERS_USER).gid(SERVERS_USER);
        }
        command
    }

    fn run(&self, line: &str) {
        let output = self
            .command(line)
            .output()
            .unwrap_or_else(|error| panic!("{line}: {error}; run scripts/test"));
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl --pgdata data --mode immediate stop").output();
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Debian keeps the server's programs off `PATH`.
fn search_path() -> std::ffi::OsString {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap();
    std::env::join_paths(
        versions.map(|it| it.path().join("bin")).chain(std::env::split_paths(&path)),
    )
    .unwrap()
}
