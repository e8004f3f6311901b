//! `blame --commit` and `blame --pr`, on repositories that git makes.

use std::fs;

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{each, ids};
use crate::support::{Claude, Codex, Home, NOTHING, Run};

const POOL: &str = "POOL_SIZE = 20\nPOOL_TIMEOUT = 5\nPOOL_RETRIES = 3\n";
const CACHE: &str = "CACHE_SIZE = 64\nCACHE_LIFETIME = 60\n";
const ADDRESS: &str = "https://example.com/acme/shop/pull/7";

/// A home whose `shop` is a repository with one commit.
struct Shop(Home);

impl Shop {
    fn new() -> Self {
        let shop = Self(Home::new());
        shop.0.write("shop/README.md", "A shop for walruses\n");
        shop.git(&["init", "--initial-branch=main"]);
        shop.git(&["remote", "add", "origin", "git@example.com:acme/shop.git"]);
        shop.commit("Start", "2026-03-01T09:00:00Z");
        shop
    }

    fn git_at(&self, time: &str, arguments: &[&str]) -> String {
        let mut git = self.0.program("git");
        git.args(["-c", "user.name=Dana", "-c", "user.email=dana@example.com"]).args(arguments);
        git.envs([("GIT_AUTHOR_DATE", time), ("GIT_COMMITTER_DATE", time)]);
        let output = git.current_dir(self.0.path("shop")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn git(&self, arguments: &[&str]) -> String {
        self.git_at("2026-03-05T09:00:00Z", arguments)
    }

    /// Commits everything, and returns what git printed.
    fn commit(&self, message: &str, time: &str) -> String {
        self.git(&["add", "--all"]);
        self.git_at(time, &["commit", "--allow-empty", "-m", message])
    }

    fn session(&self, id: &str) -> Claude {
        Claude::new(&self.0, id).cwd(self.0.path("shop"))
    }

    /// A session writes the file, as it then is on the disk.
    fn write(&self, id: &str, path: &str, text: &str) -> Claude {
        self.0.write(format!("shop/{path}"), text);
        self.session(id).user(&format!("write {path}")).edit(path, text)
    }

    fn run_in(&self, folder: &str, arguments: &[&str]) -> Run {
        let mut deja = self.0.deja(&[&["blame"], arguments].concat());
        self.0.finished(deja.current_dir(self.0.path(folder)).output().unwrap())
    }

    fn hits_in(&self, folder: &str, arguments: &[&str]) -> Value {
        let run = self.run_in(folder, &[arguments, &["--json"]].concat());
        serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}"))
    }

    fn hits(&self, arguments: &[&str]) -> Value {
        self.hits_in("shop", arguments)
    }
}

#[test]
fn a_commit_by_hand_is_traced_to_the_edits_that_wrote_its_lines() {
    let shop = Shop::new();
    shop.write("pool", "src/pool.py", POOL);
    Codex::new(&shop.0, "cache")
        .cwd(shop.0.path("shop"))
        .user("cache it")
        .edit("cache.py", "CACHE_SIZE = 64")
        .edit("cache.py", "CACHE_LIFETIME = 60");
    // A formatter has been over it, and the file has been renamed.
    shop.0.write("shop/store.py", CACHE.replace(" = ", "=").replace('\n', "\r\n"));
    shop.session("other-lines").user("try").edit("src/pool.py", "POOL_SIZE = 99");
    shop.commit("Tune things", "2026-03-02T10:00:00Z");
    shop.session("too-late").at("2026-03-02T11:00:00Z").user("again").edit("src/pool.py", POOL);

    let hits = shop.hits_in("shop/src", &["--commit", "HEAD"]);
    assert_eq!(ids(&hits), ["pool", "cache"]);
    assert_eq!(each(&hits, "/prompt"), ["write src/pool.py", "cache it"]);
    assert_eq!(each(&hits, "/relation"), ["made", "made"]);
    assert_eq!(
        hits[0]["evidence"],
        json!([{"kind": "lines", "lines": 3, "total_lines": 5, "files": ["pool.py"], "at": 2, "time": "2026-03-02T09:00:01Z"}])
    );
    shop.run_in("shop", &["--commit", "main"])
        .assert_says("wrote     3 of 5 changed lines, in pool.py");
    assert_eq!(ids(&shop.hits(&["--commit", "HEAD", "--agent", "codex"])), ["cache"]);
}

#[test]
fn a_here_document_writes_lines_and_a_failed_edit_does_not() {
    let shop = Shop::new();
    shop.session("shell").user("go").command(&format!("cat > pool.py <<EOF\n{POOL}EOF"), "", 0);
    let call = json!({"type": "tool_use", "id": "1", "name": "Write", "input": {"file_path": "cache.py", "content": CACHE}});
    let result = json!({"type": "tool_result", "tool_use_id": "1", "content": "No such folder", "is_error": true});
    shop.session("failed")
        .user("go")
        .message("assistant", json!([call]))
        .message("user", json!([result]));
    shop.0.write("shop/pool.py", POOL);
    shop.0.write("shop/cache.py", CACHE);
    shop.commit("Tune things", "2026-03-02T10:00:00Z");
    assert_eq!(ids(&shop.hits(&["--commit", "HEAD"])), ["shell"]);
}

#[test]
fn lines_that_an_earlier_commit_had_are_no_evidence() {
    let shop = Shop::new();
    shop.write("pool", "pool.py", POOL);
    shop.commit("Add a pool", "2026-03-02T10:00:00Z");
    let changes =
        [("pool.py", POOL.repeat(2)), ("pool.py", POOL.repeat(2).replace("POOL", "  POOL"))];
    for (path, text) in changes {
        shop.0.write(format!("shop/{path}"), text);
        shop.commit("By hand", "2026-03-02T11:00:00Z");
        assert_eq!(ids(&shop.hits(&["--commit", "HEAD"])), NOTHING);
    }
    shop.run_in("shop", &["--commit", "HEAD"]).assert_says("no session made");
}

#[test]
fn a_commit_command_is_known_by_its_hash_and_after_a_rewrite_by_its_subject() {
    let shop = Shop::new();
    let printed = shop.commit("Tidy", "2026-03-02T09:00:01Z");
    let old = shop.git(&["rev-parse", "HEAD"]);
    shop.session("committer").user("commit it").command("git commit -m Tidy", &printed, 0);
    let kinds = |name| each(&shop.hits(&["--commit", name]), "/evidence/0/kind");
    assert_eq!(kinds("HEAD"), ["committed"]);

    shop.git(&["commit", "--amend", "--allow-empty", "--no-edit"]);
    assert_eq!(kinds("HEAD"), ["rewritten"]);
    shop.commit("Tidy", "2026-03-06T09:00:00Z");
    assert_eq!(kinds("HEAD"), NOTHING);

    shop.git(&["reflog", "expire", "--expire=now", "--all"]);
    shop.git(&["gc", "--quiet", "--prune=now"]);
    assert_eq!(kinds(&old), ["committed"]);
    shop.run_in("shop", &["--commit", &old]).assert_says("cannot compare its changed lines");
    assert_eq!(ids(&shop.hits_in(".", &["--commit", &old[..9]])), ["committer"]);
}

#[test]
fn a_message_from_a_file_is_matched_by_the_time_of_the_command() {
    let shop = Shop::new();
    shop.commit("Tidy", "2026-03-02T09:00:01Z");
    let (command, log) = ("git commit -qF msg; git log --oneline", shop.git(&["log", "--oneline"]));
    shop.session("committer").user("commit it").command(command, &log, 0);
    shop.session("next").at("2026-03-02T09:01:00Z").user("commit mine").command(command, &log, 0);
    assert_eq!(ids(&shop.hits(&["--commit", "HEAD"])), ["committer"]);
}

#[test]
fn a_mention_is_told_from_making_it() {
    let shop = Shop::new();
    shop.write("pool", "pool.py", POOL);
    shop.commit("Add a pool", "2026-03-02T10:00:00Z");
    let hash = shop.git(&["rev-parse", "HEAD"]);
    let later = |id| shop.session(id).at("2026-03-03T09:00:00Z");
    later("asking").user(&format!("did {} break it?", &hash[..10]));
    later("listing").user("look around").command("git log", &shop.git(&["log"]), 0);

    assert_eq!(ids(&shop.hits(&["--commit", "HEAD"])), ["pool"]);
    shop.run_in("shop", &["--commit", "HEAD"])
        .assert_says("--all adds 1 session that only mentioned it");
    let hits = shop.hits(&["--commit", "HEAD", "--all"]);
    assert_eq!(ids(&hits), ["pool", "asking"]);
    assert_eq!(each(&hits, "/relation"), ["made", "mentioned"]);
}

#[test]
fn a_bare_clone_knows_its_sessions_and_other_projects_need_a_flag() {
    let shop = Shop::new();
    shop.write("pool", "pool.py", POOL);
    shop.0.write("shop/cache.py", CACHE);
    Claude::new(&shop.0, "elsewhere").cwd("/work/billing").user("go").edit("cache.py", CACHE);
    shop.commit("Tune things", "2026-03-02T10:00:00Z");
    shop.git(&["clone", "--bare", ".", "../mirror.git"]);
    shop.git(&[
        "-C",
        "../mirror.git",
        "remote",
        "set-url",
        "origin",
        "https://example.com/acme/shop",
    ]);

    for folder in ["shop", "mirror.git"] {
        assert_eq!(ids(&shop.hits_in(folder, &["--commit", "main"])), ["pool"]);
        let hits = shop.hits_in(folder, &["--commit", "main", "--all-projects"]);
        assert_eq!(ids(&hits), ["pool", "elsewhere"]);
    }
    shop.0.write(".config/deja/deja.toml", "exclude_projects = ['billing']");
    assert_eq!(ids(&shop.hits(&["--commit", "main", "--all-projects"])), ["pool"]);
}

#[test]
fn a_pull_request_has_its_opener_and_once_merged_its_writers() {
    for merge in [
        &["merge", "--no-ff", "-m", "Merge pull request #7 from dana/pool"][..],
        &["merge", "--squash"],
    ] {
        let shop = Shop::new();
        shop.git(&["switch", "--create", "pool"]);
        shop.write("writer", "pool.py", POOL);
        shop.commit("Add a pool", "2026-03-02T10:00:00Z");
        let open = |id, address: &str| {
            shop.session(id).user("open it").command("gh pr create -t Pool", address, 0)
        };
        open("opener", ADDRESS);
        open("other-number", &format!("{ADDRESS}1"));
        open("other-repository", &ADDRESS.replace("shop", "billing"));
        shop.session("reviewer").user("review PR #7").command("gh pr view 7", ADDRESS, 0);
        assert_eq!(ids(&shop.hits(&["--pr", "7"])), ["opener"]);

        shop.git(&["switch", "main"]);
        shop.git(&[merge, &["pool"]].concat());
        if merge.contains(&"--squash") {
            shop.commit("Pool (#7)", "2026-03-05T09:00:00Z");
        }
        for name in ["7", "#7", ADDRESS] {
            let hits = shop.hits(&["--pr", name, "--all"]);
            assert_eq!(ids(&hits), ["opener", "writer", "reviewer"]);
            assert_eq!(each(&hits, "/evidence/0/kind"), ["opened", "lines", "mentioned"]);
        }
        assert_eq!(ids(&shop.hits_in(".", &["--pr", ADDRESS])), ["opener"]);
    }
}

#[test]
fn a_revision_is_no_option_and_a_repository_runs_no_program() {
    let shop = Shop::new();
    shop.0.write("shop/.gitattributes", "* diff=own\n");
    shop.write("pool", "pool.py", POOL);
    shop.commit("Add a pool", "2026-03-02T10:00:00Z");
    shop.git(&["config", "uploadpack.allowFilter", "true"]);
    let url = format!("file://{}", shop.0.path("shop").display());
    shop.git(&["clone", "--bare", "--filter=blob:none", &url, "../partial/shop.git"]);
    let trace = shop.0.path("trace");
    let program = shop.0.script("program", &format!("touch '{}'", trace.display()));
    for folder in [".", "../partial/shop.git"] {
        for setting in "diff.external diff.own.command diff.own.textconv core.fsmonitor core.pager remote.origin.uploadpack".split(' ') {
            shop.git(&["-C", folder, "config", setting, program.to_str().unwrap()]);
        }
    }

    assert_eq!(ids(&shop.hits(&["--commit", "HEAD"])), ["pool"]);
    shop.run_in("partial/shop.git", &["--commit", "HEAD"])
        .assert_says("cannot compare its changed lines");
    let output = format!("--output={}", trace.display());
    for name in [&output, "--all", "HEAD\nHEAD", "HEAD~1..HEAD", "HEAD:pool.py", ""] {
        let run = shop.run_in("shop", &[&format!("--commit={name}")]);
        run.assert_says("does not name one commit");
        assert_eq!(run.code, Some(1));
    }
    assert!(!fs::exists(trace).unwrap());
}

#[test]
fn a_question_that_cannot_be_answered_says_why() {
    let mut shop = Shop::new();
    assert_snapshot!(shop.run_in("shop", &["--pr", "seven"]), @r"
    error: `seven` is not a pull request
    hint: give its number, or its address
    [exit 1]
    ");
    shop.run_in(".", &["--commit", "HEAD"]).assert_says("not a git repository");
    for arguments in [&[][..], &["pool.py", "--commit", "HEAD"], &["--commit", "HEAD", "--pr", "7"]]
    {
        assert_eq!(shop.run_in("shop", arguments).code, Some(1), "{arguments:?}");
    }
    shop.0.set("PATH", "");
    shop.run_in("shop", &["--commit", "HEAD"]).assert_says("`git` is not on your PATH");
}
