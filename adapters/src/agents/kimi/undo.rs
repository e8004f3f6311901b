//! Finds the lines of Kimi Code's log that `/undo` or `/clear` took back.

use std::path::Path;

use super::record::Record;
use crate::formats::branches::{Inactive, Tree};
use crate::formats::jsonl;
use crate::{Environment, ReadError};

/// Lines have no ids, so each stands for itself.
pub(super) fn inactive_lines(
    source: &Path,
    environment: &Environment,
) -> Result<Inactive, ReadError> {
    let (mut tree, mut previous) = (Tree::default(), String::new());
    // The line before each prompt that can still be undone.
    let mut before_prompts = Vec::new();
    jsonl::preview(source, environment, |json| {
        let is_relevant = ["append_message", "undo", "clear"].iter().any(|it| json.contains(it));
        let record = is_relevant.then(|| serde_json::from_str::<Record>(json).ok()).flatten();
        let record = record.unwrap_or_default();
        match &*record.r#type {
            "context.undo" => {
                let kept = before_prompts.len().saturating_sub(record.count.get().unwrap_or(0));
                if let Some(line) = before_prompts.drain(kept..).next() {
                    previous = line;
                }
            }
            "context.append_message" if record.message.objects().any(|it| it.starts_turn()) => {
                before_prompts.push(previous.clone());
            }
            _ => {}
        }
        let is_root = &*record.r#type == "context.clear" || previous.is_empty();
        tree.add(json, (!is_root).then_some(&previous));
        json.clone_into(&mut previous);
    })?;
    Ok(tree.inactive())
}
