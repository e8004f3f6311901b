//! Ordinary mistakes and damage, none of which may destroy history or let it out.

mod damage;
mod forgetting;
mod settings;

use std::fs;

use crate::support::{Claude, Home};

const ARCHIVE: &str = ".local/share/deja/archive.sqlite";
const SETTINGS: &str = ".config/deja/deja.toml";

/// Has deja read the sessions, and their agent delete them.
fn purge(home: &Home, sessions: &[Claude]) {
    home.ok(&["index"]);
    sessions.iter().for_each(|session| fs::remove_file(session.path()).unwrap());
    home.ok(&["index"]);
}
