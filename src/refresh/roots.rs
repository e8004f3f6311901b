//! Finds out which of several hundred stores exist, with few system calls and without hanging.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use deja_adapters::{Environment, Medium, Store};
use foldhash::{HashMap, HashSet};

use super::deadline;
use crate::common::files::is_absence;

/// A folder with more entries takes longer to list than its stores take to look up.
const MOST_ENTRIES: usize = 500;

pub(super) enum Root {
    Present,
    Missing,
    /// `path` is the root, or a folder above it.
    Unknown {
        path: PathBuf,
        cause: io::Error,
    },
}

/// The state of each store's root, in order.
pub(super) fn look_up<'a>(
    stores: impl Iterator<Item = &'a Store>,
    environment: &Environment,
) -> Vec<Root> {
    let listings = Listing::of_base_folders(environment);
    let projects = HashSet::from_iter(environment.projects.iter().map(|it| it.as_os_str()));
    let mut answers = Vec::new();
    // The roots in one project are asked for together, since they hang together.
    let mut groups = HashMap::<&OsStr, Vec<(usize, &Path)>>::default();
    for (index, Store { root, medium, .. }) in stores.enumerate() {
        answers.push(if *medium == Medium::Server { Root::Present } else { Root::Missing });
        if *medium == Medium::Disk && !listings.iter().any(|listing| listing.rules_out(root)) {
            let is_project =
                |it: &&Path| projects.contains(it.as_os_str()) && *it != environment.home;
            let folder = root.ancestors().skip(1).take(2).find(is_project).unwrap_or(root);
            groups.entry(folder.as_os_str()).or_default().push((index, root));
        }
    }
    let groups = Vec::from_iter(groups);
    let questions = groups.iter().map(|(folder, roots)| {
        (folder.into(), Vec::from_iter(roots.iter().map(|(_, root)| root.to_path_buf())))
    });
    let found = deadline::look_into(
        questions.collect(),
        deadline::patience(environment),
        |folder, roots| look_up_in(folder, roots),
    );
    for ((folder, roots), found) in groups.into_iter().zip(found) {
        let timed_out = |_| Root::Unknown {
            path: folder.into(),
            cause: io::Error::new(ErrorKind::TimedOut, "it does not answer"),
        };
        let found = found.unwrap_or_else(|| roots.iter().map(timed_out).collect());
        roots.iter().zip(found).for_each(|(&(index, _), root)| answers[index] = root);
    }
    answers
}

/// Listing a project would cost more than these few look-ups.
fn look_up_in(folder: &Path, roots: &[PathBuf]) -> Vec<Root> {
    // Many projects are gone, or were on another machine.
    let is_gone = roots.len() > 2 && folder.symlink_metadata().is_err_and(|it| is_absence(&it));
    roots.iter().map(|root| if is_gone { Root::Missing } else { look_up_one(root) }).collect()
}

fn look_up_one(root: &Path) -> Root {
    let unknown = |cause| Root::Unknown { path: root.to_owned(), cause };
    match root.symlink_metadata() {
        // A link to nothing stands for a disk that is not mounted.
        Ok(link) if link.is_symlink() && !root.exists() => unknown(ErrorKind::NotFound.into()),
        Ok(_) => Root::Present,
        Err(cause) if is_absence(&cause) => Root::Missing,
        Err(cause) => unknown(cause),
    }
}

/// The entries of a folder in which many agents have their usual place.
struct Listing {
    folder: PathBuf,
    /// In lower case, since the file system may ignore case.
    names: HashSet<String>,
}

impl Listing {
    /// Those that can be listed whole. In the others, each store is looked up.
    fn of_base_folders(environment: &Environment) -> Vec<Self> {
        let mut folders = ["~", "<config>", "<xdg-config>", "<xdg-data>"]
            .map(|base| environment.folders(base))
            .concat();
        folders.dedup();
        folders.into_iter().filter_map(Self::new).collect()
    }

    fn new(folder: PathBuf) -> Option<Self> {
        let mut names = HashSet::default();
        match folder.read_dir() {
            Ok(entries) => {
                for (count, entry) in entries.enumerate() {
                    let name = entry.ok().filter(|_| count < MOST_ENTRIES)?.file_name();
                    names.insert(name.to_string_lossy().to_lowercase());
                }
            }
            Err(cause) if is_absence(&cause) => {}
            Err(_) => return None,
        }
        Some(Self { folder, names })
    }

    /// Whether the path leads through an entry that the folder certainly lacks.
    fn rules_out(&self, path: &Path) -> bool {
        let entry = || {
            let below = path.to_str()?.strip_prefix(self.folder.to_str()?)?;
            below.strip_prefix(std::path::is_separator)?.split(std::path::is_separator).next()
        };
        // Outside ASCII, a file system may take several spellings for one name.
        entry().is_some_and(|name| {
            name.is_ascii()
                && !matches!(name, "" | "." | "..")
                && !self.names.contains(&name.to_ascii_lowercase())
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_listing_rules_out_only_what_no_file_system_would_find() {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join(".Claude")).unwrap();
        let listing = Listing::new(home.path().to_owned()).unwrap();
        assert!(listing.rules_out(&home.path().join(".codex/sessions")));
        for path in [".claude/projects", ".CLAUDE", "../other", "caf\u{e9}", "", "/elsewhere"] {
            assert!(!listing.rules_out(&home.path().join(path)), "{path}");
        }
        assert!(!listing.rules_out(&home.path().with_added_extension("old").join(".codex")));
    }
}
