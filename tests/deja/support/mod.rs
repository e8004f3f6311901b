//! A scratch home to run deja in, and writers of each agent's history to fill it.

mod background;
#[cfg(unix)]
mod browser;
mod claude;
mod clock;
mod codex;
mod hermes;
mod home;
#[cfg(unix)]
mod https;
mod json_lines;
mod model;
#[cfg(unix)]
mod permissions;
#[cfg(unix)]
mod port;
#[cfg(unix)]
mod postgres;
mod remains;
mod scripts;
mod site;
#[cfg(unix)]
mod sshd;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod webdriver;

pub use background::{Background, eventually, rounds, seeds, unlock};
#[cfg(unix)]
pub use browser::{Browser, Key};
pub use claude::Claude;
pub use codex::Codex;
pub use hermes::Hermes;
pub use home::{Home, Run, overwrite, sorted};
#[cfg(unix)]
pub use https::Https;
pub use model::MODEL;
#[cfg(unix)]
pub use permissions::Restriction;
pub use remains::{Form, Remains, own_files};
#[cfg(unix)]
pub use scripts::install_program;
pub use scripts::sh_or_cmd;
pub use site::{Reply, Site};
#[cfg(unix)]
pub use sshd::Sshd;
#[cfg(unix)]
pub use terminal::Terminal;

#[cfg(unix)]
pub use self::postgres::Postgres;

pub const NOTHING: [&str; 0] = [];

/// Where a session ran, unless a test says otherwise.
const DEFAULT_CWD: &str = "/work/shop";
