//! Samples are templates, so that no literal here looks like a credential: `{alnum:36}` is filled
//! from a seeded generator, and `«»` encloses what must be masked.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use regex::{Captures, Regex};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::contexts::CONTEXTS;
use super::tokens::TOKENS;
use super::{Redactor, findings};

const MASKED: &str = include_str!("samples/masked.txt");
const KEPT: &str = include_str!("samples/kept.txt");

fn redact(text: &str) -> String {
    Redactor::new(&[]).unwrap().redact(text).to_string()
}

fn fill(template: &str, seed: u64) -> String {
    const ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789abcdefghijklmnopqrstuvwxyz";
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{([a-z]+|base64):([0-9]+)\}").unwrap());
    let mut drawn = 0_u64;
    let draw_field = |field: &Captures| {
        let alphabet = match &field[1] {
            "alnum" => ALPHABET.to_owned(),
            "url" => format!("{ALPHABET}-_"),
            "base64" => format!("{ALPHABET}+/"),
            "upper" => ALPHABET[..36].to_owned(),
            "digits" => ALPHABET[26..36].to_owned(),
            "hex" => ALPHABET[26..42].to_owned(),
            "lower" => ALPHABET[36..].to_owned(),
            other => panic!("no alphabet is called {other}"),
        };
        let draw = |_| {
            drawn += 1;
            let random = xxh3_64_with_seed(&drawn.to_le_bytes(), seed) as usize;
            char::from(alphabet.as_bytes()[random % alphabet.len()])
        };
        (0..field[2].parse::<usize>().unwrap()).map(draw).collect::<String>()
    };
    FIELD.replace_all(template, draw_field).into_owned()
}

/// One sample a line, in which `⏎` is a line break.
fn samples(file: &str) -> impl Iterator<Item = String> {
    let lines = file.lines().filter(|line| !line.is_empty() && !line.starts_with("## "));
    lines.map(|line| line.replace('⏎', "\n"))
}

fn token_samples() -> impl Iterator<Item = String> {
    TOKENS
        .iter()
        .flat_map(|token| token.prefixes().map(|prefix| format!("«{prefix}{}»", token.examples[0])))
}

fn all_samples() -> Vec<String> {
    let contexts = CONTEXTS.iter().flat_map(|context| context.examples.map(str::to_owned));
    let look_alikes = TOKENS.iter().map(|token| token.examples[1].to_owned());
    token_samples()
        .chain(look_alikes)
        .chain(contexts)
        .chain(samples(MASKED))
        .chain(samples(KEPT))
        .collect()
}

/// Describes what went wrong, unless exactly the text in `«»` gets masked.
fn mismatch(sample: &str) -> Option<String> {
    static SECRET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"«[^»]*»|\[redacted:[a-z-]+\]").unwrap());
    let actual = redact(&sample.replace(['«', '»'], ""));
    (SECRET.replace_all(&actual, "█") != SECRET.replace_all(sample, "█"))
        .then(|| format!("{sample:?}\n  became {actual:?}"))
}

