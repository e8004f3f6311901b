//! Works out what a file held before and after an edit, from the edit's result.

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::tool_result::ResultDetails;
use crate::FileStates;
use crate::formats::diff;
use crate::formats::file_states::KnownFiles;
use crate::formats::json::{Field, Flag, Text};

/// One step of a `MultiEdit`.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Replacement<'a> {
    old_string: Text<'a>,
    new_string: Text<'a>,
    replace_all: Flag,
}

pub(super) fn joined_diff(steps: &Field<Replacement>) -> String {
    let diffs = steps.objects().map(|step| diff::replaced(&step.old_string, &step.new_string));
    diffs.collect::<Vec<_>>().join("\n@@\n")
}

pub(super) fn hash(diff: &str) -> u64 {
    xxh3_64(diff.as_bytes())
}

/// `call_diff` is the hash of the diff that was stored with the call, perhaps by an earlier reading.
pub(super) fn file_states(
    result: &ResultDetails,
    call_diff: u64,
    known: &mut KnownFiles,
) -> FileStates {
    let Some(path) = result.file_path.given() else { return FileStates::default() };
    // It is null for a new file, and for one that was too large to record.
    let before = (result.original_file.text().or(result.original_file_contents.text()))
        .or((&*result.r#type == "create").then_some(""));
    let (diff, after) = if let Some(content) = result.written_content() {
        (diff::created(&content), Some(content))
    } else if let Some(old) = result.old_string.text() {
        let new = &*result.new_string;
        let after = before.and_then(|file| replace(file, old, new, result.replace_all.0));
        (diff::replaced(old, new), after)
    } else {
        let apply = |file: String, step: &Replacement| {
            replace(&file, &step.old_string, &step.new_string, step.replace_all.0)
        };
        let after = (before.filter(|_| result.edits.is_set()))
            .and_then(|file| result.edits.objects().try_fold(file.to_owned(), apply));
        (joined_diff(&result.edits), after)
    };
    let states = known.edit(path, &diff, before, after.as_deref());
    // If the user or the tool changed the edit, the stored diff does not lead to what was written.
    if hash(&diff) == call_diff { states } else { FileStates { after, ..states } }
}

/// Replaces text as the `Edit` tool does.
fn replace(file: &str, old: &str, new: &str, all: bool) -> Option<String> {
    if old.is_empty() {
        return Some(new.to_owned());
    }
    // Text that is deleted takes the line break after it along.
    let line = (new.is_empty() && !old.ends_with('\n')).then(|| format!("{old}\n"));
    let old = line.as_deref().filter(|line| file.contains(line)).unwrap_or(old);
    file.contains(old).then(|| file.replacen(old, new, if all { usize::MAX } else { 1 }))
}
