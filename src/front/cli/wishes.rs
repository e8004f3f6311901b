//! Words that are searched for, though whoever types `deja cost` may have hoped for a command.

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
