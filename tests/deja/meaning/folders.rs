//! `deja embed --model FOLDER`.

use std::fs;
use std::path::Path;

use insta::assert_snapshot;

use super::home_with_a_session;
use crate::support::{Claude, Home, MODEL};

const WEIGHTS: &str = "onnx/model_quantized.onnx";

fn copy(home: &Home, file: &str, to: &str) {
    home.write(to, fs::read(Path::new(&*MODEL).join(file)).unwrap());
}

#[test]
fn flat_files_and_a_cached_repository_will_do_and_the_folder_is_remembered() {
    let home = home_with_a_session();
    copy(&home, WEIGHTS, "flat/model.onnx");
    copy(&home, "vocab.txt", "flat/vocab.txt");
    assert_eq!(home.json(&["embed", "--model", "flat"])["model"], "~/flat");
    assert_eq!(home.json(&["embed"])["model"], "~/flat");

    home.rename("flat", "repository/snapshots/abc");
    let report = home.json(&["embed", "--model", "repository"]);
    assert_eq!(report["model"], "~/repository/snapshots/abc");
    assert_eq!(report["passages_added"], 0);
}

#[test]
fn a_wrong_folder_is_explained_and_changes_nothing() {
    let home = home_with_a_session();
    assert_snapshot!(home.run(&["embed", "--model", "nowhere"]), @r"
    error: cannot use the model in ~/nowhere: there is no such folder
    hint: give `deja embed --model` a copy of Hugging Face's Xenova/all-MiniLM-L6-v2
    hint: or let deja download that: `deja embed --off`, then `deja embed`
    [exit 1]
    ");
    let assert_refused = |reason| {
        let run = home.run(&["embed", "--model", "m"]);
        run.assert_says(reason);
        assert_eq!(run.code, Some(1));
    };
    home.write("m/config.json", "{}");
    assert_refused("neither onnx/model_quantized.onnx nor");
    home.write("m/model.safetensors", "");
    assert_refused("reads only ONNX");
    home.write("m/model.onnx", "version https://git-lfs.example/spec/v1");
    assert_refused("neither tokenizer.json nor");
    home.write("m/vocab.txt", "[UNK]\n[CLS]\n[SEP]\n");
    assert_refused("cannot load ~/m/model.onnx");
    copy(&home, WEIGHTS, "m/model.onnx");
    assert_refused("another model than all-MiniLM-L6-v2");
    assert_eq!(home.json(&["doctor"])["meaning"]["enabled"], false);
}

#[test]
fn words_are_still_found_when_the_model_is_damaged_or_gone() {
    let home = home_with_a_session();
    copy(&home, WEIGHTS, "m/model.onnx");
    copy(&home, "vocab.txt", "m/vocab.txt");
    home.ok(&["embed", "--model", "m"]);
    Claude::new(&home, "s2").user("a penguin");

    let mut weights = fs::read(home.path("m/model.onnx")).unwrap();
    weights.truncate(1 << 20);
    home.write("m/model.onnx", weights);
    home.ok(&["index"])
        .assert_says("warning: cannot embed: cannot use the model in ~/m: cannot load");
    assert_eq!(home.search(&["penguin"]), ["s2"]);

    fs::remove_dir_all(home.path("m")).unwrap();
    home.ok(&["doctor"])
        .assert_says("problem: cannot use the model in ~/m: there is no such folder");
    assert_eq!(home.search(&["walrus"]), ["s1"]);
    home.ok(&["where the walrus sleeps"]).assert_says("warning: searched by words alone");
    home.ok(&["ctx", "where the walrus sleeps"]).assert_says("searched by words alone");
    let mut client = crate::mcp::client::Client::initialized(&home);
    for tool in ["recall", "recall_context"] {
        let reply = client.call(tool, serde_json::json!({"query": "resting sea mammal"}));
        assert!(reply.starts_with("Found") && reply.contains("words alone"), "{reply}");
    }
    home.ok(&["embed", "--off"]);
}
