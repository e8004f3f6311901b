//! A running `deja serve`, and plain requests to it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use regex::{Regex, regex};
use ureq::http::{HeaderMap, Request};

use super::{Background, Home};

pub struct Site {
    /// As it was printed, with the token.
    pub address: String,
    pub origin: String,
    pub cookie: String,
    _server: Background,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Site {
    pub fn start(home: &Home) -> Self {
        Self::start_with(home, &["serve", "--port", "0", "--no-open"])
    }

    /// The history is taken in first, so that no page is drawn while that is under way.
    pub fn start_with(home: &Home, arguments: &[&str]) -> Self {
        home.ok(&["list"]);
        let server = home.deja(arguments).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut server = Background(server.unwrap());
        let line = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let address = line.rsplit(' ').next().unwrap().to_owned();
        let origin = address.split_once("/?").unwrap().0.to_owned();
        let welcome = Reply::to("GET", &address, &[], "");
        let cookie = welcome.header("set-cookie").split(';').next().unwrap().to_owned();
        Self { address, origin, cookie, _server: server }
    }

    /// With these headers alone.
    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        Reply::to(method, &format!("{}{path}", self.origin), headers, body)
    }

    pub fn get(&self, path: &str) -> Reply {
        self.request("GET", path, &[("cookie", &self.cookie)], "")
    }

    /// As one of the page's own forms would.
    pub fn post(&self, path: &str, body: &str) -> Reply {
        let form = ("content-type", "application/x-www-form-urlencoded");
        self.request(
            "POST",
            path,
            &[("cookie", &self.cookie), ("origin", &self.origin), form],
            body,
        )
    }

    /// The titles in a list.
    #[track_caller]
    pub fn titles(&self, path: &str) -> Vec<String> {
        let reply = self.get(path);
        assert_eq!(reply.status, 200, "{}", reply.text());
        reply.all(r#"class="headline">\s*<strong>(.*?)</strong>"#)
    }
}

impl Reply {
    pub fn to(method: &str, address: &str, headers: &[(&str, &str)], body: &str) -> Self {
        Self::try_to(method, address, headers, body).unwrap()
    }

    pub fn try_to(
        method: &str,
        address: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Self, ureq::Error> {
        let config = ureq::config::Config::builder().http_status_as_error(false).max_redirects(0);
        let request = Request::builder().method(method).uri(address);
        let request =
            headers.iter().fold(request, |it, (name, value)| it.header(*name, value.as_bytes()));
        let agent = config.proxy(None).build().new_agent();
        let (head, mut body) = agent.run(request.body(body)?)?.into_parts();
        let body = body.read_to_string()?;
        Ok(Self { status: head.status.as_u16(), headers: head.headers, body })
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The first group of each match.
    pub fn all(&self, pattern: &str) -> Vec<String> {
        let pattern = Regex::new(pattern).unwrap();
        pattern.captures_iter(&self.body).map(|found| found[1].to_owned()).collect()
    }

    /// Without tags, and with one space between words.
    pub fn text(&self) -> String {
        let text = regex!("<[^>]*>").replace_all(&self.body, " ");
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn assert_says(&self, words: &str) {
        assert!(self.text().contains(words), "expected {words:?} in:\n{}", self.text());
    }
}
