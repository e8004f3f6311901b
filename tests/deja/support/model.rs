//! The real model for search by meaning.

use std::process::Command;
use std::sync::LazyLock;

use super::Home;

/// The folder that has it.
pub static MODEL: LazyLock<String> = LazyLock::new(|| {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/fetch-model");
    let fetched = Command::new(script).output().unwrap();
    assert!(fetched.status.success(), "{}", String::from_utf8_lossy(&fetched.stderr));
    String::from_utf8(fetched.stdout).unwrap().trim_end().to_owned()
});

impl Home {
    /// Turns search by meaning on, and returns the report.
    #[track_caller]
    pub fn embed(&self) -> serde_json::Value {
        self.json(&["embed", "--model", &MODEL])
    }
}
