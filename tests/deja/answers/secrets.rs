use std::fs;

use serde_json::json;

use super::{each, github_token, ids};
use crate::support::{Claude, Hermes, Home, NOTHING, sorted};

fn files(home: &Home, id: &str) -> serde_json::Value {
    home.json(&["secrets", "--session", id])["hits"][0]["secrets"][0]["files"].take()
}

#[test]
fn it_names_sessions_kinds_and_files_and_never_the_value() {
    let home = Home::new();
    let (token, password) = (github_token(), ["vK9", "q2Lx", "7Tz"].concat());
    Claude::new(&home, "leaky")
        .user("why does the push fail?")
        .command("env", &format!("A={token}\nB=postgres://app:{password}@db/shop"), 0)
        .assistant(&format!("{token} has expired"));
    Claude::new(&home, "clean").user("we redacted github token values, as a redacted credential");

    let found = home.json(&["secrets"]);
    assert_eq!(ids(&found["hits"]), ["leaky"]);
    assert_eq!(found["kinds"], json!({"github-token": 1, "url-credentials": 1}));
    let file = "~/.claude/projects/-work-shop/leaky.jsonl";
    let secret = json!({
        "kind": "github-token", "sure": true, "names": ["A"], "count": 2, "at": 3, "files": [file]
    });
    assert_eq!(found["hits"][0]["secrets"][0], secret);
    let run = home.ok(&["secrets"]);
    run.assert_says(&format!("still in  {file}"));
    for printed in [run.to_string(), found.to_string()] {
        assert!(!printed.contains(&token[4..12]) && !printed.contains(&password));
    }

    assert_eq!(
        each(&home.json(&["secrets", "URL"])["hits"][0]["secrets"], "/kind"),
        ["url-credentials"]
    );
    assert_eq!(ids(&home.json(&["secrets", "aws"])["hits"]), NOTHING);
    home.run(&["secrets", "walrus"]).assert_says("there is no kind `walrus`");
}

#[test]
fn sure_findings_come_before_guesses_and_both_are_named() {
    let home = Home::new();
    let password = format!("DB_PASSWORD={}", ["vK9", "q2Lx", "7Tz"].concat());
    let header = format!("Authorization: Bearer {}", github_token());
    // Whichever way equal times are ordered, recency alone would put a guess before "both".
    Claude::new(&home, "a-guess").user(&password);
    Claude::new(&home, "both").user(&password).assistant(&header);
    Claude::new(&home, "z-guess").user(&password);

    let hits = &home.json(&["secrets"])["hits"];
    assert_eq!(ids(hits)[0], "both");
    let secrets = &hits[0]["secrets"];
    assert_eq!([&secrets[0]["sure"], &secrets[1]["sure"]], [true, false]);
    assert_eq!(secrets[0]["names"], json!(["Authorization"]));
    assert_eq!(secrets[1]["names"], json!(["DB_PASSWORD"]));
    let run = home.ok(&["secrets"]);
    for line in ["held      github-token", "maybe     credential", "named     DB_PASSWORD"] {
        run.assert_says(line);
    }
}

#[test]
fn a_file_is_named_only_while_the_value_is_in_it() {
    let home = Home::new();
    let token = github_token();
    let [scrubbed, removed] =
        ["scrubbed", "removed"].map(|id| Claude::new(&home, id).user(&token).path());
    let hermes = Hermes::new(&home);
    for id in ["kept", "edited", "deleted"] {
        hermes.session(id).say(id, "user", &token);
    }
    home.ok(&["index"]);

    let text = fs::read_to_string(&scrubbed).unwrap();
    fs::write(&scrubbed, text.replace(&token, "[redacted:github-token]")).unwrap();
    fs::remove_file(removed).unwrap();
    hermes
        .delete("deleted")
        .execute("UPDATE messages SET content = 'gone' WHERE session_id = 'edited'");
    for id in ["scrubbed", "removed", "edited", "deleted"] {
        assert_eq!(files(&home, id), json!([]), "{id}");
    }
    assert_eq!(files(&home, "kept"), json!(["~/.hermes/state.db"]));
    home.ok(&["secrets", "--deleted"]).assert_says("no longer in its agent's files");
}

#[test]
fn a_file_that_cannot_be_read_is_not_called_clean() {
    let home = Home::new();
    let database = Hermes::new(&home).session("s1").say("s1", "user", &github_token()).path();
    home.ok(&["index"]);
    fs::write(database, "this is no database, whatever its name says").unwrap();
    let run = home.ok(&["secrets"]);
    run.assert_says("cannot check ~/.hermes/state.db");
    assert!(!run.stdout.contains("no longer"), "{run}");
}

#[test]
fn a_fork_holds_the_secrets_that_it_copied() {
    let home = Home::with_fixtures(&["claude/forks"]);
    let folder = home.path(".claude/projects/-home-dev-work-shop-api");
    for name in ["trunk.jsonl", "forked.jsonl"] {
        let text = fs::read_to_string(folder.join(name)).unwrap();
        fs::write(folder.join(name), text.replace("Add a limit", &github_token())).unwrap();
    }
    assert_eq!(sorted(ids(&home.json(&["secrets"])["hits"])), ["forked", "trunk"]);
    assert_eq!(files(&home, "forked").as_array().unwrap().len(), 1);
}
