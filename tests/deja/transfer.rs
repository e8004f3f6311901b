//! `deja export` and `deja import`.

use std::fs::{self, File};
use std::io::{Cursor, Write};

use serde_json::{Value, json};

use crate::support::{Claude, Hermes, Home, NOTHING, Remains, sorted};

fn export(home: &Home, arguments: &[&str]) -> String {
    let output = home.deja(&[&["export"], arguments].concat()).output().unwrap();
    assert!(output.status.success(), "{}", home.finished(output));
    String::from_utf8(output.stdout).unwrap()
}

fn import(home: &Home, contents: impl AsRef<[u8]>) -> Value {
    home.write("in.json", contents);
    home.json(&["import", "in.json"])
}

/// Every session with its messages, but for the one thing that an import must change.
fn contents(home: &Home) -> Vec<Value> {
    let mut records: Vec<Value> =
        export(home, &["--all"]).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    records.iter_mut().for_each(|record| record["source"]["origin"] = Value::Null);
    records.sort_by_key(|record| record["id"].to_string());
    records
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

#[test]
fn an_export_restores_the_same_sessions_and_a_second_import_changes_nothing() {
    let old = Home::with_fixtures(&["demo", "goose/current"]);
    let gone = Claude::new(&old, "gone").user("go on").user("go on").command("ls nope", "no", 2);
    Hermes::profile(&old, "spare").session("empty");
    old.ok(&["rename", "gone", "My own title"]);
    old.ok(&["tag", "gone", "keep", "drop"]);
    old.ok(&["tag", "gone", "--remove", "drop"]);
    fs::remove_file(gone.path()).unwrap();

    for format in ["jsonl", "json"] {
        let (new, exported) = (Home::new(), export(&old, &["--all", "--format", format]));
        assert_eq!(import(&new, &exported)["sessions"], old.list(&["--all"]).len());
        assert_eq!(contents(&new), contents(&old));
        assert_eq!(new.deleted(), ["gone"]);
        assert_eq!(new.search(&["own title"]), ["gone"]);
        assert_eq!(new.search(&["migration"]), old.search(&["migration"]));
        assert_eq!(new.session("gone")["source"]["origin"], "imported");

        for home in [&new, &old] {
            let (before, again) = (contents(home), import(home, &exported));
            assert_eq!((&again["sessions"], &again["messages"]), (&json!(0), &json!(0)));
            assert_eq!(contents(home), before);
        }
    }
}

#[test]
fn an_export_of_the_first_format_is_read_whole() {
    let home = Home::with_fixtures(&["export/format-1"]);
    home.ok(&["import", "backup.jsonl"]).assert_says("Imported 14 sessions (126 new messages).");
    let session = home.session("Cart totals, the real cause");
    assert_eq!((&session["tags"], &session["deleted"]), (&json!(["incident"]), &json!(true)));
    let mut origin = Home::with_fixtures(&["archive/format-1"]);
    origin.set("DEJA_MACHINE", "laptop");
    assert_eq!(contents(&home), contents(&origin));
}

#[test]
fn an_older_backup_undoes_nothing_and_a_newer_one_adds_to_it() {
    let (home, other) = (Home::new(), Home::new());
    let session = Claude::new(&home, "s1").user("first");
    home.ok(&["rename", "s1", "Early"]);
    let older = export(&home, &["--all"]);
    session.assistant("second");
    home.ok(&["rename", "s1", "Late"]);
    let newer = export(&home, &["--all"]);
    for backup in [&older, &newer, &older] {
        import(&other, backup);
    }
    import(&other, newer.replace(r#""second""#, r#""[redacted:custom]""#));
    assert_eq!(other.transcript("Late"), ["user: first", "assistant: second"]);
}

#[test]
fn a_session_that_was_imported_is_not_doubled_when_its_store_turns_up() {
    let (home, other) = (Home::new(), Home::new());
    let write = |home| {
        _ = Hermes::new(home).session("h1").say("h1", "user", "go on").say("h1", "user", "go on")
    };
    write(&home);
    import(&other, export(&home, &["--all"]));
    other.run(&["resume", "h1"]).assert_says("was imported, and Hermes");
    write(&other);
    assert_eq!(other.transcript("h1"), ["user: go on", "user: go on"]);
    assert_eq!(other.session("h1")["source"]["origin"], "local");
}

#[test]
fn sessions_are_chosen_by_id_or_filter_and_the_format_by_the_files_name() {
    let home = Home::new();
    Claude::new(&home, "s1").user("one").subagent("sub").user("errand");
    Hermes::new(&home).session("h1").say("h1", "user", "two");
    let ids = |arguments: &[&str]| {
        let id = |line| serde_json::from_str::<Value>(line).unwrap()["id"].as_str().unwrap().into();
        sorted(export(&home, arguments).lines().map(id).collect())
    };
    assert_eq!(ids(&["s1"]), ["s1", "sub"]);
    assert_eq!(ids(&["--agent", "hermes"]), ["h1"]);
    home.run(&["export"]).assert_says("nothing is chosen to export");

    home.ok(&["export", "h1", "-o", "out.MD"]).assert_says("wrote 1 session to out.MD");
    assert!(fs::read_to_string(home.path("out.MD")).unwrap().starts_with("# two\n"));
    home.run(&["export", "--agent", "codex", "-o", "out.MD"])
        .assert_says("out.MD is left as it was");
    home.run(&["export", "h1", "-o", "no/such.md"]).assert_says("cannot write no/such.md");
}

#[test]
fn markdown_keeps_formatting_and_disarms_markup() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .user("Why <b>this</b>? ![x](http://localhost/x.png) \u{202e}")
        .assistant("It is **late**:\n```py\nopen(")
        .command("echo '```'", "```", 1);
    insta::assert_snapshot!(export(&home, &["s1", "--format", "md"]), @r"
    # Why \<b\>this\</b\>? !\[x\](http://localhost/x.png) �

    - Session: `claude:s1`
    - Started: `2026-03-02 09:00`
    - Folder: `/work/shop`
    - Branch: `main`

    **you** · 2026-03-02 09:00

    ```text
    Why <b>this</b>? ![x](http://localhost/x.png) �
    ```

    **agent** · 2026-03-02 09:00

    > It is **late**:
    > ```py
    > open(

    **command** · exit 1 · 2026-03-02 09:00

    ````sh
    echo '```'
    ````

    **output**

    ````text
    ```
    ````
    ");
}

#[test]
fn what_is_imported_is_redacted_again() {
    let (home, token) = (Home::new(), format!("ghp_{}", "Zq7x".repeat(9)));
    let said = format!("use {token} here");
    let record = json!({
        "harness": "claude", "id": "s1", "title": said, "cwd": said, "project": said, "branch": said,
        "path": said, "model": {"id": said}, "tags": [token], "names": [token], "source": {"instance": said},
        "ledger": {"own_title": said, "remote": said, "machine_id": "ab", "tag_changes": {&token: 2}},
        "messages": [{"role": "edit", "path": said, "text": said}],
    });
    let hidden_in_id = json!({"harness": "claude", "id": token, "messages": []});
    let in_an_error =
        json!({"harness": "claude", "id": "s2", "messages": [{"role": token, "text": ""}]});
    home.write("in.jsonl", lines(&[record, hidden_in_id, in_an_error]));
    let run = home.run(&["import", "in.jsonl"]);
    run.assert_says("Imported 1 session");
    assert!(!run.to_string().contains("Zq7x"), "{run}");
    assert_eq!(home.transcript("s1"), ["edit: use [redacted:github-token] here"]);
    Remains::of(&home).assert_none(&token[4..]);
}

#[test]
fn what_is_forgotten_or_excluded_stays_out() {
    let home = Home::new();
    Claude::new(&home, "s1").user("walrus").subagent("sub").user("walrus errand");
    Claude::new(&home, "s2").cwd("/work/client").user("walrus");
    let backup = export(&home, &["--all"]);
    home.ok(&["forget", "s1"]);
    home.write(".config/deja/deja.toml", "exclude_projects = ['client']");
    let imported = import(&home, backup);
    assert_eq!((&imported["forgotten"], &imported["excluded"]), (&json!(2), &json!(1)));
    assert_eq!(home.search(&["walrus"]), NOTHING);
    assert_eq!(export(&home, &["--all"]), "");
}

#[test]
fn a_bad_line_is_named_and_costs_only_its_session() {
    let (home, new) = (Home::new(), Home::new());
    for id in ["s1", "s2", "s3", "s4"] {
        Claude::new(&home, id).user("question").assistant("answer");
    }
    let mut records: Vec<String> = contents(&home).iter().map(Value::to_string).collect();
    let cut = records[1].find("answer").unwrap();
    records[1].truncate(cut);
    records[2] = records[2].replace(r#""assistant""#, "7");
    new.write("in.jsonl", format!("\u{feff}{}\r\n\r\n", records.join("\r\n")));
    let run = new.run(&["import", "in.jsonl"]);
    assert_eq!(run.code, Some(1));
    run.assert_says("in.jsonl, line 2: it is cut short");
    run.assert_says("in.jsonl, line 3: ");
    assert_eq!(sorted(new.list(&[])), ["s1", "s4"]);
}

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(contents).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_stray_file_in_a_zip_is_named_and_keeps_nothing_out() {
    let (home, new) = (Home::new(), Home::new());
    Claude::new(&home, "s1").user("question");
    let backup = export(&home, &["--all"]);
    new.write("in.zip", zipped(&[("log.jsonl", b"{}"), ("backup.jsonl", backup.as_bytes())]));
    new.run(&["import", "in.zip"]).assert_says("log.jsonl in the zip file: the file is JSON, but");
    assert_eq!(new.list(&[]), ["s1"]);
}

#[test]
fn a_file_that_is_no_export_is_refused_with_the_cause() {
    let home = Home::new();
    let newer = r#"{"format_version":9,"conversation":[]}"#;
    let origin = Home::new();
    let transcript = fs::read(Claude::new(&origin, "s1").user("question").path()).unwrap();
    let [jsonl, json, html, md] = ["jsonl", "json", "html", "md"]
        .map(|format| export(&origin, &["s1", "--format", format]).into_bytes());
    let zip = zipped(&[("conversations.json", &jsonl)]);
    let mut scrambled = zip.clone();
    scrambled[60..90].fill(0xff);
    let database = |sql| {
        let file = tempfile::NamedTempFile::new().unwrap();
        rusqlite::Connection::open(file.path()).unwrap().execute_batch(sql).unwrap();
        fs::read(file.path()).unwrap()
    };
    let foreign = database("CREATE TABLE notes (text)");
    let cases: &[(&[u8], _)] = &[
        (b"\x89PNG\r\n\x1a\n\0", "is an image"),
        (b"%PDF-1.7", "is a PDF document"),
        (b"\x1f\x8b\x08\0", "packed with gzip"),
        (b"\x7fELF\0\0", "binary data"),
        (b"\nDear diary {a}", "line 2 is ordinary text"),
        (&b"# Notes\n".repeat(100), "not an export that deja can read"),
        (br#"{"name":"shop"}"#, "is JSON, but not an export"),
        (br#"{"messages":[{"role":"user","content":"a"}]}"#, "is JSON, but not an export"),
        (br#"{"sessions":[{"a":1}]}"#, "is JSON, but not an export"),
        (b"[1, 2]", "is JSON, but not an export"),
        (br#"{"schema_version":2,"sessions":["#, "line 1: the list is cut short"),
        (&jsonl[..jsonl.len() / 2], "the file is cut short"),
        (&json[..json.len() / 2], "the file is cut short"),
        (br#"{"format_version":2,"messages":7}"#, "line 1: a value is not a list"),
        (&html, "is HTML, which is for reading"),
        (&md, "is Markdown, which is for reading"),
        (&transcript, "an agent's own transcript"),
        (b"\xff\xfe{\0", "UTF-16"),
        (b"{\0\"\0", "UTF-16"),
        (newer.as_bytes(), "line 1: a session has format 9, which is newer"),
        (br#"{"schema_version":3,"threads":[]}"#, "exported by a newer deja"),
        (&zip[..zip.len() / 2], "the zip file is damaged"),
        (&scrambled, "the zip file is damaged"),
        (&zipped(&[("photo.png", b"")]), "holds no conversations.json"),
        (&zipped(&[]), "holds no conversations.json"),
        (&foreign, "another program's database"),
        (&foreign[..200], "the database is damaged"),
        (
            &database("PRAGMA application_id = 0x64656a61; PRAGMA user_version = 99"),
            "the archive was written by a newer deja",
        ),
    ];
    for (contents, cause) in cases {
        home.write("in", contents);
        let run = home.run(&["import", "in"]);
        run.assert_says(cause);
        run.assert_says("hint: ");
        assert_eq!((run.code, &*run.stdout), (Some(1), ""), "{run}");
    }
    for blank in [String::new(), " \r\n".repeat(1000)] {
        home.write("in", blank);
        let run = home.run(&["import", "in"]);
        run.assert_says("cannot import in: the file is empty");
        assert_eq!(run.code, Some(1));
    }
    home.ok(&["import", "-"]).assert_says("nothing to import from standard input");
    let empty: &[(&[u8], _)] = &[
        (b"[]", "holds no sessions"),
        (br#"{"schema_version":2,"sessions":[]}"#, "holds no sessions"),
        (&zipped(&[("conversations.json", b"[]")]), "holds no sessions"),
    ];
    for (contents, cause) in empty {
        home.write("in", contents);
        home.ok(&["import", "in"]).assert_says(cause);
    }
    home.run(&["import", "error", "in"]).assert_says("there is no file error");
}

#[test]
fn a_reformatted_export_and_the_output_of_show_are_read_from_standard_input() {
    let home = Home::new();
    Claude::new(&home, "s1").user("go on").user("go on").title("Named");
    let document: Value = serde_json::from_str(&export(&home, &["s1", "--json"])).unwrap();
    for json in [format!("{document:#}"), home.json(&["show", "s1"]).to_string()] {
        let new = Home::new();
        let input = File::open(new.write("in", json)).unwrap();
        assert!(new.deja(&["import", "-"]).stdin(input).output().unwrap().status.success());
        assert_eq!(new.transcript("Named"), ["user: go on", "user: go on"]);
    }
}

#[test]
fn hermes_own_export_reads_as_its_database_does() {
    let (home, new) = (Home::new(), Home::new());
    Hermes::new(&home).session("h1").say("h1", "user", "list it").command(
        "h1",
        "ls nope",
        "no such file",
        2,
    );
    let call = json!({"id": "c1", "function": {"name": "terminal", "arguments": r#"{"command":"ls nope"}"#}});
    let at = |second: u32| f64::from(1_772_442_001 + second);
    let parent = json!({
        "id": "h1", "source": "cli", "started_at": at(0), "end_reason": "compression", "ended_at": at(3),
        "system_prompt": "Current working directory: /work/shop",
        "messages": [
            {"id": 1, "role": "user", "content": [{"type": "text", "text": "list it"}], "timestamp": at(0)},
            {"role": "assistant", "content": null, "tool_calls": [call], "timestamp": at(1)},
            {"role": "tool", "tool_call_id": "c1", "content": r#"{"output":"no such file","exit_code":2}"#, "timestamp": at(1)},
        ],
    });
    let child = json!({"id": "h2", "source": "cli", "parent_session_id": "h1", "started_at": at(3), "messages": []});
    let exported = lines(&[child, parent]);
    import(&new, &exported);
    assert_eq!(new.transcript("h1"), home.transcript("h1"));
    assert_eq!(new.session("h1")["messages"][1]["exit_code"], 2);
    assert_eq!(new.session("h1")["project"], "shop");
    assert_eq!(new.session("h2")["relation"], "continuation");
    assert_eq!(import(&home, &exported)["messages"], 0);

    let copy = json!({"role": "user", "content": "list it", "timestamp": at(9)});
    let compacted = json!({"id": "h1", "source": "cli", "messages": [copy]});
    assert_eq!(import(&home, compacted.to_string())["messages"], 0);
}

#[test]
fn deja_vus_files_add_what_deja_lacks_and_no_half_session() {
    let home = Home::new();
    Claude::new(&home, "known").user("as the agent wrote it");
    let line = |id, role, text| json!({"harness": "claude", "session_id": id, "project": "work/api", "role": role, "text": text, "time": "2026-01-05T10:00:00Z"});
    let whole = [
        line("old", "user", "why"),
        line("old", "tool-output", "because"),
        line("known", "user", "as cut"),
    ];
    home.write("sync/deja-sync-1.jsonl", lines(&whole));
    home.write(
        "sync/deja-sync-2.jsonl",
        lines(&[line("torn", "user", "half")]) + r#"{"harness":"cla"#,
    );
    home.run(&["import", "sync"]).assert_says("deja-sync-2.jsonl, line 2: it is cut short");
    assert_eq!(sorted(home.list(&[])), ["known", "old"]);
    assert_eq!(home.transcript("old"), ["user: why", "tool: because"]);
    assert_eq!(home.transcript("known"), ["user: as the agent wrote it"]);
    assert_eq!(home.list(&["--project", "api"]), ["old"]);
}

#[test]
fn the_exports_of_chatgpt_and_claude_are_read_unpacked_or_zipped() {
    let cases = [
        ("chatgpt-export/current", "DEJA_CHATGPT_EXPORT", "conversations-000.json"),
        ("claude-export/current", "DEJA_CLAUDE_EXPORT", "conversations.json"),
    ];
    for (fixture, variable, file) in cases {
        let mut as_store = Home::with_fixtures(&[fixture]);
        as_store.set(variable, as_store.path("export"));
        let ids = sorted(as_store.list(&["--all"]));
        assert!(!ids.is_empty());

        let mut zip = zip::ZipWriter::new(File::create(as_store.path("export.zip")).unwrap());
        zip.start_file(file, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&fs::read(as_store.path("export").join(file)).unwrap()).unwrap();
        zip.finish().unwrap();
        for path in ["export", "export.zip"] {
            let home = Home::new();
            home.run(&["import", as_store.path(path).to_str().unwrap()]);
            assert_eq!(sorted(home.list(&["--all"])), ids);
            assert!(ids.iter().all(|id| home.transcript(id) == as_store.transcript(id)));
        }
    }
}

fn two_turns(home: &Home) -> Claude {
    let session = Claude::new(home, "s1").user("why?").command("cat notes", "private", 0);
    session.assistant("A leak.").user("fix it").assistant("Capped.")
}

#[test]
fn every_format_holds_only_the_chosen_roles() {
    let home = Home::new();
    two_turns(&home);
    for format in ["jsonl", "json", "md", "html"] {
        let exported = export(&home, &["s1", "--format", format, "--role", "user,assistant"]);
        assert!(exported.contains("fix it") && exported.contains("Capped."), "{exported}");
        assert!(!exported.contains("cat notes") && !exported.contains("private"), "{exported}");
    }
}

#[test]
fn an_export_of_some_roles_takes_nothing_away_and_the_whole_one_completes_it() {
    let home = Home::new();
    let session = two_turns(&home);
    let earlier = export(&home, &["s1"]);
    session.user("thanks");
    let (prompts, whole) = (export(&home, &["s1", "--role", "user"]), export(&home, &["s1"]));

    // The prompts reach it by way of a machine that has nothing else of the session.
    let (between, behind) = (Home::new(), Home::new());
    import(&between, &prompts);
    import(&behind, earlier);
    import(&behind, export(&between, &["s1"]));
    assert_eq!(behind.session("s1")["messages"], home.session("s1")["messages"]);

    import(&between, whole);
    assert_eq!(contents(&between), contents(&home));
    let before = contents(&home);
    import(&home, prompts);
    assert_eq!(contents(&home), before);
}
