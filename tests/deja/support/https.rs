//! A real HTTPS server of the test's own, on loopback, so that the installer need never trust HTTP.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::Background;

const MAKE_CERTIFICATE: &str = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 \
    -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
    -keyout key -out certificate";
/// With `-HTTP`, each file holds a whole response.
const SERVE: &str = "s_server -HTTP -accept 127.0.0.1:0 -key key -cert certificate";

pub struct Https {
    _server: Background,
    folder: TempDir,
    pub url: String,
}

impl Https {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let openssl = |arguments: &str| {
            let mut command = Command::new("openssl");
            command.args(arguments.split_whitespace()).current_dir(&folder).stderr(Stdio::null());
            command
        };
        assert!(openssl(MAKE_CERTIFICATE).status().unwrap().success());
        let mut server = Background(openssl(SERVE).stdout(Stdio::piped()).spawn().unwrap());
        let url = BufReader::new(server.0.stdout.as_mut().unwrap())
            .lines()
            .find_map(|line| Some(format!("https://{}", line.ok()?.strip_prefix("ACCEPT ")?)));
        Self { _server: server, folder, url: url.unwrap() }
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("certificate")
    }

    /// Serves each file of `folder` under `path`.
    pub fn publish(&self, path: &str, folder: &Path) {
        for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let path = format!("{path}/{}", file.file_name().display());
            self.respond(&path, "200 OK", &fs::read(file.path()).unwrap());
        }
    }

    pub fn redirect(&self, path: &str, location: &str) {
        self.respond(path, &format!("302 Found\r\nLocation: {location}"), b"");
    }

    /// `head` is the status, and any headers.
    pub fn respond(&self, path: &str, head: &str, body: &[u8]) {
        let file = self.folder.path().join(path);
        let head = format!("HTTP/1.0 {head}\r\nContent-Length: {}\r\n\r\n", body.len());
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, [head.as_bytes(), body].concat()).unwrap();
    }
}
