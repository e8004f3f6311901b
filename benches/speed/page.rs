//! Times the pages of `deja serve`, from the request to the last byte.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use crate::{ROUNDS, deja, median, report};

/// `long_session` is the `agent:id` of one with 10,000 messages.
pub fn report_pages(home: &Path, queries: &[String], long_session: &str) {
    let mut server =
        deja(home, &["serve", "--port", "0", "--no-open"]).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let address = line.rsplit(' ').next().unwrap();
    let origin = address.split_once("/?").unwrap().0;
    let agent = ureq::config::Config::builder().max_redirects(0).proxy(None).build().new_agent();
    let welcome = agent.get(address).call().unwrap();
    let cookie = welcome.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();

    let time = |path: &str| {
        median((0..ROUNDS).map(|_| {
            let start = Instant::now();
            let reply = agent.get(format!("{origin}{path}")).header("cookie", cookie).call();
            let page = reply.unwrap().body_mut().read_to_string().unwrap();
            let time = start.elapsed();
            assert!(!page.contains(r#"class="notice""#), "{path} shows nothing");
            time
        }))
    };
    let encoded = |query: &String| serde_urlencoded::to_string([("q", query)]).unwrap();
    report("page, overview", time("/"));
    report("page, history", time("/sessions"));
    report("page, history of a project and agent", time("/sessions?project=project-1&agent=codex"));
    let searches =
        Vec::from_iter(queries.iter().map(|it| time(&format!("/sessions?{}", encoded(it)))));
    report("page, search, median", median(searches.clone()));
    report("page, search, slowest query", searches.into_iter().max().unwrap());
    let at_match = format!("/sessions/{long_session}?{}&at=9000", encoded(&queries[1]));
    report("page, session of 10,000 messages", time(&at_match));
    report("page, journal of a day", time("/log?day=2026-06-02"));
    report("page, journal of a crowded day", time("/log"));
    report("page, cost", time("/cost"));
    report("page, cost by project, 30 days", time("/cost?by=project&since=30d"));
    server.kill().unwrap();
    server.wait().unwrap();
}
