//! Makes text harmless to a terminal, and fits it to columns.

use std::borrow::Cow;

use deja_adapters::Status;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::common::shell::is_unprintable;
use crate::model::Message;

/// One line that only prints: a line break becomes a space, any other control character a `�`.
pub fn clean(text: &str) -> Cow<'_, str> {
    replace_controls(text, |letter| letter.is_whitespace().then_some(' '))
}

/// The lines of a longer text, cleaned, with their tabs.
pub fn clean_lines(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    text.lines().map(|line| replace_controls(line, |letter| (letter == '\t').then_some('\t')))
}

/// How a call ended, unless that goes without saying: `exit 2`, `failed`, `refused` or `running`.
pub fn ending(message: &Message) -> Option<String> {
    match (message.status, message.exit_code) {
        (None | Some(Status::Ok | Status::Failed), Some(code)) => Some(format!("exit {code}")),
        (None | Some(Status::Ok), None) => None,
        (Some(status), _) => Some(status.to_string()),
    }
}

fn replace_controls(text: &str, stand_in: fn(char) -> Option<char>) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let harmless = |letter| match is_unprintable(letter) {
        true => stand_in(letter).unwrap_or(char::REPLACEMENT_CHARACTER),
        false => letter,
    };
    text.chars().map(harmless).collect()
}

/// The longest start of the text that fills no more than `columns`.
pub fn start_within(text: &str, columns: usize) -> &str {
    let mut used = 0;
    let overflow = text.grapheme_indices(true).find(|(_, grapheme)| {
        used += grapheme.width();
        used > columns
    });
    &text[..overflow.map_or(text.len(), |(at, _)| at)]
}

/// Cleans the text, and cuts it with an ellipsis if it is wider than `columns`.
pub fn cut(text: &str, columns: usize) -> String {
    let text = clean(text);
    match start_within(&text, columns) {
        all if all.len() == text.len() => text.into_owned(),
        _ if columns == 0 => String::new(),
        _ => format!("{}…", start_within(&text, columns - 1)),
    }
}

/// Cuts or pads the text to exactly `columns`.
pub fn fit(text: &str, columns: usize) -> String {
    let text = cut(text, columns);
    let padding = " ".repeat(columns.saturating_sub(text.width()));
    text + &padding
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn wide_and_combined_characters_are_cut_whole() {
        assert_eq!(fit("数据库连接池", 6), "数据… ");
        assert_eq!(cut("e\u{301}e\u{301}e\u{301}", 2), "e\u{301}…");
        assert_eq!(cut("👩‍🚀👩‍🚀👩‍🚀", 5), "👩‍🚀👩‍🚀…");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn cut_text_fits_and_only_prints(text in "(.|[\\x00-\\x1f\u{9b}\u{202e}]){0,30}", columns in 0..40usize) {
            let cut = cut(&text, columns);
            prop_assert!(cut.graphemes(true).map(UnicodeWidthStr::width).sum::<usize>() <= columns);
            prop_assert!(!cut.contains(is_unprintable));
        }
    }
}
