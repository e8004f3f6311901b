//! Edits as diff bodies: lines that start with `+`, `-` or a space, without file headers.

use std::time::Duration;

use similar::TextDiff;

use crate::Message;

/// After this long, the diff algorithm returns a correct diff that may not be the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// The diff that creates a file with this content.
pub(crate) fn created(content: &str) -> String {
    body(content.lines().map(|line| format!("+{line}")))
}

/// The diff from one text to another, with every unchanged line as context.
pub(crate) fn replaced(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new);
    body(diff.iter_all_changes().map(|change| format!("{}{}", change.tag(), change.value())))
}

/// The diff that adds this text at a place that it does not tell. Without the header, it would be taken
/// for the whole file.
pub(crate) fn inserted(text: &str) -> String {
    format!("@@ part of the file\n{}", created(text))
}

/// The edit that writes a whole file. The content goes with it if its diff loses the line endings.
pub(crate) fn written(path: &str, content: &str) -> Message {
    let mut edit = Message::edit(path, created(content));
    let is_lossy = content.contains('\r') || !content.ends_with('\n');
    edit.outcome.files.after = is_lossy.then(|| content.to_owned());
    edit
}

/// One edit for each file that a `*** Begin Patch` text names. A move edits both of its paths.
pub(crate) fn patch_edits(patch: &str) -> Vec<Message> {
    let mut files: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in patch.lines() {
        let Some(directive) = line.strip_prefix("***") else {
            if let Some((_, lines)) = files.last_mut() {
                lines.push(line);
            }
            continue;
        };
        let (verb, operand) = directive.split_once(':').unwrap_or((directive, ""));
        match verb.trim() {
            "Add File" | "Update File" | "Delete File" | "Move to" => {
                files.push((operand, Vec::new()));
            }
            "Move File" => files.extend(operand.split(" -> ").map(|path| (path, Vec::new()))),
            "End Patch" => break,
            _ => {}
        }
    }
    files.into_iter().map(|(path, lines)| Message::edit(path.trim(), lines.join("\n"))).collect()
}

/// One edit for each file that a unified diff has headers for.
pub(crate) fn unified_edits(diff: &str) -> Vec<Message> {
    let mut files: Vec<(&str, Vec<&str>)> = Vec::new();
    let mut lines = diff.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(old) = line.strip_prefix("--- ")
            && let Some(new) = lines.next_if(|next| next.starts_with("+++ "))
        {
            let (path, side) = match &new["+++ ".len()..] {
                deleted if deleted.starts_with("/dev/null") => (old, "a/"),
                new => (new, "b/"),
            };
            let path = path.split_once('\t').map_or(path, |(path, _time)| path);
            files.push((path.strip_prefix(side).unwrap_or(path), Vec::new()));
        } else if let Some((_, hunks)) = files.last_mut()
            && line.starts_with(['+', '-', ' ', '@'])
        {
            hunks.push(line);
        }
    }
    files.into_iter().map(|(path, hunks)| Message::edit(path, hunks.join("\n"))).collect()
}

/// The diff for a text that consists of blocks from `<<<<<<< SEARCH` to `>>>>>>> REPLACE`, or gptme's
/// from `ORIGINAL` to `UPDATED`.
pub(crate) fn search_replace_blocks(text: &str) -> Option<String> {
    let opening = text.lines().find(|line| !line.is_empty() && !line.starts_with("```"))?;
    let opening = ["<<<<<<< SEARCH", "<<<<<<< ORIGINAL"].into_iter().find(|&it| it == opening)?;
    let block = |rest: &str| search_replace_block(rest.rsplit_once("\n>>>>>>>")?.0);
    text.split(opening).filter_map(block).reduce(|all, next| all + "\n@@\n" + &next)
}

/// The diff for one search-and-replace block. `block` starts within the opening marker's line and
/// ends before the closing marker's.
pub(crate) fn search_replace_block(block: &str) -> Option<String> {
    let (old, new) = block.split_once("\n=======")?;
    let [old, new] = [old, new].map(|side| side.split_once('\n').map_or("", |(_, lines)| lines));
    Some(replaced(old, new))
}

fn body(lines: impl Iterator<Item = String>) -> String {
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_file_is_all_additions() {
        assert_eq!(created("one\n\ntwo\n"), "+one\n+\n+two");
    }

    #[test]
    fn a_missing_final_newline_is_not_a_change() {
        assert_eq!(replaced("one\ntwo", "one\ntwo\nthree"), " one\n two\n+three");
    }

    #[test]
    fn a_patch_is_split_by_file() {
        let patch = "*** Begin Patch\n*** Update File: a.rs\n@@\n-old\n+new\n*** End of File\n\
                     *** Delete File: b.rs\n*** Move File: c.rs -> d.rs\n*** End Patch\nEOF";
        let edits = [("a.rs", "@@\n-old\n+new"), ("b.rs", ""), ("c.rs", ""), ("d.rs", "")];
        assert_eq!(patch_edits(patch), edits.map(|(path, diff)| Message::edit(path, diff)));
    }
}
