use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use serde_json::Value;

pub fn append(path: &Path, record: &Value) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    file.write_all(format!("{record}\n").as_bytes()).unwrap();
}

/// A file that does not exist has no records.
pub fn count(path: &Path) -> usize {
    fs::read(path).map_or(0, |bytes| memchr::memchr_iter(b'\n', &bytes).count())
}
