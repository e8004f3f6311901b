//! Finds the git repository that a folder belongs to, and its origin, without running git.

use std::fs;
use std::path::{Path, PathBuf};

use super::paths;

/// Where Claude Code and Hermes make worktrees within a repository.
pub const WORKTREE_FOLDERS: [&str; 2] = [".claude/worktrees", ".worktrees"];

/// The main checkout of the repository around `folder`, also from one of its worktrees. The home
/// folder does not count: a repository of dotfiles would swallow every project.
pub fn root(folder: &Path, home: &Path) -> Option<PathBuf> {
    let mut candidates =
        folder.ancestors().take_while(|it| !paths::is_same(it, home) && it.is_absolute());
    let checkout = candidates.find(|candidate| candidate.join(".git").exists())?;
    Some(main_checkout(checkout).unwrap_or_else(|| checkout.to_owned()))
}

/// The repository's origin as `host/path`, which is the same in every clone however it was made.
pub fn remote(root: &Path) -> Option<String> {
    let file = Some(root.join(".git/config")).filter(|file| file.is_file())?;
    let config = fs::read_to_string(file).ok()?;
    let section =
        config.lines().map(str::trim).skip_while(|line| *line != "[remote \"origin\"]").skip(1);
    let mut pairs =
        section.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    pairs.find(|(key, _)| key.trim() == "url").and_then(|(_, url)| host_and_path(url.trim()))
}

pub fn host_and_path(url: &str) -> Option<String> {
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.rsplit('@').next()?.split_once('/')?,
        None => url.rsplit('@').next()?.split_once(':')?,
    };
    let host = authority.split(':').next().filter(|host| !host.is_empty())?;
    Some(format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase())
}

/// A worktree's `.git` is a file that says `gitdir: MAIN/.git/worktrees/NAME`.
fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let file = Some(worktree.join(".git")).filter(|file| file.is_file())?;
    let pointer = fs::read_to_string(file).ok()?.replace(std::path::MAIN_SEPARATOR, "/");
    let (main, _) = pointer.strip_prefix("gitdir:")?.trim().rsplit_once("/.git/worktrees/")?;
    match Path::new(main) {
        // git writes slashes on Windows too.
        main if main.is_absolute() => Some(main.components().collect()),
        main => deja_platform::fs::canonicalize(&worktree.join(main)).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_is_the_same() {
        let with_login = format!("https://{}:{}@example.com/acme/shop/", "ci", "a/b");
        for url in
            ["git@example.com:acme/shop.git", "ssh://git@example.com:22/Acme/shop", &with_login]
        {
            assert_eq!(host_and_path(url).as_deref(), Some("example.com/acme/shop"), "{url}");
        }
        assert_eq!(host_and_path("file:///srv/shop"), None);
    }
}
