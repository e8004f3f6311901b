//! Secrets are put together here, so that the repository holds nothing that looks like one.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Claude, Codex, Form, Hermes, Home, NOTHING, Remains, own_files};

const SETTINGS: &str = ".config/deja/deja.toml";

/// Letters and digits that look random, and differ for each seed.
fn noise(seed: u64, length: usize) -> String {
    let alphabet: Vec<char> = ('a'..='z').chain('A'..='Z').chain('0'..='9').collect();
    let hash =
        |position: usize| xxhash_rust::xxh3::xxh3_64_with_seed(&position.to_le_bytes(), seed);
    (0..length).map(|position| alphabet[hash(position) as usize % alphabet.len()]).collect()
}

fn token(seed: u64) -> String {
    format!("ghp_{}", noise(seed, 36))
}

/// Not even a piece of the secret may be printed or stored.
#[track_caller]
fn assert_masked(home: &Home, id: &str, secret: &str) {
    let commands: [&[&str]; 5] = [
        &["show", id, "--full"],
        &["show", id, "--json"],
        &["resume", id, "--json"],
        &["list"],
        &["search", "redacted"],
    ];
    let printed = commands.map(|command| home.ok(command).to_string()).concat();
    assert!(printed.contains("[redacted:"), "{printed}");
    let remains = Remains::of(home);
    for piece in secret.as_bytes().chunks_exact(10).map(|piece| str::from_utf8(piece).unwrap()) {
        assert!(!printed.contains(piece), "{printed}");
        remains.assert_none(piece);
    }
}

#[test]
fn a_secret_is_masked_wherever_any_agent_wrote_it() {
    let home = Home::new();
    let secret = token(1);
    let text = format!("kumquat {secret}{}", " and so on".repeat(30));
    let path = format!("/work/{secret}");
    Claude::new(&home, "s1")
        .cwd(&path)
        .user(&text)
        .assistant(&text)
        .command(&text, &text, 1)
        .edit(&path, &text)
        .title(&text);
    Codex::new(&home, "s2").user(&text).command(&text, &text, 1).edit(&path, &text).title(&text);
    let hermes = Hermes::new(&home);
    hermes.session("s3").say("s3", "user", &text).command("s3", &text, &text, 1);
    hermes.execute(&format!("UPDATE sessions SET title = '{text}', git_branch = '{secret}'"));

    for id in ["s1", "s2", "s3"] {
        assert_masked(&home, id, &secret);
    }
    let forms = Remains::of(&home).forms("kumquat");
    assert_eq!(forms, [Form::Plain, Form::Compressed, Form::IndexTerm].into());
}

#[test]
fn a_search_finds_the_words_around_a_secret_and_nothing_of_it() {
    let home = Home::new();
    let secret = token(2);
    Claude::new(&home, "s1").user(&format!("kumquat:{secret},walrus"));
    let (start, end) = secret.split_at(20);

    assert_eq!(home.search(&["kumquat walrus"]), ["s1"]);
    for query in [&[&secret[..]][..], &[start], &[end], &["--re", start]] {
        assert_eq!(home.search(query), NOTHING, "{query:?}");
    }
    let misspelt = format!("{}x", &secret[..secret.len() - 1]);
    assert_snapshot!(home.ok(&[&misspelt]), @"deja: no match in 1 session");
}

#[test]
fn a_warning_about_a_damaged_line_does_not_quote_it() {
    let home = Home::new();
    let secret = token(3);
    let session = Claude::new(&home, "s1").user("hello");
    let sound = fs::read_to_string(session.path()).unwrap();
    let wrong_shape = json!({"type": "user", "message": secret, "isSidechain": secret});
    home.write(session.path(), format!("{sound}{{\"{secret}\" oops\n{wrong_shape}\n"));

    let printed = format!("{}{}", home.ok(&["index"]), home.ok(&["sources", "--json"]));
    assert!(printed.contains("warning:") && !printed.contains(&secret[4..]), "{printed}");
    Remains::of(&home).assert_none(&secret[4..]);
}

#[test]
fn a_secret_is_masked_before_the_text_around_it_is_cut() {
    let home = Home::new();
    let secret = token(4);
    home.write(SETTINGS, "tool_output_limit = 200");
    let across_both_cuts = format!("{0}{secret}{1}{secret}{0}", ".".repeat(70), ".".repeat(500));
    let session = Claude::new(&home, "s1").command("env", &across_both_cuts, 0).user(&secret);
    for (number, length) in (20..220).step_by(20).enumerate() {
        session.subagent(&number.to_string()).user(&format!("{}{secret}", ".".repeat(length)));
    }

    assert_masked(&home, "s1", &secret);
    assert!(home.transcript("s1")[1].contains("bytes left out"));
}

