//! Finds secrets in text that is escaped for Markdown or encoded in base64.
//!
//! The rules run over a decoded copy, and what they find is masked in the original.

use std::ops::Range;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};

use super::marker::Secret;
use super::scan;

/// A line is unescaped if it has one of these, as in `ghp\_…`.
pub const MARKDOWN_ESCAPES: &[&str] = &[r"\_", r"\-"];

/// Shorter base64 cannot hold a token. The search also skips ahead by this many bytes.
const SHORTEST_BASE64: usize = 24;
/// The columns at which `base64`, OpenSSL and Ruby wrap their output.
const LINE_WIDTHS: [usize; 3] = [76, 64, 60];
/// Accepts text that was cut off.
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

pub fn find_in_markdown(text: &str, line: Range<usize>, found: &mut Vec<Secret>) {
    let mut pieces = text[line.clone()].split('\\');
    let mut unescaped = String::from_iter(pieces.next());
    // The offsets in `unescaped` at which a backslash was removed.
    let mut removed = Vec::new();
    for piece in pieces {
        if piece.starts_with(['_', '-', '.', '=', '+', '*', '#', '!', '~']) {
            removed.push(unescaped.len());
        } else {
            unescaped.push('\\');
        }
        unescaped.push_str(piece);
    }
    let original = |at: usize| line.start + at + removed.partition_point(|&gap| gap < at);
    for Secret { span, kind } in scan::secrets_as_written(&unescaped) {
        found.push(Secret { span: original(span.start)..original(span.end), kind });
    }
}

/// Masks only the characters that encode a secret, since the rest may be a whole file.
pub fn find_in_base64(text: &str, found: &mut Vec<Secret>) {
    let bytes = text.as_bytes();
    let mut at = 0;
    while let Some(mut start) = next_run(bytes, at) {
        // The `n` of a written-out `\n` is not part of the run.
        start += usize::from(text[..start].ends_with('\\'));
        let width = run_length(&bytes[start..]);
        at = start + width;
        // Paths, hashes and images end here, after a few bytes.
        if !encodes_text(&bytes[start..start + 16]) {
            continue;
        }
        let mut encoded = bytes[start..at].to_vec();
        while LINE_WIDTHS.contains(&width)
            && encoded.len().is_multiple_of(width)
            && bytes.get(at) == Some(&b'\n')
            && let length = run_length(&bytes[at + 1..bytes.len().min(at + 2 + width)])
            && (1..=width).contains(&length)
        {
            encoded.extend(&bytes[at + 1..][..length]);
            at += 1 + length;
        }
        let original = |index: usize| start + index + index / width;
        for Secret { span, kind } in scan::secrets_as_written(&decode(&encoded)) {
            // Four characters encode three bytes.
            let first = span.start / 3 * 4;
            let last = (span.end.div_ceil(3) * 4).min(encoded.len()) - 1;
            let end = original(last) + 1;
            let padding = bytes[end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
            found.push(Secret { span: original(first)..end + padding, kind });
        }
    }
}

/// The start of the next long run of base64. It checks a window from its end, so in ordinary text
/// it skips most bytes.
fn next_run(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        match bytes.get(at..at + SHORTEST_BASE64)?.iter().rposition(|&byte| !is_base64(byte)) {
            Some(other) => at += other + 1,
            None => return Some(at),
        }
    }
}

fn run_length(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| is_base64(byte)).count()
}

/// Without the padding, `=`.
pub fn is_base64(byte: u8) -> bool {
    // A table, because branches on the class of each character are mispredicted.
    const TABLE: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0_u8;
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/';
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

fn encodes_text(encoded: &[u8]) -> bool {
    let mut decoded = [0; 12];
    BASE64.decode_slice(encoded, &mut decoded).is_ok()
        && decoded.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

/// As much of the start as is text.
fn decode(encoded: &[u8]) -> String {
    // One character on its own encodes no byte.
    let whole = &encoded[..encoded.len() - usize::from(encoded.len() % 4 == 1)];
    let bytes = BASE64.decode(whole).unwrap_or_default();
    bytes.utf8_chunks().next().map(|chunk| chunk.valid().to_owned()).unwrap_or_default()
}
