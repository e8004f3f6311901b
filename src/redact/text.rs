//! String helpers that the rules share.

pub fn ends_with_ignore_case(text: &str, ending: &str) -> bool {
    tail(text, ending.len()).eq_ignore_ascii_case(ending)
}

/// The runs of letters in `snake_case`, `kebab-case` or `camelCase`.
pub fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    let same_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    let chunks = name.as_bytes().chunk_by(same_word);
    chunks.filter(|chunk| chunk[0].is_ascii_alphabetic()).flat_map(str::from_utf8)
}

/// Counts changes of character class: between letter and digit, or from lower to upper case. Random
/// strings have many, words have few.
pub fn class_changes(value: &str) -> usize {
    let changes = |&&[a, b]: &&[u8; 2]| {
        a.is_ascii_lowercase() && b.is_ascii_uppercase()
            || a.is_ascii_alphabetic() && b.is_ascii_digit()
            || a.is_ascii_digit() && b.is_ascii_alphabetic()
    };
    value.as_bytes().array_windows().filter(changes).count()
}

pub fn is_identifier(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub fn has_mixed_case(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_lowercase())
        && value.contains(|c: char| c.is_ascii_uppercase())
}

pub fn is_one_of(word: &str, list: &[&str]) -> bool {
    list.iter().any(|entry| entry.eq_ignore_ascii_case(word))
}

/// The first `limit` bytes at most.
pub fn head(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// The last `limit` bytes at most.
pub fn tail(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}
