//! Permission bits deny root nothing, so a test of them runs deja as somebody else.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use walkdir::WalkDir;

use super::install_program;

const NOBODY: u32 = 65534;

/// A user without privileges, and a deja that it can reach: the build folder may be closed to it.
pub struct Nobody {
    folder: TempDir,
}

impl Nobody {
    pub fn new(binary: &str) -> Self {
        let open = Permissions::from_mode(0o755);
        let nobody = Self { folder: tempfile::Builder::new().permissions(open).tempdir().unwrap() };
        lchown(&nobody.folder, Some(NOBODY), Some(NOBODY)).unwrap();
        if fs::hard_link(binary, nobody.binary()).is_err() {
            install_program(Path::new(binary), &nobody.binary());
        }
        nobody
    }

    pub fn binary(&self) -> PathBuf {
        self.folder.path().join("deja")
    }

    /// Gives this user the command, and what the test has written in the home.
    pub fn take_over(&self, command: &mut Command, home: &Path) {
        for entry in WalkDir::new(home) {
            let path = entry.unwrap().path().to_owned();
            if path.symlink_metadata().unwrap().uid() != NOBODY {
                lchown(path, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        command.uid(NOBODY).gid(NOBODY);
    }
}

/// Holds a path to a mode until it is dropped, so that the home can be removed afterwards.
#[must_use]
pub struct Restriction {
    path: PathBuf,
    original: Permissions,
}

impl Restriction {
    pub fn denied(path: PathBuf) -> Self {
        Self::new(path, 0o000)
    }

    pub fn read_only(path: PathBuf) -> Self {
        Self::new(path, 0o555)
    }

    fn new(path: PathBuf, mode: u32) -> Self {
        let original = path.metadata().unwrap().permissions();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        Self { path, original }
    }
}

impl Drop for Restriction {
    fn drop(&mut self) {
        fs::set_permissions(&self.path, self.original.clone()).unwrap();
    }
}
