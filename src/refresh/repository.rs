//! Finds the git repository that a folder belongs to, without running git.

use std::fs;
use std::path::{Path, PathBuf};

/// The main checkout of the repository around `folder`, also from one of its worktrees. The home
/// folder does not count: a repository of dotfiles would swallow every project.
pub fn repository_root(folder: &Path, home: &Path) -> Option<PathBuf> {
    let mut candidates = folder.ancestors().take_while(|&it| it != home && it.is_absolute());
    let checkout = candidates.find(|candidate| candidate.join(".git").exists())?;
    Some(main_checkout(checkout).unwrap_or_else(|| checkout.to_owned()))
}

/// A worktree's `.git` is a file that says `gitdir: MAIN/.git/worktrees/NAME`.
fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let file = Some(worktree.join(".git")).filter(|file| file.is_file())?;
    let pointer = fs::read_to_string(file).ok()?;
    let (main, _) = pointer.strip_prefix("gitdir:")?.trim().rsplit_once("/.git/worktrees/")?;
    match Path::new(main) {
        main if main.is_absolute() => Some(main.to_owned()),
        main => worktree.join(main).canonicalize().ok(),
    }
}
