//! Finds the whole records in a line that a crash or a second writer has damaged, in linear time.

use serde::de::IgnoredAny;

use crate::formats::json::is_escaped;

#[derive(Debug, thiserror::Error)]
pub(super) enum Damage {
    #[error("a run of NUL bytes")]
    Nuls,
    #[error("not a whole JSON object")]
    Fragment,
}

/// Splits the line at NUL bytes, and passes `take` the whole records at the start and end of each
/// piece.
pub(super) fn whole_records(line: &[u8], mut take: impl FnMut(&[u8])) -> Result<(), Damage> {
    let mut result = if line.contains(&0) { Err(Damage::Nuls) } else { Ok(()) };
    for stretch in line.split(|&byte| byte == 0) {
        let rest = take_leading(stretch, &mut take);
        if !rest.trim_ascii().is_empty() {
            result = result.and(Err(Damage::Fragment));
            let mut fragment = rest;
            while let Some(start) = start_of_last_record(fragment) {
                fragment = &fragment[..start];
            }
            take_leading(&rest[fragment.len()..], &mut take);
        }
    }
    result
}

/// How much of an unfinished line comes before the record that may still be being written.
pub(super) fn complete_length(line: &[u8]) -> usize {
    let after_nuls = memchr::memrchr(0, line).map_or(0, |position| position + 1);
    line.len() - take_leading(&line[after_nuls..], &mut |_| {}).len()
}

/// Returns what follows the leading records.
fn take_leading<'a>(mut bytes: &'a [u8], take: &mut impl FnMut(&[u8])) -> &'a [u8] {
    while let Some((record, rest)) = split_record(bytes) {
        take(record);
        bytes = rest;
    }
    bytes
}

fn split_record(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let bytes = Some(bytes.trim_ascii_start()).filter(|bytes| bytes.starts_with(b"{"))?;
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    bytes.split_at_checked(values.byte_offset())
}

/// Matches braces backwards: trying each `{` in turn as a start would take quadratic time.
fn start_of_last_record(bytes: &[u8]) -> Option<usize> {
    let bytes = bytes.trim_ascii_end();
    let inside = bytes.strip_suffix(b"}")?;
    let (mut depth, mut in_string) = (0_usize, false);
    for (position, byte) in inside.iter().enumerate().rev() {
        match byte {
            b'"' if !is_escaped(bytes, position) => in_string = !in_string,
            _ if in_string => {}
            b'{' if depth == 0 => return split_record(&bytes[position..]).map(|_| position),
            b'{' => depth -= 1,
            b'}' => depth += 1,
            _ => {}
        }
    }
    None
}
