//! File events, where the system can promise them.
//!
//! Linux queues an event before the call that caused it returns, so an empty queue proves that nothing
//! has changed. macOS delivers events late, and none for a file that its writer keeps open, such as a
//! SQLite log. Windows reports such a write only once it has reached the disk. On both,
//! [`Notifier::new`] fails, and the caller has to poll.

use std::ffi::OsStr;

#[cfg_attr(target_os = "linux", path = "inotify.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod system;

pub use system::{Notifier, mounts, reports_changes};

/// One for each watched file or folder, however many paths lead to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct WatchId(i32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope {
    /// Entries of a folder that appear, go or get other attributes.
    Entries,
    /// Those, and every write.
    Contents,
}

pub enum Event<'a> {
    /// An entry appeared, went or got other attributes.
    Entry { folder: WatchId, name: &'a OsStr, is_folder: bool },
    /// A file was written: the watched one, or the one of this name in the watched folder.
    Write { watch: WatchId, name: Option<&'a OsStr> },
    /// The watched file or folder itself was moved or removed, or got other attributes.
    Itself(WatchId),
    /// Some events were lost.
    Overflow,
}
