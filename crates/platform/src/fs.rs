//! File identity, change detection, paths as bytes, and files that several processes have open.

pub use crate::system::fs::{
    canonicalize, file_id, file_name, folder_lock, has_hard_links, let_open_databases_be_moved,
    name_file, path_from_bytes, path_to_bytes, read_exact_at, remove_file, remove_folder, rename,
    unnamed_file,
};

/// What the system records of a file that shows whether it has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileStatus {
    pub id: u64,
    pub size: u64,
    /// Seconds and nanoseconds since 1970.
    pub modified: [i64; 2],
    /// When its contents or attributes last changed. Unlike `modified`, programs do not set it back.
    pub changed: [i64; 2],
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::io::{Read, Write};
    use std::path::Path;
    use std::time::SystemTime;

    use super::*;

    fn status(path: &Path) -> FileStatus {
        FileStatus::from(&walkdir::metadata(path).unwrap())
    }

    #[test]
    fn the_status_follows_a_file_that_stays_open() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let mut log = File::create(&path).unwrap();
        let before = status(&path);
        log.write_all(b"more").unwrap();
        let after = status(&path);
        assert_eq!((before.size, after.size, after.id), (0, 4, before.id));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        assert!(now.abs_diff(after.modified[0] as u64) < 60);
    }

    #[test]
    fn a_replaced_file_has_another_id() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
        [&old, &new].iter().for_each(|path| fs::write(path, "same").unwrap());
        let id = |path| file_id(&File::open(path).unwrap()).unwrap();
        let before = id(&old);
        rename(&new, &old).unwrap();
        assert_ne!(id(&old), before);
        assert_eq!(id(&old), status(&old).id);
    }

    #[test]
    fn reading_at_an_offset_leaves_the_cursor() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("file"), "abcdef").unwrap();
        let (mut file, mut two) = (File::open(folder.path().join("file")).unwrap(), [0; 2]);
        read_exact_at(&file, &mut two, 3).unwrap();
        assert_eq!(&two, b"de");
        assert!(read_exact_at(&file, &mut two, 5).is_err());
        file.read_exact(&mut two).unwrap();
        assert_eq!(&two, b"ab");
    }

    #[test]
    fn an_open_file_can_be_removed_and_still_be_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("segment");
        fs::write(&path, "text").unwrap();
        let file = File::open(&path).unwrap();
        (0..2).for_each(|_| remove_file(&path).unwrap());
        remove_folder(folder.path()).unwrap();
        assert_eq!(std::io::read_to_string(file).unwrap(), "text");
        assert!(!path.exists());
    }

    #[test]
    fn a_folder_has_one_lock() {
        let folder = tempfile::tempdir().unwrap();
        let first = folder_lock(folder.path()).unwrap();
        first.lock().unwrap();
        assert!(folder_lock(folder.path()).unwrap().try_lock().is_err());
    }
}
