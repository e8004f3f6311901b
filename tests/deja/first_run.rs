//! What a new user meets: the help, the welcome, and a mistyped command.

use crate::support::{Claude, Home};

#[test]
fn the_short_help_fits_two_screens_and_the_long_one_has_every_option() {
    let home = Home::new();
    let short = home.ok(&["-h"]).stdout;
    assert!(short.lines().count() <= 48, "{short}");
    assert!(short.lines().all(|line| line.chars().count() <= 80), "{short}");
    assert!(short.find("Examples:") < short.find("Find, read and resume:"));

    let long = home.ok(&["--help"]).stdout;
    assert!(long.contains("  hook-log ") && long.contains("--since <TIME>"), "{long}");
    assert_eq!(home.ok(&["help"]).stdout, long);
    assert_eq!(home.ok(&["some", "words", "-h"]).stdout, short);
    assert!(home.ok(&["help", "show"]).stdout.contains("Usage: deja show"));
}

#[test]
fn a_mistyped_command_is_still_a_search_and_gets_a_hint() {
    let home = Home::new();
    Claude::new(&home, "slip").user("I typed lsit, and lost my place");
    let hint = |words: &[&str]| {
        let said = home.run(words).stderr;
        said.lines().find_map(|line| Some(line.strip_prefix("hint: did you mean ")?.to_owned()))
    };
    assert_eq!(home.json(&["lsit"])["total"], 1);
    assert_eq!(hint(&["lsit"]).unwrap(), "`deja list`?");
    assert_eq!(hint(&["resum", "3f2a"]).unwrap(), "`deja resume`?");
    assert_eq!(hint(&["improt", "--bogus"]).unwrap(), "`deja import`?");
    // A word that the history has, one that is too short to tell, and one that is plainly a search.
    assert_eq!([&["lost"][..], &["fox"], &["search", "lsit"]].map(hint), [None, None, None]);
}

#[cfg(unix)]
#[test]
fn the_first_run_on_a_terminal_says_what_it_found_once() {
    use crate::support::Terminal;

    let home = Home::new();
    let screen = |words: &[&str]| Terminal::run(&home, words).exits_with(0).received();
    assert!(!screen(&["list"]).contains("Try next"));

    Claude::new(&home, "one").user("walrus");
    assert!(!home.ok(&["list"]).stderr.contains("Try next"));
    let first = screen(&["walrus"]);
    for words in [
        "deja found 1 session: 1 from Claude Code.",
        "Try next:",
        "Claude Code deletes sessions after 30 days.",
        "deja watch --install",
    ] {
        assert!(first.contains(words), "{first}");
    }
    assert!(!screen(&["walrus"]).contains("Try next"));
}

#[cfg(unix)]
#[test]
fn a_deja_in_a_runner_s_cache_installs_nothing_and_one_from_npm_knows_its_launcher() {
    let mut home = Home::new();
    let copy_to = |home: &Home, file: &str| {
        let file = home.write(file, "");
        std::fs::remove_file(&file).unwrap();
        // A file that this process had open for writing could not be run.
        assert!(
            home.program("cp")
                .arg(env!("CARGO_BIN_EXE_deja"))
                .arg(&file)
                .status()
                .unwrap()
                .success()
        );
        file
    };
    let run = |home: &Home, program, words: &[&str]| {
        home.finished(home.program(program).args(words).output().unwrap())
    };

    let cached = copy_to(&home, ".npm/_npx/1/deja");
    for words in [["watch", "--install"], ["install", "claude"]] {
        run(&home, cached.clone(), &words).assert_says("this deja is in the cache of `npx`");
    }
    assert!(!home.path(".config").exists());

    let package = "lib/node_modules/deja-history";
    let installed = copy_to(&home, &format!("{package}/node_modules/deja-history-linux-x64/deja"));
    let launcher = home.script(format!("{package}/deja.mjs"), "");
    std::fs::create_dir(home.path("bin")).unwrap();
    std::os::unix::fs::symlink(launcher, home.path("bin/deja")).unwrap();
    home.set("PATH", home.path("bin"));
    assert!(!run(&home, installed, &["doctor"]).stdout.contains("another deja"));
    home.ok(&["doctor"]).assert_says("another deja");
}
