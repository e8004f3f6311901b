use std::io;
use std::path::Path;

use super::{Event, Scope, WatchId};

/// It has no values.
pub enum Notifier {}

impl Notifier {
    pub fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn add(&self, _: &Path, _: Scope) -> io::Result<WatchId> {
        match *self {}
    }

    pub fn remove(&self, _: WatchId) {
        match *self {}
    }

    pub fn drain(&self, _: impl FnMut(Event)) {
        match *self {}
    }

    pub fn listen(&self, _: impl FnMut()) -> io::Result<()> {
        match *self {}
    }
}

pub fn reports_changes(_: &Path) -> bool {
    false
}

pub fn mounts() -> Vec<u8> {
    Vec::new()
}
