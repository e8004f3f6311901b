//! Finds the body of a private key.
//!
//! In transcripts, keys appear with line numbers, quoted, escaped, in diffs or cut off, so lines
//! are not parsed. Instead the body is the series of long base64 runs next to a PEM boundary
//! (`-----BEGIN …` or `-----END …`), whatever is in the short gaps between the runs.

use std::ops::Range;

use super::encoded;
use super::marker::Secret;
use super::text::{class_changes, head, tail};

pub const KIND: &str = "private-key";

pub const BOUNDARIES: &[&str] = &["PRIVATE KEY--", "PRIVATE KEY --", "PRIVATE KEY BLOCK--"];

/// How OpenSSH, Ed25519, EC and DER keys start in base64.
pub const BASE64_PREFIXES: &[&str] =
    &["b3BlbnNzaC1rZXktdjE", "MC4CAQAwBQYDK2", "MHcCAQEEI", "MHQCAQEEI", "MIG", "MII"];

/// What follows the length in a DER private key, and not in a certificate: version 0 or 1.
const DER_VERSIONS: &[&str] = &["IBAAK", "IBADAN", "AgEAMB", "AgEBB"];

const SHORTEST_LINE: usize = 24;
/// Room for a line number, quotes, or the path that grep prints.
const LONGEST_GAP: usize = 100;
/// Room for the headers of an encrypted or PGP key.
const LONGEST_HEADERS: usize = 240;

pub fn find_at_boundary(text: &str, at: usize, found: &mut Vec<Secret>) {
    let before = tail(&text[..at], 32);
    let Some(dashes) = before.rfind("--") else { return };
    let label = before[dashes + 2..].trim_start();
    if label.starts_with("BEGIN") {
        let boundary_end = text[at..].trim_start_matches(|c| c != '-').trim_start_matches('-');
        add(body_after(text, text.len() - boundary_end.len()), found);
    } else if label.starts_with("END") {
        let boundary_start = text[..at - before.len() + dashes].trim_end_matches('-').len();
        add(body_before(text, boundary_start), found);
    }
}

pub fn find_without_boundary(text: &str, at: usize, found: &mut Vec<Secret>) {
    let prefix = head(&text[at..], 12);
    if !prefix.starts_with("MI") || DER_VERSIONS.iter().any(|version| prefix.contains(version)) {
        add(body_after(text, at).filter(|body| body.start == at), found);
    }
}

pub fn find_putty(text: &str, at: usize, found: &mut Vec<Secret>) {
    add(body_after(text, at), found);
}

fn add(body: Option<Range<usize>>, found: &mut Vec<Secret>) {
    found.extend(body.map(|span| Secret { span, kind: KIND }));
}

fn body_after(text: &str, start: usize) -> Option<Range<usize>> {
    let body = follow_key_lines(text, start..text.len())?;
    Some(body.start..body.end + short_last_line(head(&text[body.end..], LONGEST_GAP)))
}

fn body_before(text: &str, boundary: usize) -> Option<Range<usize>> {
    let body = follow_key_lines(text, (0..boundary).rev())?;
    Some(body.start..body.end + short_last_line(head(&text[body.end..boundary], LONGEST_GAP)))
}

/// Follows lines of key material forwards or backwards along `offsets`, until a PEM boundary or too
/// long a gap.
fn follow_key_lines(text: &str, offsets: impl Iterator<Item = usize>) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let in_run = |&at: &usize| is_base64(bytes[at]) && !(at > 0 && bytes[at - 1] == b'\\');
    let mut offsets = offsets.peekable();
    let mut body: Option<Range<usize>> = None;
    let mut gap_left = LONGEST_HEADERS;
    while let Some(first) = offsets.next().filter(|&at| !bytes[at..].starts_with(b"----")) {
        let mut run = first..first + 1;
        if in_run(&first) {
            while let Some(at) = offsets.next_if(in_run) {
                run = run.start.min(at)..run.end.max(at + 1);
                if run.len() == LONGEST_HEADERS && !is_key_material(&text[run.clone()]) {
                    return body;
                }
            }
        }
        if run.len() >= SHORTEST_LINE && is_key_material(&text[run.clone()]) {
            let so_far = body.unwrap_or(run.clone());
            body = Some(so_far.start.min(run.start)..so_far.end.max(run.end));
            gap_left = LONGEST_GAP;
        } else if let Some(left) = gap_left.checked_sub(run.len()) {
            gap_left = left;
        } else {
            break;
        }
    }
    body
}

/// The length of the key's last line at the start of `rest`, plus a PGP checksum if there is one.
/// That line can be too short to be recognised as key material.
fn short_last_line(rest: &str) -> usize {
    let (mut end, mut at) = (0, 0);
    for run in rest.split(|c: char| !c.is_ascii() || !is_base64(c as u8)) {
        at += rest[at..].find(run).unwrap_or(0);
        let escaped = rest[..at].ends_with('\\');
        let line = &run[usize::from(escaped).min(run.len())..];
        at += run.len();
        if line.contains(|c: char| c.is_ascii_alphabetic()) {
            let ends_line = rest[at..].chars().next().is_none_or(|c| "\r\n\\\"'-.…".contains(c));
            let at_boundary = rest[at..].trim_start().starts_with("----");
            let is_word = line.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
            if !at_boundary && (is_word || !ends_line) || rest[..at].contains("----") {
                break;
            }
            end = at;
        }
    }
    end
}

fn is_base64(byte: u8) -> bool {
    encoded::is_base64(byte) || byte == b'='
}

fn is_key_material(run: &str) -> bool {
    let is_hex = run.bytes().all(|byte| byte.is_ascii_hexdigit());
    !is_hex && (run.contains("AAAA") || class_changes(run) * 6 >= run.len())
}
