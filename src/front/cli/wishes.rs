//! Words that are searched for, though whoever types `deja cost` or `deja lsit` may have hoped for a command.

use super::help;

/// The words, and what to say after the search.
const WISHES: &[(&[&str], &str)] = &[
    (
        &["cost", "costs", "usage", "spending", "tokens"],
        "`deja stats cost` shows tokens and their cost",
    ),
    (&["today"], "`deja log` shows what was done today"),
    (&["pin", "pinned"], "`deja tag ID pinned` keeps a session at the top of lists"),
    (
        &["note", "notes"],
        "`deja remember TEXT` keeps a note, and `deja remember --list` shows them",
    ),
];

/// What to say after a search for these words, if anything.
pub(super) fn find(words: &[String]) -> Option<&'static str> {
    let [word] = words else { return None };
    let is_wished = |wishes: &[&str]| wishes.iter().any(|wish| wish.eq_ignore_ascii_case(word));
    WISHES.iter().find(|(wishes, _)| is_wished(wishes)).map(|&(_, hint)| hint)
}

/// What to say if the word is one slip away from a command. One that `is_in_history` is probably meant, as
/// `lost` or `fast` would be, unless it only has two letters swapped.
pub(super) fn mistyped_command(word: &str, is_in_history: bool) -> Option<String> {
    let is_slip_of = |name: &&str| {
        let is_swap = word.len() == name.len() && strsim::levenshtein(word, name) == 2;
        let is_near = word.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(word, name) == 1;
        is_near && (is_swap || (word.len() > 3 && !is_in_history))
    };
    help::command_names().find(is_slip_of).map(|name| format!("did you mean `deja {name}`?"))
}
