//! Tells what a person typed from what an agent injected into the same text.
//!
//! Agents wrap injected text in tags, and add new tags every few weeks. So no list is kept: an element
//! counts as injected if its name has a `-` or `_`, which no HTML tag has, and it stands on lines of its
//! own at the start or end of the text. A mistake only costs a label, since the text is kept either way.

use crate::{Message, Role};

/// The text in its order, with the injected parts as [`Role::Context`] and the rest as `role`.
pub(crate) fn split(role: Role, text: &str) -> Vec<Message> {
    let (mut before, mut after, mut rest) = (Vec::new(), Vec::new(), text.trim());
    while let Some((element, later)) = leading_element(rest) {
        before.push(Message::context(element));
        rest = later.trim_start();
    }
    while let Some((earlier, element)) = trailing_element(rest) {
        after.push(Message::context(element));
        rest = earlier.trim_end();
    }
    before.extend((!rest.is_empty()).then(|| Message::new(role, rest)));
    before.extend(after.into_iter().rev());
    before
}

/// The parts of `text` around `kept`, which must be a slice of it, as context. For a reader that finds
/// the typed words by its agent's own rules.
pub(crate) fn around(text: &str, kept: &str) -> [Option<Message>; 2] {
    let start = kept.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    let parts = match (text.get(..start), text.get(start.saturating_add(kept.len())..)) {
        (Some(before), Some(after)) => [before, after],
        _ => [text, ""],
    };
    parts.map(|part| Some(part.trim()).filter(|part| !part.is_empty()).map(Message::context))
}

fn is_injected_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.contains(['-', '_'])
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

fn leading_element(text: &str) -> Option<(&str, &str)> {
    let name =
        text.strip_prefix('<')?.split(['>', ' ', '\n']).next().filter(|it| is_injected_name(it))?;
    let closing = format!("</{name}>");
    let (element, rest) = text.split_at(text.find(&closing)? + closing.len());
    let next = rest.trim_start_matches([' ', '\r']);
    (next.is_empty() || next.starts_with(['\n', '<'])).then_some((element, rest))
}

fn trailing_element(text: &str) -> Option<(&str, &str)> {
    let name = text.strip_suffix('>')?.rsplit_once("</")?.1;
    let start = text.rfind(&format!("\n<{name}")).filter(|_| is_injected_name(name))?;
    // What a person pastes below a colon, as in "why does this not render:", is theirs.
    (!text[..start].trim_end().ends_with(':')).then(|| text.split_at(start + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> Vec<String> {
        split(Role::User, text).iter().map(|it| format!("{}: {}", it.role, it.text)).collect()
    }

    #[test]
    fn unknown_tags_around_a_prompt_are_context() {
        assert_eq!(
            parts("<new_thing a=\"1\">x</new_thing>\nfix it\n<ci-event>\ny\n</ci-event>"),
            [
                "context: <new_thing a=\"1\">x</new_thing>",
                "user: fix it",
                "context: <ci-event>\ny\n</ci-event>"
            ]
        );
    }

    #[test]
    fn markup_that_a_person_typed_stays_theirs() {
        for typed in [
            "<div>a</div>",
            "<my-button>Go</my-button> is grey",
            "why is this grey:\n<my-button>Go</my-button>",
            "a\n<system-reminder>b</system-reminder>\nc",
            "<not_closed> is a tag",
        ] {
            assert_eq!(parts(typed), [format!("user: {typed}")]);
        }
    }
}
