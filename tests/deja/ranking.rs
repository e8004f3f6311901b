//! Which session comes first.

use std::fs;

use jiff::{Timestamp, ToSpan};

use crate::support::{Claude, Codex, Hermes, Home, sorted};

fn days_ago(days: i64) -> String {
    (Timestamp::now() - (24 * days).hours()).to_string()
}

#[test]
fn words_in_one_turn_beat_words_in_nearby_turns_which_beat_distant_ones() {
    let home = Home::new();
    let distant = Claude::new(&home, "distant").user("the walrus");
    (0..5).for_each(|_| _ = distant.assistant("so"));
    distant.user("one penguin");
    Claude::new(&home, "nearby").user("a walrus").assistant("a penguin");
    Claude::new(&home, "together").user("penguin and walrus").assistant("so");
    assert_eq!(home.search(&["walrus penguin"]), ["together", "nearby", "distant"]);
}

#[test]
fn a_title_beats_speech_which_beats_output() {
    let home = Home::new();
    Claude::new(&home, "output").user("one").command("make", &"walrus ".repeat(20), 0);
    Claude::new(&home, "speech").user("two").assistant("there was a walrus in the build somewhere");
    Claude::new(&home, "title").user("three").title("Walrus trouble");
    assert_eq!(home.search(&["walrus"]), ["title", "speech", "output"]);
}

#[test]
fn a_short_session_on_the_subject_beats_one_that_mentions_everything() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    hermes.session("huge").execute(
        "WITH RECURSIVE turn(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM turn WHERE n < 5000)
         INSERT INTO messages (session_id, role, content, timestamp) SELECT 'huge', 'user',
             iif(n % 1000 = 0, 'also check the certificate for renewal', 'now look at topic' || n), 1772442000 FROM turn",
    );
    Claude::new(&home, "short")
        .user("why did renewal of the certificate fail?")
        .assistant("The certificate needs port 80 for renewal.");
    assert_eq!(home.search(&["certificate renewal"]), ["short", "huge"]);
}

/// Long sessions whose output holds nearly every word, as real ones do, each with its own subject.
fn long_sessions() -> Home {
    let subjects = [
        (
            "pool",
            "Requests hang when the connection pool is exhausted",
            "I capped the pool and added a timeout.",
        ),
        (
            "avatar",
            "Uploading a large avatar crashes the resize worker",
            "The worker now streams the image.",
        ),
        (
            "invoice",
            "Invoices round tax wrongly for Swiss customers",
            "Tax is now rounded to five cents.",
        ),
        ("release", "Cut a release and write the changelog", "The release is tagged."),
    ];
    let home = Home::new();
    let every_word = "requests hang connection exhausted under heavy load uploading large picture crashes worker \
                      customers overcharged tax rounding wrongly mismatched types expected found";
    for (id, prompt, reply) in subjects {
        let session = Claude::new(&home, id).user(prompt).assistant(reply);
        for word in every_word.split(' ').filter(|_| id == "release") {
            session.command("git log", &format!("{word} {}", "and so on ".repeat(30)), 0);
        }
    }
    let error = "error[E0308]: mismatched types: expected `Cents`, found `f64`";
    Claude::new(&home, "build").user("build it").command("cargo build", error, 101);
    Claude::new(&home, "talk")
        .user("which types are expected here?")
        .assistant("I found no error, only cents.");
    home
}

#[test]
fn the_session_on_the_subject_beats_a_long_one_whose_output_has_every_word() {
    let home = long_sessions();
    for (query, first, tier) in [
        ("requests hang under heavy load", "pool", "relevance"),
        ("large picture crashes the worker", "avatar", "relevance"),
        ("customers overcharged by tax rounding", "invoice", "relevance"),
        ("error[E0308]: mismatched types: expected `Cents`, found `f64`", "build", "exact"),
        ("E0308", "build", "exact"),
        ("\"mismatched types\"", "build", "exact"),
        ("heavy load", "release", "exact"),
    ] {
        let hit = home.json(&["search", query])["hits"][0].take();
        assert_eq!((&hit["session"]["id"], &hit["tier"]), (&first.into(), &tier.into()), "{query}");
    }
}

#[test]
fn a_session_with_every_word_can_be_paged_to_when_others_outrank_it() {
    let home = long_sessions();
    let query = "requests hang under heavy load";
    let first_page = home.json(&["search", query, "--limit", "1"]);
    assert_eq!((&first_page["total"], &first_page["capped"]), (&1.into(), &true.into()));
    home.ok(&[query, "--limit", "1"]).assert_says("1 session with every word; --offset 1");
    assert_eq!(home.search(&[query, "--offset", "1"]), ["release"]);
}

#[test]
fn neighbouring_words_beat_the_same_words_far_apart() {
    let home = Home::new();
    Claude::new(&home, "a").user("the rate of one two three four five six has a limit");
    Claude::new(&home, "b").user("the one two three four five six has a rate of limit");
    Claude::new(&home, "c").user("the limit of one two three four five six has a rate");
    assert_eq!(home.search(&["rate limit"])[0], "b");
}

