//! `deja.toml`: exclusions, further stores, patterns, limits and scratch files.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use insta::assert_snapshot;

use crate::support::{Claude, Codex, Hermes, Home, NOTHING, Remains, sorted};

fn set(home: &Home, settings: &str) {
    home.write(".config/deja/deja.toml", settings);
}

#[test]
fn a_mistake_is_named_without_quoting_a_value() {
    let home = Home::new();
    let error = |settings| {
        set(&home, settings);
        home.run(&["list"]).to_string()
    };
    assert!(
        error("\u{feff}temp_dir = '/x'\r\nexclude_project = []")
            .contains("deja.toml, line 2: unknown field `exclude_project`")
    );
    assert!(error("exclude_agents = ['clod']").contains("there is no agent `clod`"));
    assert_snapshot!(error("hermes_postgres = 'password=walrus'"), @r"
    error: ~/.config/deja/deja.toml, line 1: invalid type: string, expected a sequence
    [exit 1]
    ");
}

#[test]
fn an_exclusion_hides_at_once_and_destroys_nothing() {
    let home = Home::new();
    let only_copy = Claude::new(&home, "hidden").cwd("/work/client-a/src").user("walrus");
    Claude::new(&home, "shown").user("walrus");
    Codex::new(&home, "other").cwd("/work/billing").user("walrus");
    home.ok(&["index"]);
    fs::remove_file(only_copy.path()).unwrap();

    set(&home, "exclude_projects = ['Client-*']\nexclude_agents = ['codex']");
    assert_eq!(home.search(&["walrus"]), ["shown"]);
    assert_eq!(home.search(&["--re", "wal.us"]), ["shown"]);
    assert_eq!(home.list(&["--all"]), ["shown"]);
    home.run(&["show", "hidden"]).assert_says("no session is called");
    home.ok(&["index", "--rebuild"]);

    set(&home, "");
    assert_eq!(sorted(home.search(&["walrus"])), ["hidden", "other", "shown"]);
}

#[test]
fn an_excluded_session_is_not_stored_until_the_rule_goes() {
    let home = Home::new();
    set(&home, "exclude_projects = ['~/private/']");
    let private =
        Claude::new(&home, "s1").cwd(home.path("private/notes")).user("walrus").title("walrus");
    let hermes = Hermes::new(&home);
    hermes.session("s2").say("s2", "user", "walrus");
    hermes.execute(&format!("UPDATE sessions SET cwd = '{}'", home.path("private").display()));
    Claude::new(&home, "s3").cwd(home.path("private2")).user("penguin");
    assert_eq!(home.ok(&["index"]).stderr, "");
    private.cwd("/elsewhere").user("walrus again");
    hermes.say("s2", "user", "walrus again");
    assert_eq!(home.list(&["--all"]), ["s3"]);
    Remains::of(&home).assert_none("walrus");

    set(&home, "exclude_projects = ['privte']");
    home.ok(&["index"]).assert_says("the exclusion `privte` matches no session");
    for id in ["s1", "s2"] {
        assert_eq!(home.transcript(id), ["user: walrus", "user: walrus again"]);
    }
}

#[test]
fn the_subagents_of_an_excluded_session_are_excluded_wherever_they_run() {
    let home = Home::new();
    let session = |id| Claude::new(&home, id).cwd("/work/client");
    let stored = session("stored").user("plan");
    stored.subagent("a").cwd("/tmp/build").user("walrus");
    home.ok(&["index"]);

    set(&home, "exclude_projects = ['client']");
    let (early, late) = (session("early").user("plan"), session("late"));
    late.subagent("b").cwd("/tmp/build").user("walrus");
    home.ok(&["index"]);
    late.user("plan");
    early.subagent("c").cwd("/tmp/build").user("walrus narwhal");
    assert_eq!(home.list(&["--all"]), NOTHING);
    Remains::of(&home).assert_none("narwhal");

    fs::remove_file(late.path()).unwrap();
    set(&home, "exclude_projects = ['client', 'other']");
    assert_eq!(home.search(&["walrus"]), NOTHING);
    set(&home, "exclude_projects = ['other']");
    assert_eq!(home.list(&["--all"]).len(), 5);
}

#[test]
fn a_hidden_session_can_still_be_forgotten() {
    let home = Home::new();
    Claude::new(&home, "s1").user("walrus");
    home.ok(&["index"]);
    set(&home, "exclude_projects = ['shop']");
    home.ok(&["forget", "--project", "shop", "--yes"]).assert_says("Forgot 1 session");
    Remains::of(&home).assert_none("walrus");
}

#[test]
fn further_roots_are_read_and_a_backup_is_not_resumed() {
    let home = Home::new();
    Claude::new(&home, "s1").user("walrus");
    Claude::in_folder(&home, "second/projects/p", "s2").user("walrus");
    Hermes::in_folder(&home, "backup").session("s3").say("s3", "user", "walrus");
    set(
        &home,
        "roots = [{ agent = 'claude', path = '~/second' }, { agent = 'hermes', path = '~/backup', backup = true }]",
    );
    assert_eq!(sorted(home.search(&["walrus"])), ["s1", "s2", "s3"]);
    home.ok(&["resume", "s2"]).assert_says("CLAUDE_CONFIG_DIR=~/second claude");
    home.run(&["resume", "s3"]).assert_says("only in a backup");

    home.rename("second", "unmounted");
    home.ok(&["list"]).assert_says("the setting `roots` names ~/second, which does not exist");
    assert_eq!(home.deleted(), ["s3"]);
}

#[test]
fn a_new_pattern_reaches_a_deleted_session_down_to_the_bytes() {
    let home = Home::new();
    let text = format!("the badge is zq77walrus. {}", "filler ".repeat(50));
    let gone =
        Claude::new(&home, "s1").user(&text).edit("/zq77walrus.txt", &text).title("zq77walrus");
    Claude::new(&home, "s2").user("zq77walrus");
    home.ok(&["index"]);
    fs::remove_file(gone.path()).unwrap();
    Claude::new(&home, "s2").user("more");

    set(&home, r"redact_patterns = ['zq\d+\w+']");
    assert!(home.transcript("s1")[0].starts_with("user: the badge is [redacted:custom]."));
    assert_eq!(home.transcript("s2"), ["user: [redacted:custom]", "user: more"]);
    assert_eq!(home.search(&["badge"]), ["s1"]);
    Remains::of(&home).assert_none("zq77walrus");
}

#[test]
fn a_new_output_limit_replaces_what_was_cut() {
    let home = Home::new();
    Claude::new(&home, "s1").command(
        "make",
        &format!("{0}walrus\n{0}", "filler line\n".repeat(200)),
        0,
    );
    set(&home, "tool_output_limit = 500");
    assert_eq!(home.search(&["walrus"]), NOTHING);
    home.ok(&["show", "s1", "--full"]).assert_says("bytes left out");
    set(&home, "");
    assert_eq!(home.search(&["walrus"]), ["s1"]);
    assert_eq!(home.transcript("s1").len(), 2);
}

#[test]
fn scratch_files_are_swept_only_within_our_own_folder() {
    let mut home = Home::new();
    home.set("TMPDIR", home.path("unused"));
    set(&home, "temp_dir = '~/scratch'");
    let ours = format!("scratch/deja-{}", deja_platform::permissions::user_id());
    deja_platform::permissions::create_private_folder(&home.path(&ours)).unwrap();
    let make = |path: &str, hours: u64| {
        let file = home.write(path, "x");
        File::options()
            .write(true)
            .open(&file)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_hours(hours))
            .unwrap();
        file
    };
    let swept = [
        make(&format!("{ours}/old.db"), 73),
        make(&format!("{ours}/old.db-wal"), 80),
        make(&format!("{ours}/sqlite-killed/db"), 0),
    ];
    let kept = [
        make(&format!("{ours}/mixed.db"), 80),
        make(&format!("{ours}/mixed.db-wal"), 71),
        make(&format!("{ours}/sqlite-in-use/db"), 0),
        make("scratch/theirs", 500),
    ];
    let in_use =
        deja_platform::fs::folder_lock(&home.path(format!("{ours}/sqlite-in-use"))).unwrap();
    in_use.lock().unwrap();
    home.ok(&["list"]);
    assert_eq!(swept.map(|file| file.exists()), [false; 3]);
    assert_eq!(kept.map(|file| file.exists()), [true; 4]);
    assert!(!home.path("unused").exists());
}
