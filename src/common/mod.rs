//! Small tools that know nothing of sessions, for any module to use.

pub mod advice;
pub mod crash;
pub mod files;
pub mod git;
pub mod logging;
pub mod paths;
pub mod script;
pub mod shell;
pub mod wording;

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::Xxh3;

/// A hash that is the same in every run, and so can be stored.
pub fn fingerprint(value: &impl Hash) -> u64 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.finish()
}
