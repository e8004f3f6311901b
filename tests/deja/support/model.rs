//! The real model for search by meaning.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use super::Home;

/// The folder that has it.
pub static MODEL: LazyLock<String> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = root.join("target").join("model");
    // The script fetches this file last. On Windows, `sh` comes with git.
    if !folder.join("onnx/model_quantized.onnx").exists() {
        let script = Command::new("sh").arg("scripts/fetch-model").current_dir(root).output();
        let fetched = script.expect("`sh` is on PATH");
        assert!(fetched.status.success(), "{}", String::from_utf8_lossy(&fetched.stderr));
    }
    std::path::absolute(folder).unwrap().into_os_string().into_string().unwrap()
});

impl Home {
    /// Turns search by meaning on, and returns the report.
    #[track_caller]
    pub fn embed(&self) -> serde_json::Value {
        self.json(&["embed", "--model", &MODEL])
    }
}
