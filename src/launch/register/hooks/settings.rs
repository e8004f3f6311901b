//! Puts deja's hooks into the settings of Claude Code or Codex, and takes them out again.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::COMMAND;
use super::agents::SETTINGS_EVENTS;
use super::json_text::Container;

const HOOKS: &str = "hooks";
const NEW_FILE: &str = "{}\n";

/// What the edited text no longer shows, and an exact undo needs. It holds only brackets and spaces.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Receipt {
    /// The containers that were empty, as they were written, and those that were missing. The key is
    /// a path such as `hooks/Stop`.
    containers: BTreeMap<String, Option<String>>,
    /// What the file held, if that was only spaces.
    blank_file: Option<String>,
    is_new_file: bool,
}

/// The settings with `entry` in each event's list. They must hold no hook of deja's.
pub(super) fn add(settings: Option<&str>, entry: &str) -> Result<(String, Receipt)> {
    let is_blank = |text: &&str| text.trim_start_matches('\u{feff}').trim().is_empty();
    let mut receipt = Receipt {
        is_new_file: settings.is_none(),
        blank_file: settings.filter(is_blank).map(str::to_owned),
        ..Receipt::default()
    };
    let mut text = settings.filter(|it| !is_blank(it)).unwrap_or(NEW_FILE).to_owned();
    for event in SETTINGS_EVENTS {
        let keys = [HOOKS, event];
        for (depth, empty) in [(1, "{}"), (2, "[]")] {
            if Container::find(&text, &keys[..depth])?.is_none() {
                let member = format!("\"{}\": {empty}", keys[depth - 1]);
                text = push(&text, &keys[..depth - 1], &member, &mut receipt)?;
                receipt.containers.insert(keys[..depth].join("/"), None);
            }
        }
        text = push(&text, &keys, entry, &mut receipt)?;
    }
    Ok((text, receipt))
}

fn push(text: &str, keys: &[&str], item: &str, receipt: &mut Receipt) -> Result<String> {
    let container = Container::find(text, keys)?.context("a key has gone")?;
    let is_list = keys.len() == 2;
    let shape = if is_list { "a list" } else { "an object" };
    ensure!(container.is_object() != is_list, "`/{}` is not {shape}", keys.join("/"));
    if container.items.is_empty() {
        receipt.containers.entry(keys.join("/")).or_insert(Some(container.as_str().to_owned()));
    }
    Ok(container.with(item))
}

/// The settings without deja's hooks, or `None` if the file was there only for them. What the user
/// has changed since stays.
pub(super) fn remove(settings: &str, receipt: &Receipt) -> Result<Option<String>> {
    let mut text = settings.to_owned();
    for event in SETTINGS_EVENTS {
        while let Some(shorter) = without_one_hook(&text, event)? {
            text = shorter;
        }
    }
    // The innermost first, since that may empty the one around it.
    for (path, before) in receipt.containers.iter().rev() {
        let keys = Vec::from_iter(path.split_terminator('/'));
        let Some(empty) = Container::find(&text, &keys)?.filter(|it| it.items.is_empty()) else {
            continue;
        };
        text = match (before, keys.split_last()) {
            (Some(before), _) => empty.replaced(before),
            (None, Some((key, above))) => {
                let parent = Container::find(&text, above)?.context("a key has gone")?;
                parent.without(parent.position(key).context("a key has gone")?)
            }
            (None, None) => continue,
        };
    }
    Ok(match text.trim() == NEW_FILE.trim() {
        true if receipt.is_new_file => None,
        true => Some(receipt.blank_file.clone().unwrap_or(text)),
        false => Some(text),
    })
}

/// Whether each event's list has this entry, wherever and however it is written.
pub(super) fn has(settings: &str, entry: &str) -> bool {
    let parse = |text: &str| serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}'));
    let (Ok(settings), Ok(entry)) = (parse(settings), parse(entry)) else { return false };
    let has_entry = |event| settings[HOOKS][event].as_array().is_some_and(|it| it.contains(&entry));
    SETTINGS_EVENTS.into_iter().all(has_entry)
}

/// An entry holds a list of hooks, and the user may have put their own beside deja's.
fn without_one_hook(text: &str, event: &str) -> Result<Option<String>> {
    let Some(entries) = Container::find(text, &[HOOKS, event])? else { return Ok(None) };
    for (index, entry) in entries.items.iter().enumerate() {
        if !entry.value.contains(COMMAND) {
            continue;
        }
        let entry = Container::new(text, entry.value)?;
        let Some(position) = entry.position(HOOKS) else { continue };
        let hooks = Container::new(text, entry.items[position].value)?;
        match hooks.items.iter().position(|hook| is_ours(hook.value)) {
            Some(_) if hooks.items.len() == 1 => return Ok(Some(entries.without(index))),
            Some(ours) => return Ok(Some(hooks.without(ours))),
            None => {}
        }
    }
    Ok(None)
}

fn is_ours(hook: &str) -> bool {
    let hook: Value = serde_json::from_str(hook).unwrap_or_default();
    hook["command"].as_str().is_some_and(|line| line.split(' ').skip(1).any(|it| it == COMMAND))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const ENTRY: &str = r#"{"hooks": [{"command": "deja hook-memory claude"}]}"#;

    /// Settings of each shape, with `_` wherever spaces may stand.
    const SHAPES: [&str; 8] = [
        "_",
        "_{_}_",
        "\u{feff}{_\"model\"_:_\"é,}\\\"\"_}_",
        r#"{_"hooks"_:_{_}_}"#,
        r#"{_"hooks":_{_"Stop":_[_]_}_,_"z":_1.50_}_"#,
        r#"{_"z":[],_"hooks":{_"Other":[_],_"SessionStart":_[_{"hooks":[]}_,_{}_]_}_}"#,
        r#"{"hooks":{"Stop":[_{"hooks":[{"command":"deja hook-prompt"}]}_]}}"#,
        r#"{"hooks":{"Stop":[_{"hooks":[{"command":"~/bin/hook-memory"}]}_]}}"#,
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn removing_gives_back_every_byte(
            shape in prop::sample::select(&SHAPES[..]),
            spaces in prop::collection::vec("( |\t|\n|\r\n){0,3}", 16),
        ) {
            let before: String = shape.split('_').zip(&spaces).map(|(part, gap)| [part, gap].concat()).collect();
            let (after, receipt) = add(Some(&before), ENTRY).unwrap();
            prop_assert!(has(&after, ENTRY), "{after}");
            prop_assert_eq!(remove(&after, &receipt).unwrap(), Some(before));
        }
    }

    #[test]
    fn settings_of_another_shape_are_refused() {
        for settings in [
            "[]",
            "7",
            "{} // mine",
            r#"{"hooks": null}"#,
            r#"{"hooks": []}"#,
            r#"{"hooks": {"Stop": {}}}"#,
            r#"{"a": 1, "hooks": {}, "a": 2}"#,
        ] {
            assert!(add(Some(settings), ENTRY).is_err(), "{settings}");
        }
    }
}
