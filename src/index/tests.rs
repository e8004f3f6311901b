//! The index must find what a plain reading of the text finds.

use deja_adapters::Role;
use fastrand::Rng;
use tempfile::TempDir;

use super::builder::Builder;
use super::manifest::{FORMAT, Manifest};
use super::segment::Head;
use super::*;
use crate::model::SessionNumber;

type Document = (DocumentKey, String);

/// Few words, so that phrases recur, and then many, so that they fill several blocks and filters.
fn word(random: &mut Rng) -> String {
    let length = if random.bool() { 1 } else { random.usize(2..7) };
    (0..length).map(|_| random.char('a'..='e')).collect()
}

fn indexed(random: &mut Rng) -> (TempDir, Vec<Document>) {
    let (folder, mut documents) = (TempDir::new().unwrap(), Vec::new());
    let mut manifest = Manifest { format: FORMAT, ..Manifest::default() };
    for sessions in [1..4, 4..5, 5..30] {
        let mut builder = Builder::default();
        for session in sessions.map(SessionNumber) {
            let length = random.u32(0..12);
            builder.add_head(
                Head { session, facts: SessionFacts::default(), length, rewritten: 0 },
                "",
            );
            for position in 0..length {
                let role = random.choice([Role::User, Role::Tool, Role::Edit]).unwrap();
                let words = random.choice([0, 1, 9, 40, 3000]).unwrap();
                let text = Vec::from_iter((0..words).map(|_| word(random))).join(" ");
                let key = DocumentKey::new(session, position, DocumentKind::Message(role));
                builder.add(key, &text);
                documents.push((key, text));
            }
        }
        manifest.segments.push(builder.write(folder.path(), 1).unwrap());
    }
    manifest.write(folder.path()).unwrap();
    (folder, documents)
}

#[test]
fn no_word_or_phrase_is_missed_and_what_is_certain_is_true() {
    let random = &mut Rng::with_seed(1);
    let (folder, documents) = indexed(random);
    let index = Reader::open(folder.path()).unwrap();
    let (mut wrong, mut ruled_out) = (0, 0);
    for _ in 0..60 {
        let words = Vec::from_iter((0..random.usize(1..4)).map(|_| word(random)));
        let mut found = Vec::new();
        index.each_match(&words, |it| found.push(it)).unwrap();
        for (key, text) in &documents {
            let count = phrase_ends(&words, text).count() as u32;
            match found.iter().find(|it| it.place == *key) {
                Some(it) if it.is_certain => assert_eq!(it.count, count, "{words:?}"),
                Some(_) => wrong += usize::from(count == 0),
                None => {
                    assert_eq!(count, 0, "{words:?}");
                    ruled_out += 1;
                }
            }
        }
        let places = Vec::from_iter(found.iter().map(|it| it.place));
        assert_eq!(index.places(&words, Anchor::Anywhere, |_| true).unwrap(), places);
    }
    assert!(wrong * 20 < ruled_out, "{wrong} were taken for likely, and {ruled_out} were not");
}

#[test]
fn completions_and_near_words_are_all_found() {
    let random = &mut Rng::with_seed(2);
    let (folder, documents) = indexed(random);
    let index = Reader::open(folder.path()).unwrap();
    let words =
        std::collections::BTreeSet::from_iter(documents.iter().flat_map(|it| phrase(&it.1)));
    let sorted = |found: Frequencies| {
        Vec::from_iter(std::collections::BTreeSet::from_iter(found.into_keys()))
    };
    let slipped = words
        .iter()
        .filter(|it| it.len() > 1)
        .step_by(words.len() / 40)
        .map(|it| it.replacen('a', "d", 1));
    for typed in
        &Vec::from_iter(["ab", "cade", "eeeee", "z"].map(String::from).into_iter().chain(slipped))
    {
        let longer = words.iter().filter(|it| it.starts_with(typed) && *it != typed);
        assert_eq!(sorted(index.completions(typed).unwrap()), Vec::from_iter(longer.cloned()));
        for (edits, prefix) in [(1, ""), (2, &typed[..1])] {
            let is_near = |it: &str| strsim::osa_distance(it, typed) <= usize::from(edits);
            let near = words.iter().filter(|it| it.starts_with(prefix) && is_near(it));
            let found = index.near(typed, edits, prefix).unwrap();
            assert_eq!(sorted(found), Vec::from_iter(near.cloned()));
        }
    }
}

#[test]
fn a_changed_byte_anywhere_is_noticed() {
    let random = &mut Rng::with_seed(3);
    let (folder, _) = indexed(random);
    assert_eq!(damage(folder.path()), None);
    let file =
        folder.path().join(&Manifest::read(folder.path()).unwrap().unwrap().segments[0].name);
    let sound = std::fs::read(&file).unwrap();
    for _ in 0..30 {
        let mut bytes = sound.clone();
        bytes[random.usize(..sound.len())] ^= 1 << random.u8(..8);
        std::fs::write(&file, bytes).unwrap();
        assert!(damage(folder.path()).is_some());
    }
}
