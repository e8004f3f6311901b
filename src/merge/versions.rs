//! Tells whether two texts are versions of one message, and which is the better.

use std::cmp::Ordering;

use crate::redact::MARKER;

/// How a new text relates to the stored one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Version {
    Same,
    /// The new text is the old, with more of it masked.
    MoreRedacted,
    /// The new text goes on where the old one stops, as a streamed reply does.
    Longer,
    /// The old text is longer, or has more masked.
    Worse,
    /// Each masks a word that the other does not.
    RedactedDifferently,
    /// The texts differ, and only their position shows that they are one message.
    ReadDifferently,
}

/// Only a message with an id `may_grow`: without one, "yes" and "yes please" are two messages.
pub(super) fn compare(old: &str, new: &str, may_grow: bool) -> Option<Version> {
    match new.matches(MARKER).count().cmp(&old.matches(MARKER).count()) {
        Ordering::Greater if masks(new, old) => Some(Version::MoreRedacted),
        Ordering::Less if masks(old, new) => Some(Version::Worse),
        _ if may_grow && old.starts_with(new) => Some(Version::Worse),
        _ if may_grow && new.starts_with(old) => Some(Version::Longer),
        _ if differ_only_in_masked_words(old, new) => Some(Version::RedactedDifferently),
        _ => None,
    }
}

fn differ_only_in_masked_words(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(str::split_whitespace);
    old.clone().count() == new.clone().count()
        && old.clone().ne(new.clone())
        && old.zip(new).all(|(old, new)| old == new || old.contains(MARKER) || new.contains(MARKER))
}

/// Whether `masked` is `text`, once each marker may stand for anything.
fn masks<'t>(masked: &str, text: &'t str) -> bool {
    let Some((first, marked)) = masked.split_once(MARKER) else { return masked == text };
    let after_markers =
        marked.split(MARKER).map(|piece| piece.split_once(']').map_or(piece, |it| it.1));
    let mut middle: Vec<&str> = after_markers.collect();
    let last = middle.pop().unwrap_or_default();
    let within = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let find_next = |rest: &'t str, piece| Some(rest.split_once(piece)?.1);
    within.and_then(|within| middle.into_iter().try_fold(within, find_next)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_told_from_other_messages() {
        let (plain, masked) =
            ("ask ACME-7 or ACME-8.", "ask [redacted:custom] or [redacted:custom].");
        assert_eq!(compare(plain, masked, false), Some(Version::MoreRedacted));
        assert_eq!(compare(masked, plain, false), Some(Version::Worse));
        assert_eq!(compare("ask ACME-7 and ACME-8.", masked, true), None);
        let (first, second) = ("[redacted:custom] or b", "a or [redacted:custom]");
        assert_eq!(compare(first, second, false), Some(Version::RedactedDifferently));
        assert_eq!(compare("yes", "yes please", true), Some(Version::Longer));
        assert_eq!(compare("yes", "yes please", false), None);
    }
}
