//! Picks the file contents that must be stored with an edit, so that the file can be restored later.
//!
//! Some agents record the whole file with every edit. Most of those contents follow from the edits
//! before them, and storing or even redacting them all would cost more than the rest of the transcript.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::recent::Recent;
use super::replay::replay;
use crate::FileStates;

/// For the files that were edited last, a hash of the path and of what the edit left there.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct KnownFiles(Recent<(u64, u64), 64>);

impl KnownFiles {
    /// Takes what the file held before and after a successful edit, as far as the transcript says.
    /// Returns those of the two that [`replay`] cannot work out. A new file held `""` before.
    pub(crate) fn edit(
        &mut self,
        path: &str,
        diff: &str,
        before: Option<&str>,
        after: Option<&str>,
    ) -> FileStates {
        let path = xxh3_64(path.as_bytes());
        let known = self.0.take(|&(known, _)| known == path).map(|(_, content)| content);
        let replayed = before.and_then(|before| Some(replay(before, diff)?.text));
        if let Some(after) = after.or(replayed.as_deref()) {
            self.0.add((path, xxh3_64(after.as_bytes())));
        }
        FileStates {
            before: before.filter(|it| known != Some(xxh3_64(it.as_bytes()))).map(str::to_owned),
            after: after.filter(|it| replayed.as_deref() != Some(it)).map(str::to_owned),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::diff;

    fn states(before: Option<&str>, after: Option<&str>) -> FileStates {
        FileStates { before: before.map(str::to_owned), after: after.map(str::to_owned) }
    }

    #[test]
    fn only_what_cannot_be_replayed_is_kept() {
        let mut files = KnownFiles::default();
        let mut edit = |old, new, before, after| {
            files.edit("a.rs", &diff::replaced(old, new), Some(before), Some(after))
        };
        assert_eq!(edit("a", "b", "a a\n", "b a\n"), states(Some("a a\n"), None));
        assert_eq!(edit("b", "a", "b a\n", "a a\n"), states(None, None));
        // Every occurrence was replaced, which the diff does not say.
        assert_eq!(edit("a", "c", "a a\n", "c c\n"), states(None, Some("c c\n")));
        // Someone else has changed the file meanwhile.
        assert_eq!(edit("c", "d", "c!\n", "d!\n"), states(Some("c!\n"), None));
    }
}
