//! The JSON Lines reader, through the adapters that use it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use deja_adapters::{Earlier, Message, Part, ReadError, Report, Request, Tokens};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::support::{Home, joined};

fn prompt(text: &str) -> String {
    format!(r#"{{"type":"user","message":{{"content":"{text}"}}}}"#)
}

/// A Claude Code transcript, read as a refresh would read it.
struct Transcript {
    home: Home,
    path: PathBuf,
    earlier: Earlier,
}

impl Transcript {
    fn new() -> Self {
        let home = Home::empty("claude");
        Self { path: home.environment.home.join("s1.jsonl"), home, earlier: Earlier::default() }
    }

    fn read(&mut self) -> (Vec<String>, Report) {
        let (sessions, report) = self.home.read(&self.path, &self.earlier).unwrap();
        self.earlier.bookmark.clone_from(&report.bookmark);
        let messages = sessions.into_iter().flat_map(|session| session.messages);
        (messages.map(|message| message.text).collect(), report)
    }

    fn rewrite(&mut self, content: impl AsRef<[u8]>) -> (Vec<String>, Report) {
        fs::write(&self.path, content).unwrap();
        self.read()
    }
}

#[test]
fn whole_records_survive_damage_around_them() {
    let (one, two, nuls) = (prompt("one"), prompt(r#"two \"}{\\"#), "\0".repeat(500));
    let cut = &one[..one.len() - 4];
    for (content, skipped) in [
        (format!("\u{feff}{one}\r\n\r\n  \n{two}"), 0),
        (format!("{one}{two}\n"), 0),
        (format!("{one}\n{nuls}{two}\n"), 1),
        (format!("{one}\n{two}{nuls}"), 1),
        (format!("{one}\n{cut}{two}\n"), 1),
        (format!("{cut}{one} {two}\n"), 1),
        (format!("{one}{cut}\n[]\n{two}\n"), 2),
        (format!("{one}\n{}{two}\n", r#"{"a":"#.repeat(200_000)), 1),
    ] {
        let (texts, report) = Transcript::new().rewrite(&content);
        assert_eq!(texts, ["one", r#"two "}{\"#], "{content:.200}");
        assert_eq!(report.skipped.count, skipped, "{content:.200}");
    }
}

#[test]
fn broken_unicode_is_replaced() {
    let mut content = prompt("a\\ud83d b? c\u{2028}d").into_bytes();
    *content.iter_mut().find(|byte| **byte == b'?').unwrap() = 0xFF;
    assert_eq!(Transcript::new().rewrite(content).0, ["a\u{fffd} b\u{fffd} c\u{2028}d"]);
}

#[test]
fn deep_nesting_costs_one_record() {
    let input = format!("{}{}", "[".repeat(200), "]".repeat(200));
    let content = format!(r#"[{{"type":"tool_use","name":"Deep","input":{input}}}]"#);
    let deep = format!(r#"{{"type":"assistant","message":{{"content":{content}}}}}"#);
    let (texts, report) = Transcript::new().rewrite(format!("\n{deep}\n{}\n", prompt("after")));
    assert_eq!(texts, ["after"]);
    assert_eq!(report.skipped.first_cause.unwrap(), "line 2: nested more than 128 levels deep");
}

#[test]
fn an_overlong_line_costs_one_record() {
    let mut transcript = Transcript::new();
    let after_a_hole = format!("\n{}\n", prompt("after"));
    File::create(&transcript.path).unwrap().set_len(129 << 20).unwrap();
    let mut file = File::options().append(true).open(&transcript.path).unwrap();
    file.write_all(after_a_hole.as_bytes()).unwrap();
    let (texts, report) = transcript.read();
    assert_eq!(texts, ["after"]);
    assert_eq!(report.skipped.first_cause.unwrap(), "line 1: longer than 128 MiB");
}

#[test]
fn utf_16_is_named_as_the_cause() {
    let Transcript { home, path, earlier } = Transcript::new();
    let text = format!("\u{feff}{}\n", prompt("one"));
    fs::write(&path, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let error = home.read(&path, &earlier).unwrap_err();
    assert_eq!(error.to_string(), "the file is in UTF-16, not UTF-8");
}

#[test]
fn only_a_file_that_grew_is_continued() {
    // Below and above the size up to which all earlier bytes are compared.
    for padding in [0, 2 << 20] {
        let lines = |texts: &[&str]| {
            let lines: String = texts.iter().map(|text| prompt(text) + "\n").collect();
            " ".repeat(padding) + &lines
        };
        let mut transcript = Transcript::new();
        transcript.rewrite(lines(&["private"]));
        let (texts, report) = transcript.rewrite(lines(&["private", "b"]));
        assert_eq!((texts, report.continued), (vec!["b".to_owned()], true));
        assert!(!report.bookmark.unwrap().contains("private"));
        for rewritten in [&["private", "c"][..], &["changed", "c", "d"], &["e"]] {
            let (texts, report) = transcript.rewrite(lines(rewritten));
            assert_eq!(texts, rewritten);
            assert!(!report.continued);
        }
    }
}

#[test]
fn a_damaged_compressed_file_keeps_what_was_read() {
    let home = Home::empty("codex");
    let path = home.environment.home.join("rollout-t1.jsonl.zst");
    let line = r#"{"type":"message","role":"user","content":"one"}"#.to_owned() + "\n";
    let frame = zstd::encode_all(line.as_bytes(), 0).unwrap();

    fs::write(&path, [&frame, &frame[..frame.len() / 2]].concat()).unwrap();
    let (sessions, report) = home.read(&path, &Earlier::default()).unwrap();
    assert_eq!((sessions[0].messages.len(), report.skipped.count), (1, 1));

    fs::write(&path, "not compressed").unwrap();
    assert!(matches!(home.read(&path, &Earlier::default()), Err(ReadError::Format(_))));
}

type Sessions = BTreeMap<String, (Vec<Message>, Vec<Request>, Option<Tokens>)>;

/// What an archive would hold after reading the file at each of these lengths.
fn read_growing(home: &Home, path: &Path, content: &[u8], lengths: &[usize]) -> Sessions {
    let (mut sessions, mut earlier) = (BTreeMap::<String, Part>::new(), Earlier::default());
    fs::remove_file(path).unwrap();
    let mut file = File::create(path).unwrap();
    for &length in lengths {
        file.rewind().unwrap();
        file.write_all(&content[..length]).unwrap();
        let (parts, report) = home.read(path, &earlier).unwrap();
        assert_eq!(report.skipped.first_cause, None);
        earlier.bookmark = report.bookmark;
        for mut part in parts {
            if let Some(earlier) = sessions.remove(&part.id).filter(|_| part.continued) {
                part.details.tokens = part.details.tokens.or(earlier.details.tokens);
                part = joined(earlier, part);
            }
            sessions.insert(part.id.clone(), part);
        }
    }
    sessions
        .into_iter()
        .map(|(id, it)| (id, (it.messages, it.requests, it.details.tokens)))
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn reading_in_pieces_equals_reading_whole(
        fixture in prop::sample::select(
            &["claude/current", "claude/forks", "claude/v1", "codex/wrapped", "codex/paginated"],
        ),
        cuts in prop::collection::vec(any::<Index>(), 1..40),
    ) {
        let home = Home::with(fixture);
        let store = &home.agent.adapter.stores(&home.environment)[0];
        for source in home.agent.adapter.scan(store).sources {
            let content = fs::read(&source.path).unwrap();
            let mut lengths: Vec<_> = cuts.iter().map(|cut| cut.index(content.len())).collect();
            lengths.push(content.len());
            lengths.sort_unstable();
            let read = |lengths| read_growing(&home, &source.path, &content, lengths);
            prop_assert_eq!(read(&lengths), read(&lengths[lengths.len() - 1..]));
        }
    }
}
