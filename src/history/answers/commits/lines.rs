//! The lines that a commit changed, and those that an edit or a command wrote.

use std::cmp::Reverse;

use deja_adapters::Status;
use foldhash::HashSet;

use crate::common::files::file_name;
use crate::common::fingerprint;
use crate::common::script::invocations;
use crate::model::Message;

/// Shorter lines, such as `} else {`, are in every change.
const FEWEST_LETTERS: usize = 6;
const MOST_SAMPLES: usize = 24;
/// A longer line is data, and slow to look up.
const LONGEST_SAMPLE: usize = 160;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Line {
    is_added: bool,
    /// Of its text, without what a formatter changes.
    hash: u64,
}

#[derive(Default)]
pub(super) struct ChangedLines {
    pub lines: HashSet<Line>,
    /// Without their folders, which differ between checkouts.
    pub file_names: HashSet<String>,
    /// The longest added lines. They find an edit of a file that was renamed before the commit.
    pub samples: Vec<String>,
}

impl ChangedLines {
    /// A line that its file already had, or that only moved, does not count: an edit that has it may
    /// be of any age.
    pub fn of_patch(patch: &str) -> Self {
        let (mut changed, mut file_names) = (HashSet::default(), HashSet::default());
        for section in patch.split("\ndiff --git ") {
            let Some((header, hunks)) = section.split_once("\n@@") else { continue };
            let paths = header.lines().filter(|line| line.starts_with(['+', '-']));
            let names = paths.filter(|line| !line.ends_with(" /dev/null")).map(file_name);
            file_names.extend(names.map(|name| name.trim_end_matches(['\t', '"']).to_owned()));
            let kept = hunks.lines().filter_map(|line| hash(line.strip_prefix(' ')?));
            let kept = HashSet::from_iter(kept);
            changed.extend(changes(hunks).filter(|line| !kept.contains(&line.hash)));
        }
        let has_moved = |line: &Line| changed.contains(&Line { is_added: !line.is_added, ..*line });
        let lines = HashSet::from_iter(changed.iter().copied().filter(|line| !has_moved(line)));

        let added = patch.lines().filter(|it| it.starts_with('+') && it.len() <= LONGEST_SAMPLE);
        let mut samples =
            Vec::from_iter(added.filter(|it| changes(it).any(|it| lines.contains(&it))));
        samples.sort_by_key(|line| Reverse(line[1..].trim().len()));
        let samples = samples.into_iter().take(MOST_SAMPLES).map(str::to_owned).collect();
        Self { lines, file_names, samples }
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.file_names.contains(file_name(path))
    }

    /// The name of the file that a call wrote, and the lines that it changed there. A command counts
    /// if it has a here-document for one of the changed files: its text, or a script that names it.
    pub fn written_by(&self, call: &Message) -> Vec<(String, HashSet<Line>)> {
        if let Some(path) = &call.path {
            return vec![(file_name(path).to_owned(), changes(&call.text).collect())];
        } else if call.status == Some(Status::Refused) || !call.text.contains("<<") {
            return Vec::new();
        }
        let script = invocations(&call.text);
        let written = script.iter().filter(|it| !it.is_substituted).filter_map(|invocation| {
            let input = invocation.input.as_ref()?;
            let naming = match invocation.program() {
                "cat" | "tee" => &invocation.text,
                "git" | "gh" => return None,
                _ => input,
            };
            let mut words = naming.split(|it: char| it.is_whitespace() || "'\"()>,".contains(it));
            let path = words.find(|word| self.has_file(word))?;
            let lines = input.lines().filter_map(hash).map(|hash| Line { is_added: true, hash });
            Some((file_name(path).to_owned(), lines.collect()))
        });
        written.collect()
    }
}

/// The lines that a diff adds or removes.
fn changes(diff: &str) -> impl Iterator<Item = Line> {
    diff.lines().filter_map(|line| {
        Some(Line { is_added: line.starts_with('+'), hash: hash(line.strip_prefix(['+', '-'])?)? })
    })
}

fn hash(line: &str) -> Option<u64> {
    let is_layout = |letter: char| letter.is_whitespace() || "'\"`,;\u{feff}".contains(letter);
    let letters = line.chars().filter(|letter| letter.is_alphanumeric());
    (letters.take(FEWEST_LETTERS).count() == FEWEST_LETTERS)
        .then(|| fingerprint(&line.replace(is_layout, "")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_gives_the_telling_lines_of_each_file() {
        let lines = ChangedLines::of_patch(
            "diff --git a/db/my pool.sql b/db/my pool.sql\n--- a/db/my pool.sql\t\n+++ b/db/my pool.sql\t\n\
             @@ -1 +1,2 @@ context\n--- a comment\n+SET size = 'twenty';\r\n+END;\n COMMIT WORK;\n+COMMIT WORK;\n-  DROP pool\n+DROP pool\n\
             diff --git a/old.py b/old.py\n--- a/old.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-import pool\n\
             diff --git a/logo.png b/logo.png\nBinary files differ\n",
        );
        assert_eq!(lines.lines.len(), 3);
        assert!(lines.has_file(r"D:\shop\my pool.sql") && lines.has_file("old.py"));
        let has = |diff| changes(diff).all(|line| lines.lines.contains(&line));
        assert!(has("+  SET size=\"twenty\"\n--- a comment\n-import pool") && !has("+import pool"));
        assert_eq!(lines.samples, ["+SET size = 'twenty';"]);
    }
}
