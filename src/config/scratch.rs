//! The private folder for scratch files: where it is, and clearing what killed runs left in it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use deja_adapters::{DATABASE_COPY_PREFIX, Environment};
use deja_platform::fs::folder_lock;
use deja_platform::permissions::{is_controlled_by_user, is_writable, user_id};

use super::Settings;

const VARIABLES: [&str; 4] = ["DEJA_TEMP_DIR", "TMPDIR", "TMP", "TEMP"];
const LEFTOVER_AGE: Duration = Duration::from_hours(72);

/// The first place that can be used. The cache comes before `/tmp`, which is often a small RAM disk.
pub(super) fn choose(
    settings: &Settings,
    environment: &Environment,
    cache_folder: &Path,
) -> PathBuf {
    let ours_within = |shared: PathBuf| shared.join(format!("deja-{}", user_id()));
    let setting = settings.temp_dir.as_deref().map(|folder| environment.resolve(folder));
    let named = setting
        .into_iter()
        .chain(VARIABLES.iter().filter_map(|name| environment.path_variable(name)));
    let mut places =
        named.map(ours_within).chain([cache_folder.join("tmp"), ours_within("/tmp".into())]);
    places
        .find(|folder| is_ours(folder) || can_be_made(folder))
        .unwrap_or_else(|| cache_folder.join("tmp"))
}

/// In a shared folder, another user may have put a folder or a link under our name.
fn is_ours(folder: &Path) -> bool {
    let is_private = |it: fs::Metadata| it.is_dir() && is_controlled_by_user(folder);
    folder.symlink_metadata().is_ok_and(is_private) && is_writable(folder)
}

fn can_be_made(folder: &Path) -> bool {
    let nearest = folder.ancestors().find(|path| path.symlink_metadata().is_ok());
    nearest.is_some_and(|it| it != folder && it.is_dir() && is_writable(it))
}

/// Removes abandoned copies of agents' databases at once, since they are not redacted. Anything else
/// goes after 72 hours, together with the files that share its name, such as a database's log.
pub fn sweep(folder: &Path) {
    if !is_ours(folder) {
        return;
    }
    let Ok(entries) = fs::read_dir(folder) else { return };
    let mut groups = HashMap::<OsString, Vec<PathBuf>>::new();
    for path in entries.flatten().map(|entry| entry.path()) {
        let name = path.file_prefix().unwrap_or_default().to_owned();
        if !name.as_encoded_bytes().starts_with(DATABASE_COPY_PREFIX.as_bytes()) {
            groups.entry(name).or_default().push(path);
        } else if path.is_dir() && folder_lock(&path).is_ok_and(|lock| lock.try_lock().is_ok()) {
            remove(&path);
        }
    }
    for group in groups.values().filter(|group| group.iter().all(|path| is_old(path))) {
        group.iter().for_each(|path| remove(path));
    }
}

fn is_old(path: &Path) -> bool {
    let Ok(metadata) = path.symlink_metadata() else { return false };
    let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
    let all_within_are_old =
        || fs::read_dir(path).into_iter().flatten().flatten().all(|entry| is_old(&entry.path()));
    age.is_some_and(|age| age > LEFTOVER_AGE) && (!metadata.is_dir() || all_within_are_old())
}

/// What cannot be removed now is tried again by the next run.
fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}
