//! Markup that its writer did not mean as such: the stars of `2*3*4`, the underscores of `__init__.py`.

use std::ops::Range;

use pulldown_cmark::{LinkType, Tag};

/// Whether the element at `range` should be shown with its delimiters, as ordinary text.
pub(super) fn is_accident(tag: &Tag, source: &str, range: Range<usize>) -> bool {
    let (before, after) = (&source[..range.start], &source[range.end..]);
    let element = &source[range];
    match tag {
        Tag::Emphasis | Tag::Strong => {
            let width = if *tag == Tag::Strong { 2 } else { 1 };
            let inside = &element[width..element.len() - width];
            match (element.starts_with('_'), width) {
                _ if follows_word(before) || is_quoted_sign(before, inside) => true,
                // `a-_b_c and d_e_-f`
                (true, _) if inside.contains('_') => true,
                // `__init__`
                (true, 2) if !inside.contains(' ') => true,
                // `src/_build_` and `_a_.py`
                (true, _) => before.ends_with(['/', '\\', '.', '$']) || continues_name(after),
                // `**/tests/**`
                (false, 2) => inside.starts_with('/') && inside.ends_with('/'),
                // `*.rs,*.py` and `*p = n*m`
                (false, _) => inside.starts_with(['.', '/']) || after.starts_with(is_in_word),
            }
        }
        // One tilde means "about", or the home folder.
        Tag::Strikethrough => !element.starts_with("~~"),
        // `handlers[name](event)`
        Tag::Link { link_type: LinkType::Inline, .. } => follows_word(before),
        // `vec![1](x)`
        Tag::Image { link_type: LinkType::Inline, .. } => follows_word(before),
        // `<std::vector>` counts as an address. A reference such as `[1]` is needed to find its definition.
        Tag::Link { .. } | Tag::Image { .. } => true,
        // `>= 5` and `>>> import os`
        Tag::BlockQuote(_) => {
            element.trim_start().chars().nth(1).is_some_and(|it| !it.is_whitespace())
        }
        _ => false,
    }
}

/// Only ASCII counts, since Chinese and Japanese put no space before real emphasis.
fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric()
}

fn follows_word(before: &str) -> bool {
    before.ends_with(is_in_word)
}

fn continues_name(after: &str) -> bool {
    after.starts_with(['/', '\\', '('])
        || after.strip_prefix('.').is_some_and(|it| it.starts_with(is_in_word))
}

/// `"*" or "*"`, and `count(*) + sum(*)`.
fn is_quoted_sign(before: &str, inside: &str) -> bool {
    let pairs = [('"', '"'), ('\'', '\''), ('(', ')'), ('[', ']')];
    pairs.iter().any(|&(open, close)| before.ends_with(open) && inside.starts_with(close))
}
