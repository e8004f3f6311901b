//! Names a session's project from its folder alone, which may be gone or on another system.

use crate::common::paths::with_slashes;

/// Where tools make worktrees within a repository.
const WITHIN_REPOSITORY: [&str; 5] =
    ["/.claude/worktrees/", "/.worktrees/", "/.worktree/", "/.trees/", "/.conductor/"];
/// What tools add to a repository's name for a folder of worktrees beside it.
const BESIDE_REPOSITORY: [&str; 3] = [".worktrees/", "__worktrees/", "-worktrees/"];
/// Folders that hold the worktrees of many repositories, and how far below them the name stands.
const SHARED_FOLDERS: [(&str, usize); 5] = [
    ("/.codex/worktrees/", 1),
    ("/.cursor/worktrees/", 0),
    ("/.windsurf/worktrees/", 0),
    ("/.claude-worktrees/", 0),
    ("/conductor/workspaces/", 0),
];

/// The main checkout, if the folder's path shows that it is in a worktree.
pub fn main_checkout(folder: &str) -> Option<&str> {
    let path = with_slashes(folder);
    if SHARED_FOLDERS.iter().any(|(shared, _)| path.contains(shared)) {
        return None;
    }
    let within = WITHIN_REPOSITORY.iter().filter_map(|marker| path.find(marker)).min();
    let end = within.or_else(|| BESIDE_REPOSITORY.iter().find_map(|marker| path.find(marker)))?;
    let is_home = matches!(
        Vec::from_iter(path[..end].split('/'))[..],
        ["", "root"] | [_, "home" | "Users", _]
    );
    Some(&folder[..end]).filter(|main| !is_home && !main.is_empty() && !main.ends_with(['/', '\\']))
}

pub fn project_name(folder: &str) -> Option<String> {
    let path = with_slashes(folder);
    let in_shared_folder = SHARED_FOLDERS
        .iter()
        .find_map(|(shared, depth)| path.split_once(shared)?.1.split('/').nth(*depth));
    let names = || path.rsplit('/').filter(|name| !name.is_empty());
    // A folder called `2` is one of several checkouts of the project above it.
    let last =
        || names().find(|name| !name.bytes().all(|byte| byte.is_ascii_digit())).or(names().next());
    in_shared_folder.filter(|name| !name.is_empty()).or_else(last).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn worktrees_and_windows_paths_are_named_for_their_project() {
        for folder in [
            "/work/shop/",
            "/work/shop/2",
            "/work/shop/.worktrees/dana/fix",
            "/work/shop.worktrees/fix",
            "/Users/dana/.codex/worktrees/4b78/shop/web",
            "/Users/dana/conductor/workspaces/shop/lisbon",
            r"D:\shop",
            r"D:\shop\.claude\worktrees\brave-curie",
            r"\\wsl$\Ubuntu\home\dana\shop",
        ] {
            assert_eq!(
                project_name(main_checkout(folder).unwrap_or(folder)).unwrap(),
                "shop",
                "{folder}"
            );
        }
    }

    #[test]
    fn a_home_folder_is_no_repository() {
        assert_eq!(main_checkout("/home/dana/.worktrees/fix"), None);
        assert_eq!(project_name(r"/work/a\b").unwrap(), r"a\b");
    }
}
