//! The download, from servers of the tests' own.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::thread::{self, JoinHandle};

use insta::assert_snapshot;

use super::home_with_a_session;
use crate::support::{Home, Https, MODEL, Terminal};

const REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const WEIGHTS: &str = "onnx/model_quantized.onnx";

fn remote(file: &str) -> String {
    format!("Xenova/all-MiniLM-L6-v2/resolve/{REVISION}/{file}")
}

fn snapshot(cache: &str) -> String {
    format!("{cache}/models--Xenova--all-MiniLM-L6-v2/snapshots/{REVISION}")
}

fn real(file: &str) -> Vec<u8> {
    fs::read(Path::new(&*MODEL).join(file)).unwrap()
}

/// Like the real one, it redirects for the large file.
fn start_hub(home: &mut Home) -> Https {
    let hub = Https::start();
    hub.respond(&remote("tokenizer.json"), "200 OK", &real("tokenizer.json"));
    hub.redirect(&remote(WEIGHTS), "/blob");
    hub.respond("blob", "200 OK", &real(WEIGHTS));
    home.set("HF_ENDPOINT", &hub.url);
    home.set("SSL_CERT_FILE", hub.certificate());
    hub
}

/// Refuses one request. Returns its own address, and then the request's head.
fn start_refusing() -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let serve = move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n").unwrap();
        head
    };
    (url, thread::spawn(serve))
}

#[test]
fn the_model_is_downloaded_once_into_the_usual_cache_and_again_if_damaged() {
    let mut home = home_with_a_session();
    let _hub = start_hub(&mut home);
    let folder = snapshot(".cache/huggingface/hub");
    let report = home.json(&["embed"]);
    assert_eq!(report["model"], format!("~/{folder}"));
    assert_eq!(report["passages"], 1);

    home.set("HF_HUB_OFFLINE", "1");
    home.ok(&["embed"]);
    let weights = home.write(format!("{folder}/{WEIGHTS}"), "damaged");
    home.run(&["embed"]).assert_says("HF_HUB_OFFLINE is set");

    home.unset("HF_HUB_OFFLINE");
    home.ok(&["doctor"]).assert_says("run `deja embed` to download it again");
    home.ok(&["index"]);
    assert_eq!(fs::read(&weights).unwrap(), b"damaged", "only `deja embed` downloads");
    home.ok(&["embed"]);
    assert!(fs::read(&weights).unwrap() == real(WEIGHTS));
}

#[test]
fn the_same_files_under_another_revision_are_not_downloaded() {
    let mut home = home_with_a_session();
    home.set("HF_HUB_OFFLINE", "1");
    let folder = snapshot(".cache/huggingface/hub").replace(REVISION, "later");
    for file in ["tokenizer.json", WEIGHTS] {
        home.write(format!("{folder}/{file}"), real(file));
    }
    assert_eq!(home.json(&["embed"])["model"], format!("~/{folder}"));
}

#[test]
fn progress_is_drawn_until_the_download_breaks_off() {
    let (mut home, server) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    home.set("HF_ENDPOINT", format!("http://{}", server.local_addr().unwrap()));
    home.set("TERM", "xterm");
    let mut terminal = Terminal::run(&home, &["embed"]);
    terminal.wait_for("Downloading the model");
    let (mut stream, _) = server.accept().unwrap();
    stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 711661\r\n\r\n").unwrap();
    stream.write_all(&real("tokenizer.json")[..100 << 10]).unwrap();
    terminal.wait_for("100.00 KiB of 22.59 MiB");
    drop(stream);
    terminal.wait_for("error: cannot download tokenizer.json").exits_with(1);
    assert!(!home.path(snapshot(".cache/huggingface/hub")).join("tokenizer.json").exists());
}

#[test]
fn the_variables_move_the_cache() {
    let mut home = Home::new();
    home.set("HF_HUB_OFFLINE", "true");
    for (variable, cache) in
        [("XDG_CACHE_HOME", "x/huggingface/hub"), ("HF_HOME", "x/hub"), ("HF_HUB_CACHE", "x")]
    {
        home.set(variable, home.path("x"));
        home.run(&["embed"]).assert_says(&format!("the model is not in ~/{}", snapshot(cache)));
    }
}

#[test]
fn a_wrong_file_or_certificate_is_refused_and_words_are_still_found() {
    let mut home = home_with_a_session();
    let hub = start_hub(&mut home);
    hub.respond("blob", "200 OK", b"<html>please sign in</html>");
    assert_snapshot!(home.run(&["embed"]), @r"
    error: cannot download onnx/model_quantized.onnx from 127.0.0.1: what arrived has the wrong SHA-256 checksum
    hint: try again later; searching by words works as before
    hint: or give `deja embed --model` a folder with a copy of Xenova/all-MiniLM-L6-v2
    [exit 1]
    ");
    let folder = home.path(snapshot(".cache/huggingface/hub")).join("onnx");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);

    home.unset("SSL_CERT_FILE");
    home.run(&["embed"]).assert_says("certificate");
    assert_eq!(home.search(&["walrus"]), ["s1"]);
    assert_eq!(home.json(&["doctor"])["meaning"]["enabled"], false);
}

#[test]
fn the_token_is_sent_and_not_shown() {
    let (mut home, (url, request)) = (Home::new(), start_refusing());
    home.set("HF_ENDPOINT", url + "/");
    home.set("HF_TOKEN", "walrus");
    let run = home.run(&["embed"]);
    run.assert_says("403");
    assert!(!run.to_string().contains("walrus"));
    let request = request.join().unwrap();
    assert_eq!(request[0], format!("GET /{} HTTP/1.1", remote("tokenizer.json")));
    assert!(request.iter().any(|it| it.eq_ignore_ascii_case("authorization: Bearer walrus")));
}

#[test]
fn a_proxy_is_used() {
    let (mut home, (proxy, request), hub) = (Home::new(), start_refusing(), Https::start());
    home.set("HF_ENDPOINT", &hub.url);
    home.set("HTTPS_PROXY", proxy);
    home.run(&["embed"]).assert_says("proxy");
    assert!(request.join().unwrap()[0].starts_with("CONNECT 127.0.0.1:"));
}
