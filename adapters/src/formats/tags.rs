//! The XML-like tags in which agents wrap what they add to a conversation. Nothing is escaped in
//! them, so they are matched as text.

/// What lies between the first `<tag>` and the next `</tag>`.
pub(crate) fn element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.split_once(&format!("</{tag}>"))?.0)
}

/// Removes elements with these tags from both ends of the text. One in the middle is part of what
/// was written, and stays.
pub(crate) fn without_outer<'a>(mut text: &'a str, tags: &[&str]) -> &'a str {
    while let Some(rest) = tags.iter().find_map(|tag| after_leading(text, tag)) {
        text = rest;
    }
    while let Some(rest) = tags.iter().find_map(|tag| before_trailing(text, tag)) {
        text = rest;
    }
    text
}

fn after_leading<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let inside = text.trim_start().strip_prefix('<')?.strip_prefix(tag)?.strip_prefix('>')?;
    Some(inside.split_once(&format!("</{tag}>"))?.1.trim_start_matches('\n'))
}

fn before_trailing<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let inside = text.trim_end().strip_suffix('>')?.strip_suffix(tag)?.strip_suffix("</")?;
    Some(inside.rsplit_once(&format!("<{tag}>"))?.0.trim_end())
}