#[test]
fn recency_breaks_ties_and_a_resumed_session_is_recent() {
    let home = Home::new();
    Claude::new(&home, "resumed").at(&days_ago(300)).user("walrus").at(&days_ago(1)).user("so");
    Claude::new(&home, "middle").at(&days_ago(20)).user("walrus").user("so");
    Claude::new(&home, "old").at(&days_ago(200)).user("walrus").user("so");
    assert_eq!(home.search(&["walrus"]), ["resumed", "middle", "old"]);
    assert_eq!(home.search(&["walrus", "--since", "1w"]), ["resumed"]);

    Claude::new(&home, "newest").at(&days_ago(0)).command("make", "walrus", 0);
    assert_eq!(home.search(&["walrus"])[3], "newest");
    assert_eq!(home.search(&["walrus", "--sort", "date"]), ["newest", "resumed", "middle", "old"]);
}

#[test]
fn a_date_agent_or_project_in_plain_words_is_a_boost() {
    let home = Home::new();
    Claude::new(&home, "march").at("2025-03-10T09:00:00Z").user("a migration");
    Claude::new(&home, "week").at(&days_ago(7)).user("one migration");
    Claude::new(&home, "newest").at(&days_ago(-30)).user("migration");
    Codex::new(&home, "billing").cwd("/work/billing").user("the migration");
    Hermes::new(&home).session("chat").say("chat", "user", "that migration");
    for (query, first) in [
        ("migration in March 2025", "march"),
        ("the migration last week", "week"),
        ("hermes session about the migration", "chat"),
        ("billing migration", "billing"),
    ] {
        let results = home.json(&["search", query]);
        assert_eq!(results["hits"][0]["session"]["id"], first, "{query}");
        assert_eq!((&results["total"], &results["tier"]), (&5.into(), &"exact".into()), "{query}");
    }
}

#[test]
fn a_named_day_leads_the_minutes_just_after_it() {
    let home = Home::new();
    Claude::new(&home, "before").at("2025-03-07T12:00:00Z").user("walrus");
    Claude::new(&home, "within").at("2025-03-10T00:00:05Z").user("walrus");
    Claude::new(&home, "after").at("2025-03-11T00:00:00Z").user("walrus");
    assert_eq!(home.search(&["walrus 10 March 2025"]), ["within", "after", "before"]);
}

#[test]
fn runs_of_one_job_fill_neither_a_page_nor_the_list_and_filters_come_before_the_limit() {
    let home = Home::new();
    Claude::new(&home, "real").at("2020-01-01T00:00:00Z").command(
        "df",
        "the backup disk is full",
        0,
    );
    Hermes::new(&home).execute(
        "WITH RECURSIVE run(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM run WHERE n < 500)
         INSERT INTO sessions (id, source, started_at) SELECT 'cron_' || n, 'cron', 1772442000 + n FROM run;
         INSERT INTO messages (session_id, role, content, timestamp) SELECT id, 'user', 'check backup ' || started_at, started_at FROM sessions",
    );
    assert_eq!(home.search(&["backup"]), ["cron_500", "cron_499", "cron_498", "real"]);
    assert_eq!(home.json(&["search", "backup"])["total"], 501);
    assert_eq!(home.list(&[]), ["cron_500", "real"]);

    let all = home.search(&["backup", "--all"]);
    assert_eq!(all.len(), 501);
    assert_eq!(
        home.search(&["backup", "--all", "--offset", "195", "--limit", "10"]),
        all[195..205]
    );
    assert_eq!(home.search(&["backup", "--limit", "1", "--agent", "claude"]), ["real"]);
}

#[test]
fn dejas_own_answers_and_the_asking_session_never_beat_the_source() {
    let mut home = Home::new();
    Claude::new(&home, "source").user("look").command(
        "make",
        "the walrus deadlock is in pool.py",
        1,
    );
    let answer = home.ok(&["walrus deadlock"]).stdout;
    Claude::new(&home, "quoting").command("cd /x && deja \"walrus deadlock\"", &answer, 0);
    Claude::new(&home, "recalling").user("<deja-recall>walrus deadlock</deja-recall>");
    assert_eq!(home.search(&["walrus deadlock"]), ["source"]);

    Codex::new(&home, "asking").user("find the walrus deadlock");
    home.set("CODEX_THREAD_ID", "asking");
    assert_eq!(home.search(&["walrus deadlock"]), ["source", "asking"]);
}

#[test]
fn a_repository_takes_in_its_subfolders_and_worktrees_but_not_its_namesakes() {
    let home = Home::new();
    fs::create_dir_all(home.path("api/.git")).unwrap();
    home.write(
        "feature/.git",
        format!("gitdir: {}\n", home.path("api/.git/worktrees/feature").display()),
    );
    for (id, folder) in
        [("root", "api"), ("below", "api/src"), ("tree", "feature"), ("other", "api2")]
    {
        Claude::new(&home, id).cwd(home.path(folder)).user("walrus");
    }
    assert_eq!(sorted(home.search(&["walrus", "--project", "api"])), ["below", "root", "tree"]);
    let here = home.finished(
        home.deja(&["list", "--here"]).current_dir(home.path("feature")).output().unwrap(),
    );
    assert_eq!(here.stdout.lines().count(), 3, "{here}");
    assert!(!here.stdout.contains("other"));
}
