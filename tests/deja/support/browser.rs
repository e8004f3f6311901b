//! A headless Chromium, driven as a person would use it. Elements are named by CSS selectors, and
//! whatever needs an element waits for it.

use std::fs;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::webdriver::WebDriver;
use super::{Home, eventually};

/// Keys without a character, as text for [`Browser::press`] and [`Browser::fill`]. The WebDriver
/// standard lists the others under "Keyboard actions".
pub struct Key;

impl Key {
    pub const BACKSPACE: &str = "\u{e003}";
    pub const ENTER: &str = "\u{e007}";
    pub const DOWN: &str = "\u{e015}";
}

pub struct Browser {
    driver: WebDriver,
    home: Home,
}

impl Browser {
    pub fn start() -> Self {
        let home = Home::new();
        Self { driver: WebDriver::start(&home), home }
    }

    #[track_caller]
    pub fn open(&self, address: &str) {
        self.driver.post("url", json!({"url": address})).unwrap();
        self.wait_for_scripts();
    }

    /// On a busy machine a page shows its text well before its scripts have run.
    #[track_caller]
    fn wait_for_scripts(&self) {
        self.wait_until("document.readyState == 'complete'");
    }

    /// The path and the query.
    pub fn address(&self) -> String {
        self.evaluate("location.pathname + location.search").as_str().unwrap().to_owned()
    }

    /// The value of a JavaScript expression in the page.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.try_evaluate(expression).expect(expression)
    }

    /// Waits until a JavaScript expression is true.
    #[track_caller]
    pub fn wait_until(&self, condition: &str) {
        eventually(condition, || self.try_evaluate(condition) == Ok(json!(true)));
    }

    /// Waits until the elements that the selector picks show exactly these texts.
    #[track_caller]
    pub fn expect(&self, selector: &str, texts: &[&str]) {
        let mut last = None;
        eventually(&format!("{selector} shows {texts:?}"), || {
            let shown = self.try_evaluate(&shown_texts(selector)).ok();
            if shown != last {
                println!("{selector} shows {}", json!(shown));
                last = shown;
            }
            last == Some(json!(texts))
        });
    }

    /// The texts of the elements that the selector picks now.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.evaluate(&shown_texts(selector))).unwrap()
    }

    /// The first element that the selector picks.
    #[track_caller]
    pub fn find(&self, selector: &str) -> Element<'_> {
        let mut found = Err(String::new());
        eventually(&format!("the page has {selector}"), || {
            let query = json!({"using": "css selector", "value": selector});
            found = self.driver.post("element", query);
            !found.as_ref().is_err_and(|error| error.contains("no such element"))
        });
        self.wait_for_scripts();
        Element::new(&self.driver, &found.expect(selector))
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.find(selector).click();
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.find(selector).press(text);
    }

    /// Types into whatever has the focus.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        self.wait_for_scripts();
        Element::new(&self.driver, &self.driver.get("element/active").unwrap()).press(keys);
    }

    /// Sets the size of the page in CSS pixels. A real window could not be as narrow as a phone.
    pub fn resize(&self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": size});
        self.driver.post("goog/cdp/execute", command).unwrap();
    }

    /// The visible part of the page, as a PNG.
    pub fn screenshot(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(self.driver.get("screenshot").unwrap().as_str().unwrap()).unwrap()
    }

    /// Waits for a download to end.
    #[track_caller]
    pub fn downloaded(&self, name: &str) -> PathBuf {
        let file = self.home.path("downloads").join(name);
        eventually(name, || fs::metadata(&file).is_ok_and(|it| it.len() > 0));
        file
    }

    /// It also fails while one page is being replaced by the next.
    fn try_evaluate(&self, expression: &str) -> Result<Value, String> {
        let script = json!({"script": format!("return {expression}"), "args": []});
        self.driver.post("execute/sync", script)
    }
}

fn shown_texts(selector: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].map(it => it.innerText.replace(/\\s+/g, ' ').trim())",
        json!(selector)
    )
}

pub struct Element<'a> {
    driver: &'a WebDriver,
    path: String,
}

impl<'a> Element<'a> {
    fn new(driver: &'a WebDriver, reference: &Value) -> Self {
        // The standard fixes this key.
        let id = reference["element-6066-11e4-a52e-4f735466cecf"].as_str().unwrap();
        Self { driver, path: format!("element/{id}") }
    }

    #[track_caller]
    pub fn click(&self) {
        self.driver.post(&format!("{}/click", self.path), json!({})).unwrap();
    }

    /// Gives it the focus, and types.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        self.driver.post(&format!("{}/value", self.path), json!({"text": keys})).unwrap();
    }

    /// What a person sees of it: nothing, if it is hidden.
    #[track_caller]
    pub fn text(&self) -> String {
        self.driver.get(&format!("{}/text", self.path)).unwrap().as_str().unwrap().to_owned()
    }
}
