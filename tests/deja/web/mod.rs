//! `deja serve`.

mod access;
#[cfg(unix)]
mod browser;
mod changes;
mod finding;
mod live;
mod pages;
mod reports;
mod session;
#[cfg(unix)]
mod text;

#[cfg(unix)]
use crate::support::Browser;
use crate::support::{Claude, Hermes, Home, Site};

const TITLES: &str = ".rows strong";

/// A server for the home, and a browser that has signed in and shows this path.
#[cfg(unix)]
fn open(home: &Home, path: &str) -> (Site, Browser) {
    let (site, browser) = (Site::start(home), Browser::start());
    browser.open(&site.address);
    browser.open(&format!("{}{path}", site.origin));
    (site, browser)
}

/// Two chats of Claude Code, one with a subagent; and of Hermes a chat, a scheduled job and a chat
/// that it has deleted.
fn history() -> Home {
    let home = Home::new();
    let pool = Claude::new(&home, "pool");
    pool.title("Pool exhaustion")
        .user("Checkout fails at night")
        .command("pytest -q", "1 failed\nTimeoutError: the connection pool is exhausted", 1)
        .edit("pool.py", "SIZE = 20")
        .assistant("The export **leaked** a connection.");
    pool.subagent("audit").user("Audit every query");
    Claude::new(&home, "invoice")
        .cwd("/work/billing")
        .at("2026-04-01T09:00:00Z")
        .user("Round invoices");

    let hermes = Hermes::new(&home);
    hermes.at("2026-03-10T09:00:00Z").session("train").say("train", "user", "Roll back the deploy");
    hermes.session("job").say("job", "user", "Check the certificates");
    hermes.session("gone").say("gone", "user", "Plan the offsite");
    hermes.execute(
        "UPDATE sessions SET source = 'telegram' WHERE id = 'train';
         UPDATE sessions SET source = 'cron' WHERE id = 'job'",
    );
    home.ok(&["index"]);
    hermes.delete("gone");
    home
}
