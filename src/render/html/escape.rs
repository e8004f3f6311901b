//! Text that stays text.

use std::fmt::{self, Write};
use std::ops::Range;

use askama::filters::{Escaper, Html};

use crate::common::shell::is_unprintable;

/// Escapes markup, and replaces the characters that would hide or reorder the text around them.
#[derive(Clone, Copy)]
pub struct Inert;

impl Escaper for Inert {
    fn write_escaped_str<W: Write>(&self, mut out: W, text: &str) -> fmt::Result {
        let is_unsafe = |letter: char| is_unprintable(letter) && !letter.is_ascii_whitespace();
        for (number, part) in text.split(is_unsafe).enumerate() {
            if number > 0 {
                out.write_char(char::REPLACEMENT_CHARACTER)?;
            }
            Html.write_escaped_str(&mut out, part)?;
        }
        Ok(())
    }
}

/// The text as HTML, with these spans marked. They are in order, and apart.
pub fn marked(text: &str, spans: &[Range<usize>]) -> String {
    let html = fmt::from_fn(|out| {
        let mut cursor = 0;
        for span in spans {
            Inert.write_escaped_str(&mut *out, &text[cursor..span.start])?;
            out.write_str("<mark>")?;
            Inert.write_escaped_str(&mut *out, &text[span.clone()])?;
            out.write_str("</mark>")?;
            cursor = span.end;
        }
        Inert.write_escaped_str(out, &text[cursor..])
    });
    html.to_string()
}
