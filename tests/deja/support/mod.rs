//! A scratch home to run deja in, and writers of each agent's history to fill it.

mod background;
mod browser;
mod claude;
mod clock;
mod codex;
mod hermes;
mod home;
mod https;
mod json_lines;
mod model;
mod permissions;
mod port;
mod postgres;
mod remains;
mod site;
mod sshd;
mod terminal;
mod webdriver;

pub use background::{Background, eventually, rounds, seeds};
pub use browser::{Browser, Key};
pub use claude::Claude;
pub use codex::Codex;
pub use hermes::Hermes;
pub use home::{Home, Run, sorted};
pub use https::Https;
pub use model::MODEL;
pub use permissions::Restriction;
pub use remains::{Form, Remains, own_files};
pub use site::{Reply, Site};
pub use sshd::Sshd;
pub use terminal::Terminal;

pub use self::postgres::Postgres;

pub const NOTHING: [&str; 0] = [];

/// Where a session ran, unless a test says otherwise.
const DEFAULT_CWD: &str = "/work/shop";
