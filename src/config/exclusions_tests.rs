//! No spelling of an excluded folder gets past its rule.

use deja_adapters::{Environment, Platform};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use unicode_normalization::UnicodeNormalization;

use super::{Privacy, ProjectRule};
use crate::model::{PrivacyKind, PrivacyRule, Session};

/// Ways to write the root of drive D, each with the separator that goes with it.
const DRIVE: &[(&str, &str)] = &[
    (r"D:\", r"\"),
    ("D:/", "/"),
    (r"D:\", "/"),
    ("D:/", r"\"),
    (r"\\?\D:\", r"\"),
    (r"\\.\D:\", r"\"),
    ("//?/D:/", "/"),
    (r"\\localhost\D$\", r"\"),
    (r"\\wsl$\Ubuntu\mnt\d\", r"\"),
    ("/mnt/d/", "/"),
    ("/cygdrive/d/", "/"),
    ("/d/", "/"),
    ("/D:/", "/"),
];
const SHARE: &[(&str, &str)] =
    &[(r"\\nas\team\", r"\"), (r"\\?\UNC\nas\team\", r"\"), ("//nas/team/", "/")];
const LINUX: &[(&str, &str)] =
    &[("/home/", "/"), (r"\\wsl$\Ubuntu\home\", r"\"), ("//wsl.localhost/Debian/home/", "/")];
const MACOS: &[(&str, &str)] = &[("/Users/", "/"), ("/System/Volumes/Data/Users/", "/")];
const MACOS_TEMP: &[(&str, &str)] = &[("/tmp/", "/"), ("/private/tmp/", "/")];
const NAMES: &[&str] = &["work", "Client A", "café", "οδός", "a.b", "x", "[id]", "日本"];

fn hides_on(platform: Platform, rule: &str, folder: &str) -> bool {
    let kind = PrivacyKind::ExcludeProjects;
    let rule = PrivacyRule { kind, text: rule.to_owned(), file: None, is_held: false };
    let privacy = Privacy::new([rule].into_iter(), Vec::new());
    let environment = Environment { platform, ..Environment::new("/mnt/c/Users/dana") };
    let session = Session { cwd: Some(folder.to_owned()), ..Session::default() };
    ProjectRule::all(kind, &privacy, &environment)[0].matches(&session)
}

fn hides(rule: &str, folder: &str) -> bool {
    hides_on(Platform::Linux, rule, folder)
}

/// Each bit of `style` changes the spelling in one way.
fn spelt((root, separator): (&str, &str), names: &[&str], style: u8) -> String {
    let has = |bit: u8| style >> bit & 1 == 1;
    let between = match (has(0), has(1)) {
        (false, false) => separator.to_owned(),
        (false, true) => separator.repeat(2),
        (true, false) => format!("{separator}.{separator}"),
        (true, true) => format!("{separator}up{separator}..{separator}"),
    };
    let path = format!("{root}{}{}", names.join(&between), if has(2) { separator } else { "" });
    let path = if has(3) { path.to_uppercase() } else { path };
    let path = if has(4) { path.to_lowercase() } else { path };
    if has(5) { path.nfd().collect() } else { path }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(22), cases: 2000, failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_spelling_of_an_excluded_folder_gets_through(
        (of_rule, of_folder) in select(&[DRIVE, DRIVE, SHARE, LINUX, MACOS, MACOS_TEMP][..])
            .prop_flat_map(|roots| (select(roots), select(roots))),
        names in prop::collection::vec(select(NAMES), 1..4),
        beneath in prop::collection::vec(select(NAMES), 0..3),
        styles: [u8; 2],
    ) {
        let rule = spelt(of_rule, &names, styles[0]);
        let folder = spelt(of_folder, &[&names[..], &beneath].concat(), styles[1]);
        prop_assert!(hides(&rule, &folder), "{rule} {folder}");
        prop_assert!(hides(&names.join(of_rule.1), &folder), "{names:?} {folder}");

        let neighbour = format!("{}2", spelt(of_folder, &names, styles[1] & !0b100));
        prop_assert!(!hides(&rule, &neighbour), "{rule} {neighbour}");
    }
}

#[test]
fn globs_homes_and_whole_drives_work_on_windows_paths() {
    for rule in ["client-*", r"C:\Users\*\Client-?", r"~\client-a", r"%UserProfile%\client-a", "c:"]
    {
        assert!(hides(rule, r"C:\Users\Dana\Client-A.\web"), "{rule}");
        assert!(!hides(rule, r"D:\Users\Dana\shop"), "{rule}");
    }
}

#[test]
fn a_rule_still_matches_the_path_as_it_is_written() {
    for rule in ["/", "/mnt", "mnt", "/mnt/*/shop"] {
        assert!(hides(rule, "/mnt/c/shop"), "{rule}");
    }
    assert!(!hides("/mnt", "/w/shop") && !hides("c", r"C:\shop"));
}

#[test]
fn on_windows_a_path_without_a_drive_is_on_any() {
    assert!(hides_on(Platform::Windows, r"\work", r"E:\Work\shop"));
    assert!(!hides_on(Platform::Linux, "/work", r"E:\Work\shop"));
}

#[test]
fn backslashes_that_toml_took_for_escapes_still_count() {
    assert!(hides("C:\temp\new", r"C:\temp\new\shop"));
}
