//! The path under which other programs are told to start deja.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use deja_platform::fs::canonicalize;

use crate::common::advice::Advice;
use crate::config::Config;

/// Each runner that keeps a program only for a while, with a part of the path to its cache.
const CACHES: [(&str, &str); 5] = [
    ("npx", "/_npx/"),
    ("uvx", "/archive-v0/"),
    ("pipx run", "/.cache/pipx/"),
    ("pipx run", "/pipx/.cache/"),
    ("pipx run", "/Caches/pipx/"),
];

pub fn own_program(config: &Config) -> Result<String> {
    let binary = binary()?;
    // A package manager's link outlasts the version that it points to.
    let is_ours =
        |path: &PathBuf| path.is_absolute() && canonicalize(path).is_ok_and(|it| it == binary);
    let binary = config.find_program("deja").find(is_ours).unwrap_or_else(|| binary.clone());
    Ok(binary.to_str().context("the path of deja's program is not UTF-8")?.to_owned())
}

/// Before that path is saved. A watcher that silently stopped starting would let sessions be lost.
pub fn require_installed() -> Result<()> {
    let binary = binary()?.to_string_lossy().replace('\\', "/");
    if let Some((runner, _)) = CACHES.iter().find(|(_, cache)| binary.contains(cache)) {
        bail!(
            Advice::new(format!(
                "this deja is in the cache of `{runner}`, which is cleared at times"
            ))
            .hint(
                "install it first, as with `uv tool install deja-history` or `npm install -g \
                 deja-history`"
            )
        );
    }
    Ok(())
}

fn binary() -> Result<PathBuf> {
    canonicalize(&std::env::current_exe()?).context("cannot find deja's own program")
}
