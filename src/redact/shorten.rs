//! Cuts the middle out of long text.

use super::marker;

/// How far a cut may move to reach the end of a line or a word.
const SLACK: usize = 256;
/// Stands where a text was cut, after the number of bytes.
pub const LEFT_OUT: &str = "bytes left out";

/// `None` if the text fits in `limit` bytes, or would get no shorter.
pub fn keep_ends(text: &str, limit: usize) -> Option<String> {
    if text.len() <= limit {
        return None;
    }
    let slack = SLACK.min(limit / 4);
    let head = &text[..head_end(text, limit / 2, slack)];
    let tail = &text[tail_start(text, text.len() - limit / 2, slack)..];
    let missing = text.len() - head.len() - tail.len();
    let newline = if head.is_empty() || head.ends_with('\n') { "" } else { "\n" };
    let short = format!("{head}{newline}[… {missing} {LEFT_OUT} …]\n{tail}");
    (short.len() < text.len()).then_some(short)
}

fn head_end(text: &str, latest: usize, slack: usize) -> usize {
    let after = |byte| (latest - slack..latest).rfind(|&at| text.as_bytes()[at] == byte);
    let cut = after(b'\n').or_else(|| after(b' ')).map_or(latest, |at| at + 1);
    marker::around(text, cut).map_or(text.floor_char_boundary(cut), |marker| marker.start)
}

fn tail_start(text: &str, earliest: usize, slack: usize) -> usize {
    let after = |byte| (earliest - 1..earliest + slack).find(|&at| text.as_bytes()[at] == byte);
    let cut = after(b'\n').or_else(|| after(b' ')).map_or(earliest, |at| at + 1);
    marker::around(text, cut).map_or(text.ceil_char_boundary(cut), |marker| marker.end)
}
