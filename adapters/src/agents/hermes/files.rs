//! What files held around edits. Hermes records no file with an edit, but the model has often just
//! read it, and the diff of a deletion holds all of it.

use std::collections::HashMap;

use serde_json::Value;

use super::tools::Call;
use crate::formats::diff;
use crate::formats::file_states::KnownFiles;
use crate::formats::replay::replay;
use crate::{FileStates, Message};

/// Tools that change no file.
const READ_ONLY_TOOLS: [&str; 6] =
    ["search_files", "session_search", "skill_view", "todo", "web_extract", "web_search"];

/// Starts afresh at each prompt, since the user may have changed any file meanwhile.
#[derive(Default)]
pub(super) struct Files {
    /// The files that were read whole, and that nothing can have changed since.
    content_by_path: HashMap<String, String>,
    known: KnownFiles,
}

impl Files {
    /// Takes note of a call that is not a successful edit.
    pub fn note(&mut self, call: &Call, result: &Value) {
        if call.name == "read_file" {
            let path = call.arguments["path"].as_str().map(str::to_owned);
            self.content_by_path.extend(path.zip(whole_file(result)));
        } else if !READ_ONLY_TOOLS.contains(&call.name.as_str()) {
            self.content_by_path.clear();
        }
    }

    /// The states to store with a successful edit.
    pub fn edit(&mut self, edit: &Message, call: &Call, result: &Value) -> FileStates {
        let path = edit.path.as_deref().unwrap_or_default();
        let read = self.content_by_path.remove(path);
        // The same file may have been read under another spelling of its path.
        self.content_by_path.retain(|other, _| file_name(other) != file_name(path));
        let before = read.or_else(|| deleted_file(edit, result));
        let written = call.arguments["content"].as_str().filter(|_| call.name == "write_file");
        let mut states = self.known.edit(path, &edit.text, before.as_deref(), written);
        // The diff of a write gives the file, whatever it held before.
        states.after.take_if(|after| replay("", &edit.text).is_some_and(|it| it.text == *after));
        states
    }
}

fn file_name(path: &str) -> Option<&str> {
    path.rsplit(['/', '\\']).next()
}

/// The file in a `read_file` result, without its line numbers. Its size shows whether Hermes left out
/// lines, cut long ones or masked a secret.
fn whole_file(result: &Value) -> Option<String> {
    let numbered = result["content"].as_str()?.split('\n');
    let lines: Option<Vec<_>> = numbered.map(|line| Some(line.split_once('|')?.1)).collect();
    let content = lines?.join("\n");
    (result["file_size"] == content.len()).then_some(content)
}

fn deleted_file(edit: &Message, result: &Value) -> Option<String> {
    let diffs = diff::unified_edits(result["diff"].as_str().filter(|_| edit.text.is_empty())?);
    let (header, removed) = diffs.iter().find(|it| it.path == edit.path)?.text.split_once('\n')?;
    let lines = removed.split('\n').map(|line| Some(format!("{}\n", line.strip_prefix('-')?)));
    header.ends_with(" +0,0 @@").then(|| lines.collect())?
}
