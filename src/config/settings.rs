//! `deja.toml`.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Regular expressions for secrets that the built-in rules do not know.
    pub redact_patterns: Vec<String>,
    /// How many bytes of one tool's output are kept.
    pub tool_output_limit: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { redact_patterns: Vec::new(), tool_output_limit: 64 << 10 }
    }
}

impl Settings {
    pub fn load(file: &Path) -> Result<Self> {
        let text = match fs::read_to_string(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            read => read.with_context(|| format!("cannot read {}", file.display()))?,
        };
        // The parser's own message quotes the line, which may hold a password.
        toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            anyhow::anyhow!("{}, line {line}: {}", file.display(), error.message())
        })
    }
}
