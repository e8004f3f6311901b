//! Looks for a word in deja's files as someone with the disk would, without asking deja.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use memchr::memmem;
use walkdir::WalkDir;

use super::Home;

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Plain,
    Compressed,
    IndexTerm,
}

/// All the text that can be recovered from deja's folders, in lower case.
pub struct Remains(Vec<(PathBuf, Form, Vec<u8>)>);

impl Remains {
    pub fn of(home: &Home) -> Self {
        let mut texts = Vec::new();
        for file in own_files(home).filter(|path| path.is_file()) {
            let bytes = fs::read(&file).unwrap();
            let mut add = |form, text: &[u8]| {
                texts.push((file.clone(), form, text.to_ascii_lowercase()));
            };
            let is_segment = file.extension().is_some_and(|extension| extension == "segment");
            add(if is_segment { Form::IndexTerm } else { Form::Plain }, &bytes);
            add(Form::Compressed, &decompressed_frames(&bytes));
        }
        Self(texts)
    }

    pub fn forms(&self, word: &str) -> BTreeSet<Form> {
        self.places(word).into_iter().map(|(_, form)| form).collect()
    }

    #[track_caller]
    pub fn assert_none(&self, word: &str) {
        assert_eq!(self.places(word), [], "`{word}` survives");
    }

    fn places(&self, word: &str) -> Vec<(&Path, Form)> {
        let word = word.to_ascii_lowercase();
        let holders = self.0.iter().filter(|(_, form, text)| {
            let has = |bytes: &[u8]| memmem::find(text, bytes).is_some();
            has(word.as_bytes())
                || (*form == Form::IndexTerm && as_index_terms(&word).any(|it| has(&it)))
        });
        holders.map(|(file, form, _)| (file.as_path(), *form)).collect()
    }
}

/// deja's two folders, and everything in them.
pub fn own_files(home: &Home) -> impl Iterator<Item = PathBuf> {
    let folders = [home.path(".local/share/deja"), home.path(".cache/deja")];
    folders
        .into_iter()
        .filter(|it| it.exists())
        .flat_map(WalkDir::new)
        .map(|entry| entry.unwrap().into_path())
}

fn decompressed_frames(bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    for start in memmem::find_iter(bytes, &ZSTD_MAGIC) {
        let mut frame = zstd::Decoder::with_buffer(&bytes[start..]).unwrap().single_frame();
        // A frame may be partly overwritten, and what it yields until then still counts.
        let _ = frame.read_to_end(&mut text);
    }
    text
}

/// The index stores how much a word shares with the one before it, how much is left, and then that rest.
/// A rest of one or two bytes would be found in any file.
fn as_index_terms(word: &str) -> impl Iterator<Item = Vec<u8>> {
    (1..word.len().saturating_sub(2)).map(|shared| {
        let rest = &word.as_bytes()[shared..];
        [&[shared as u8, rest.len() as u8], rest].concat()
    })
}
