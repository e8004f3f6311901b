//! A headless Chromium, driven as a person would use it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;

use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{Background, Home, eventually};

/// The last three keep it from calling its maker.
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --window-size=1280,900
    --disable-dev-shm-usage --disable-background-networking --disable-component-update --disable-sync";

pub struct Browser {
    client: Client,
    runtime: Runtime,
    _driver: Background,
    home: Home,
}

impl Browser {
    pub fn start() -> Self {
        let home = Home::new();
        let folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
        let chromium = folders.iter().map(|folder| folder.join("chromium")).find(|it| it.is_file());
        let chromium = chromium.expect("chromium is on PATH; scripts/test installs it");
        let mut driver = home.program("chromedriver");
        let driver = driver.arg("--port=0").stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut driver = Background(driver.expect("chromedriver is on PATH"));
        let port = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines().find_map(|line| {
            Some(line.ok()?.split_once("successfully on port ")?.1.replace('.', ""))
        });

        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let options = json!({
            "binary": chromium,
            "args": Vec::from_iter(FLAGS.split_whitespace().chain(as_root)),
            "prefs": {"download.default_directory": home.path("downloads")},
        });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities([("goog:chromeOptions".to_owned(), options)].into_iter().collect());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let address = format!("http://127.0.0.1:{}", port.unwrap());
        let client = runtime.block_on(builder.connect(&address)).unwrap();
        Self { client, runtime, _driver: driver, home }
    }

    pub fn open(&self, address: &str) {
        self.runtime.block_on(self.client.goto(address)).unwrap();
        // On a busy machine the driver may answer while the page is still being parsed.
        eventually(address, || self.evaluate("document.readyState") == "complete");
    }

    /// The path and the query.
    pub fn address(&self) -> String {
        self.evaluate("location.pathname + location.search").as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.runtime.block_on(self.client.execute(&script, Vec::new())).unwrap()
    }

    /// Waits until the elements that the selector picks show exactly these texts.
    #[track_caller]
    pub fn expect(&self, selector: &str, texts: &[&str]) {
        let script = "return [...document.querySelectorAll(arguments[0])]
            .map(element => element.innerText.replace(/\\s+/g, ' ').trim())";
        let mut last = None;
        eventually(&format!("{selector} shows {texts:?}"), || {
            // It fails while one page gives way to the next.
            let shown =
                self.runtime.block_on(self.client.execute(script, vec![json!(selector)])).ok();
            if shown != last {
                println!("{selector} shows {}", json!(shown));
                last = shown;
            }
            last == Some(json!(texts))
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.runtime.block_on(self.find(selector).click()).unwrap();
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.runtime.block_on(self.find(selector).send_keys(text)).unwrap();
    }

    /// Types into whatever has the focus.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        let press = async { self.client.active_element().await?.send_keys(keys).await };
        self.runtime.block_on(press).unwrap();
    }

    /// Waits for a download to end.
    #[track_caller]
    pub fn downloaded(&self, name: &str) -> PathBuf {
        let file = self.home.path("downloads").join(name);
        eventually(name, || fs::metadata(&file).is_ok_and(|it| it.len() > 0));
        file
    }

    #[track_caller]
    fn find(&self, selector: &str) -> Element {
        let found = self.runtime.block_on(self.client.wait().for_element(Locator::Css(selector)));
        found.expect(selector)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(self.client.clone().close());
    }
}