#[test]
fn escapes_and_colours_do_not_hide_a_secret() {
    let home = Home::new();
    let secret = token(5);
    let (start, end) = secret.split_at(12);
    let nested = json!({"body": json!({"log": format!("first\n{secret}")}).to_string()});
    let output =
        format!("{nested}\n\x1b[31m{start}\x1b[1m{end}\x1b[0m\n{secret} {secret} {secret}");
    Claude::new(&home, "s1").command("cat log", &output, 0);

    assert_masked(&home, "s1", &secret);
    assert_snapshot!(home.transcript("s1")[1], @r#"
    tool: {"body":"{\"log\":\"first\\n[redacted:github-token]\"}"}
    [redacted:github-token]
    [redacted:github-token] [redacted:github-token] [redacted:github-token]
    "#);
}

#[test]
fn a_weak_password_is_known_by_its_place() {
    let home = Home::new();
    let places = [
        "DB_PASS=VALUE",
        "gpg --passphrase VALUE notes.gpg",
        "password \"VALUE\"",
        "postgres://app:VALUE@db/shop",
        "Server=db;User Id=app;Password=VALUE;",
    ];
    let session = Claude::new(&home, "s1");
    for value in ["k9z", "w!n7%r*x", "пароль7ü"] {
        session.user(&places.join("\n").replace("VALUE", value));
    }

    let transcript = home.transcript("s1");
    assert_eq!(transcript, [&transcript[0][..]; 3]);
    assert_snapshot!(transcript[0], @r#"
    user: DB_PASS=[redacted:credential]
    gpg --passphrase [redacted:credential] notes.gpg
    password "[redacted:credential]"
    postgres://app:[redacted:url-credentials]@db/shop
    Server=db;User Id=app;Password=[redacted:credential];
    "#);
}

#[test]
fn a_private_key_is_masked_without_its_end_and_with_line_numbers() {
    let home = Home::new();
    let header = format!("-----BEGIN RSA {} KEY-----", "PRIVATE");
    let (first, second) = (noise(6, 64), noise(7, 64));
    Claude::new(&home, "s1")
        .command("head -3 key", &format!("{header}\n{first}\n{second}"), 0)
        .command("cat -n key", &format!("     1\t{header}\n     2\t{first}\n     3\t{second}"), 0);

    assert_masked(&home, "s1", &first);
    assert_masked(&home, "s1", &second);
}

#[test]
fn what_only_resembles_a_secret_is_kept() {
    let home = Home::new();
    let text = "commit 9fceb02d0ae598e95dc970b74767f19372d61af8\n\
                request 3f2a9c1e-7b4d-4e0a-9c55-1d2e3f4a5b6c in /tmp/tmp.Xk3Jd9Qw2L\n\
                max_tokens=4096\n\
                token = next_token()\n\
                curl -H \"Authorization: Bearer $API_KEY\"\n\
                read the password policy";
    Claude::new(&home, "s1").user(text);
    assert_eq!(home.transcript("s1"), [format!("user: {text}")]);
}

#[test]
fn masked_text_that_is_pasted_back_stays_as_it_is() {
    let home = Home::new();
    let text = format!("{} DB_PASS={1} https://app:{1}@db/", token(8), noise(9, 12));
    Claude::new(&home, "s1").user(&text);
    let masked = home.transcript("s1");
    assert_eq!(masked[0].matches("[redacted:").count(), 3);

    Claude::new(&home, "s2").user(masked[0].strip_prefix("user: ").unwrap());
    assert_eq!(home.transcript("s2"), masked);
}

#[test]
fn a_secret_at_the_end_of_a_huge_line_is_masked() {
    let home = Home::new();
    let secret = token(10);
    let line = format!("token {} {secret}", ".".repeat(10 << 20));
    Claude::new(&home, "s1").command("cat bundle.js", &line, 0);
    assert_masked(&home, "s1", &secret);
}

#[test]
fn the_users_patterns_mask_a_match_or_its_first_group() {
    let home = Home::new();
    home.write(SETTINGS, r"redact_patterns = ['ACME-\d+', 'badge (\w+)']");
    Claude::new(&home, "s1").user("ACME-4711 lost badge kumquat today");

    assert_snapshot!(home.transcript("s1")[0], @"user: [redacted:custom] lost badge [redacted:custom] today");
    Remains::of(&home).assert_none("kumquat");
}

#[test]
fn a_new_pattern_reaches_a_session_that_was_already_read() {
    let home = Home::new();
    Claude::new(&home, "s1").user("badge kumquat").title("kumquat");
    assert_eq!(home.search(&["kumquat"]), ["s1"]);

    home.write(SETTINGS, "redact_patterns = ['kumquat']");
    assert_eq!(home.transcript("s1"), ["user: badge [redacted:custom]"]);
    Remains::of(&home).assert_none("kumquat");
}

#[test]
fn nothing_is_stored_under_a_broken_pattern() {
    let home = Home::new();
    home.write(SETTINGS, "redact_patterns = ['badge (']");
    Claude::new(&home, "s1").user("badge kumquat");

    assert_snapshot!(home.run(&["list"]), @"
    error: in ~/.config/deja/deja.toml: the redaction pattern `badge (` is not a valid regular expression: unclosed group
    [exit 1]
    ");
    Remains::of(&home).assert_none("kumquat");
}

#[test]
#[cfg(unix)]
fn files_are_private_under_a_lax_umask() {
    let home = Home::new();
    Claude::new(&home, "s1").user("hello");
    let script = ["-c", "umask 022 && \"$0\" index", env!("CARGO_BIN_EXE_deja")];
    assert!(home.program("sh").args(script).output().unwrap().status.success());

    assert!(own_files(&home).any(|path| path.ends_with("archive.sqlite")));
    for path in own_files(&home) {
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{}", path.display());
    }
}
