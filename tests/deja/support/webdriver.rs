//! A WebDriver session with a headless Chromium: JSON over HTTP to a `chromedriver` of its own.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Background, Home, Reply};

/// The last three keep it from calling its maker.
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --window-size=1280,900
    --disable-dev-shm-usage --disable-background-networking --disable-component-update --disable-sync";

/// The driver picks a port that is free for IPv6, and exits if another test holds it for IPv4.
const START_ATTEMPTS: usize = 10;

pub struct WebDriver {
    session_url: String,
    _driver: Background,
}

impl WebDriver {
    /// Downloads go to the folder `downloads` of this home.
    pub fn start(home: &Home) -> Self {
        let folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
        let chromium = folders.iter().map(|folder| folder.join("chromium")).find(|it| it.is_file());
        let chromium = chromium.expect("chromium is on PATH; scripts/test installs it");
        let started = (0..START_ATTEMPTS).find_map(|_| start_driver(home));
        let (driver, port) = started.expect("chromedriver starts");

        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let options = json!({
            "binary": chromium,
            "args": Vec::from_iter(FLAGS.split_whitespace().chain(as_root)),
            "prefs": {"download.default_directory": home.path("downloads")},
        });
        let wanted = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}});
        let url = format!("http://127.0.0.1:{port}/session");
        let session = send("POST", &url, &wanted.to_string()).unwrap();
        let session_url = format!("{url}/{}", session["sessionId"].as_str().unwrap());
        Self { session_url, _driver: driver }
    }

    /// The value that a command returns, or the driver's error message.
    pub fn get(&self, command: &str) -> Result<Value, String> {
        send("GET", &format!("{}/{command}", self.session_url), "")
    }

    pub fn post(&self, command: &str, parameters: Value) -> Result<Value, String> {
        send("POST", &format!("{}/{command}", self.session_url), &parameters.to_string())
    }
}

/// Chromium would outlive a driver that is only killed.
impl Drop for WebDriver {
    fn drop(&mut self) {
        let _ = Reply::try_to("DELETE", &self.session_url, &[], "");
    }
}

/// The driver and its port. `None` if it has exited, and then the test's output says why.
fn start_driver(home: &Home) -> Option<(Background, String)> {
    let mut driver = home.program("chromedriver");
    let driver = driver.arg("--port=0").stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut driver = Background(driver.expect("chromedriver is on PATH"));
    let lines = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
    let port = (lines.inspect(|line| println!("{line}")))
        .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")))?;
    Some((driver, port))
}

fn send(method: &str, url: &str, body: &str) -> Result<Value, String> {
    let reply = Reply::to(method, url, &[("content-type", "application/json")], body);
    let value = serde_json::from_str::<Value>(&reply.body).unwrap()["value"].take();
    if reply.status == 200 { Ok(value) } else { Err(value["message"].to_string()) }
}
