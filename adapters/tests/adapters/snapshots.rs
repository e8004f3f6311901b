//! What each fixture reads as. `INSTA_UPDATE=always` writes the snapshots anew.
//!
//! A snapshot's first line has the adapter's version and a hash of the fixture. A new reading is
//! refused unless one of them has changed too: deja reads an unchanged file again only for a new
//! version, so users' archives would keep the old reading.

use std::path::Path;

use deja_adapters::SHARED_READERS_VERSION;
use xxhash_rust::xxh3::Xxh3;

use crate::support::{Home, fixtures, with_slashes};

fn fixture_hash(fixture: &str) -> u64 {
    let mut hash = Xxh3::new();
    for (path, bytes) in deja_fixtures::contents(fixture).unwrap() {
        hash.update(with_slashes(&path).as_bytes());
        hash.update(&bytes);
    }
    hash.digest()
}

fn recorded(name: &str) -> Option<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/adapters/snapshots");
    let file = std::fs::read_to_string(folder.join(format!("{name}.snap"))).ok()?;
    Some(file.split_once("\n---\n").expect("a snapshot has a header").1.to_owned())
}

fn needs_new_version(recorded: &str, current: &str) -> bool {
    // By lines, since insta stores them with plain line ends.
    let [recorded, current] = [recorded, current].map(|it| Vec::from_iter(it.trim_end().lines()));
    recorded[0] == current[0] && recorded != current
}

#[test]
fn every_fixture_reads_as_its_snapshot() {
    let mut refused = Vec::new();
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        for fixture in fixtures() {
            let (home, name) = (Home::with(&fixture), fixture.replace('/', "."));
            let read = home.snapshot();
            assert!(read.contains("\n## "), "{fixture} has no session");
            let (version, hash) = (home.agent.version, fixture_hash(&fixture));
            let snapshot = format!("adapter version {SHARED_READERS_VERSION}.{version}, fixture {hash:016x}\n{read}");
            match recorded(&name).filter(|recorded| needs_new_version(recorded, &snapshot)) {
                Some(recorded) => {
                    let diff = similar::TextDiff::from_lines(&recorded, &snapshot);
                    println!("{fixture}:\n{}", diff.unified_diff());
                    refused.push(fixture);
                }
                None => insta::assert_snapshot!(name, snapshot),
            }
        }
    });
    assert!(
        refused.is_empty(),
        "{refused:?} now read differently. Raise their agents' versions in agents/mod.rs, as in \
         `Agent::new(..).version(2)`. If only the way of printing has changed, delete the snapshots."
    );
}

#[test]
fn a_new_reading_needs_a_new_version_or_fixture() {
    let recorded = "adapter version 1, fixture a\nold\n";
    assert!(needs_new_version(recorded, "adapter version 1, fixture a\nnew"));
    assert!(!needs_new_version(recorded, "adapter version 1, fixture a\r\nold"));
    assert!(!needs_new_version(recorded, "adapter version 2, fixture a\nnew"));
    assert!(!needs_new_version(recorded, "adapter version 1, fixture b\nnew"));
}