#[test]
fn every_rule_masks_its_sample_and_keeps_its_look_alike() {
    let check = |template: &String| {
        let sample = fill(template, 1);
        mismatch(&sample)
            .or_else(|| mismatch(&format!("Then I ran this:\n{sample}\nand it failed.")))
    };
    let mismatches: Vec<_> = all_samples().iter().filter_map(check).collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn tokens_are_found_wherever_a_word_can_start() {
    for frame in ["use <> for now", r"one\n<>\ntwo", "a%3D<>", r"\u001b[1;32m<>", "ключ<>…", "(<>)"]
    {
        for template in token_samples() {
            assert_eq!(mismatch(&frame.replace("<>", &fill(&template, 2))), None);
        }
    }
}

#[test]
fn the_most_specific_kind_names_the_marker() {
    let header = fill("Authorization: Bearer ghp_{alnum:36}", 1);
    assert_eq!(redact(&header), "Authorization: Bearer [redacted:github-token]");
}

#[test]
fn secrets_are_found_inside_base64() {
    let token = fill("ghp_{alnum:36}", 1);
    let encoded = STANDARD.encode(&token);
    assert_eq!(redact(&format!("A={encoded} B")), "A=[redacted:github-token] B");
    assert_eq!(redact(&format!(r"one\n{encoded}")), r"one\n[redacted:github-token]");

    // At every alignment and across line breaks, only the token goes.
    for padding in 0..80 {
        let file =
            format!("# the settings{}\n{token}\nand the rest of the file", ".".repeat(padding));
        let encoded = STANDARD.encode(&file);
        let lines = encoded.as_bytes().chunks(76).flat_map(str::from_utf8);
        let redacted = redact(&Vec::from_iter(lines).join("\n")).replace('\n', "");
        let (before, after) = redacted.split_once("[redacted:github-token]").unwrap();
        let [before, after] = [before, after].map(|part| STANDARD.decode(part).unwrap());
        assert!(before.starts_with(b"# the settings") && after.ends_with(b"rest of the file"));
        assert!(before.len() <= file.find(&token).unwrap() && after.len() <= 25, "{redacted}");
    }
}

#[test]
fn random_values_are_rarely_taken_for_names() {
    let survives = |&seed: &u64| !redact(&fill("key={alnum:32}", seed)).contains("[redacted:");
    assert_eq!((0..2000).filter(survives).count(), 0);
}

#[test]
fn a_finding_is_named_after_its_variable_or_header() {
    for (text, name) in [
        ("export DB_PASSWORD='<>'", Some("DB_PASSWORD")),
        (r#"{\"apiKey\": \"<>\"}"#, Some("apiKey")),
        (r"A=1\nTOKEN=<>", Some("TOKEN")),
        ("curl -H 'Authorization: Bearer <>'", Some("Authorization")),
        ("curl -H 'X-Api-Key: <>'", Some("X-Api-Key")),
        ("DATABASE_URL=postgres://app:<>@db/shop", Some("DATABASE_URL")),
        ("https://example.com/?access_token=<>", Some("access_token")),
        ("deploy --password <>", Some("--password")),
        ("- name: SMTP_PASSWORD\n  value: <>", Some("SMTP_PASSWORD")),
        ("data:\n  smtp: <>", Some("smtp")),
        ("connect to postgres://app:<>@db/shop", None),
        ("it fails with: <>", None),
        ("Output:\n<>", None),
        ("[redacted:github-token] <>", None),
        ("<>", None),
    ] {
        let text = text.replace("<>", "[redacted:credential]");
        assert_eq!(findings(&text).last().unwrap().name, name, "{text}");
    }
}

#[test]
fn escape_sequences_are_stripped_first() {
    let coloured = fill("\x1b[32mSECRET_KEY\x1b[0m={alnum:8}\x1b[1m{alnum:8}\x1b(B", 1);
    assert_eq!(redact(&coloured), "SECRET_KEY=[redacted:credential]");
    assert_eq!(redact("\x1b]8;;file:///a\x1b\\link\x1b]0;title\x07!"), "link!");
    assert_eq!(redact("\x1b]unfinished\nkept"), "unfinished\nkept");
}

#[test]
fn custom_patterns_mask_their_group_or_their_match() {
    let patterns = [r"badge (\d+)", "ACME-[0-9]+", "redacted|custom", "q*"].map(str::to_owned);
    let redacted = Redactor::new(&patterns).unwrap().redact("badge 17, ACME-4");
    assert_eq!(&*redacted, "badge [redacted:custom], [redacted:custom]");
}

#[test]
fn a_bad_pattern_is_named() {
    let error = Redactor::new(&["(open".to_owned()]).unwrap_err();
    assert!(error.to_string().contains("`(open`"));
}

#[test]
fn the_fingerprint_follows_the_patterns() {
    let of = |patterns: [&str; 2]| Redactor::fingerprint(&patterns.map(str::to_owned));
    assert_eq!(of(["a", "bc"]), of(["a", "bc"]));
    assert_ne!(of(["a", "bc"]), of(["ab", "c"]));
}

#[test]
fn shortening_keeps_whole_lines_from_both_ends() {
    let text: String = (0..100).map(|n| format!("line {n:02}\n")).collect();
    let redacted = Redactor::new(&[]).unwrap().redact(&text);
    assert_eq!(redacted.clone().shortened(800), redacted);
    assert_eq!(
        &*redacted.shortened(36),
        "line 00\nline 01\n[… 768 bytes left out …]\nline 98\nline 99\n"
    );
}

#[test]
fn shortening_splits_no_marker_or_character() {
    let redacted = Redactor::new(&[]).unwrap().redact(&"é[redacted:jwt]".repeat(20));
    for limit in 0..redacted.len() {
        let short = redacted.clone().shortened(limit).replace("[redacted:jwt]", "");
        assert!(!short.contains("[r") && !short.contains("t]") && !short.contains(':'), "{short}");
    }
}

/// Pieces of samples, cut anywhere and run together.
fn jumble() -> impl Strategy<Value = String> {
    let piece = (
        select(all_samples()),
        any::<u64>(),
        0..20_usize,
        0..90_usize,
        "[ \n\"'\\\\é€=:\x1b]{0,2}",
    );
    let piece = piece.prop_map(|(template, seed, skip, take, glue)| {
        fill(&template, seed)
            .replace(['«', '»'], "")
            .chars()
            .skip(skip)
            .take(take)
            .chain(glue.chars())
            .collect::<String>()
    });
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn redacting_twice_changes_nothing(text in jumble()) {
        let once = redact(&text);
        prop_assert_eq!(redact(&once), once);
    }

    #[test]
    fn a_planted_secret_never_survives(
        before in jumble(),
        after in jumble(),
        frame in select(&["ghp_<>", "DB_PASSWORD=<>", "\"apiKey\": \"<>\"", "redis://:<>@cache"][..]),
        seed: u64,
    ) {
        let secret = fill("{alnum:35}7", seed);
        let text = format!("{before}\n{}\n{after}", frame.replace("<>", &secret));
        prop_assert!(!redact(&text).contains(&secret[8..28]));
    }
}
