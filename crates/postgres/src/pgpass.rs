//! `.pgpass`: lines of `host:port:database:user:password`, where `*` matches anything.

use std::fs;
use std::path::Path;

use deja_platform::permissions::is_private;

/// As in `psql`, a file that others can read is not used.
pub(super) fn password(file: &Path, wanted: [&str; 4]) -> Option<String> {
    fs::metadata(file).ok().filter(|file| file.is_file() && is_private(file))?;
    let text = fs::read_to_string(file).ok()?;
    let mut entries = text
        .trim_start_matches('\u{feff}')
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(fields);
    let fits = |entry: &Vec<String>| {
        entry.len() > 4
            && entry.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted)
    };
    entries.find(fits).map(|mut entry| entry.swap_remove(4))
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut letters) = (Vec::new(), String::new(), line.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(letters.next()),
            _ => field.push(letter),
        }
    }
    fields.push(field);
    fields
}
