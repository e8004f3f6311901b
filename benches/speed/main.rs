//! Times the release build, a whole process at a time, on a generated history of Hermes, Claude Code
//! and Codex. `cargo bench -- 10` makes the history ten times as large. `cargo bench -- FOLDER`
//! times what it can on a copy of the agents' stores in a home folder.

mod answers;
mod commits;
mod cost;
mod history;
mod memory;
mod page;
mod picker;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use history::History;
use wait4::Wait4;

const DEJA: &str = env!("CARGO_BIN_EXE_deja");
const ROUNDS: usize = 9;
/// For a history that the benchmark has not written.
const EVERYDAY_QUERIES: [&str; 5] = [
    "socket timeout",
    "file",
    "why does the integration test fail after the rebase",
    "recursoin limit",
    "\"no such file\"",
];

fn deja(home: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(DEJA);
    command
        .args(arguments)
        .env_clear()
        .envs([("HOME", home), ("USERPROFILE", home)])
        .current_dir(home)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

/// The time, and the peak memory in MB.
fn run(home: &Path, arguments: &[&str]) -> (Duration, u64) {
    let start = Instant::now();
    let ended = deja(home, arguments).spawn().unwrap().wait4().unwrap();
    assert!(ended.status.success(), "deja {arguments:?}");
    (start.elapsed(), ended.rusage.maxrss >> 20)
}

fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times = Vec::from_iter(times);
    times.sort();
    times[times.len() / 2]
}

fn report(figure: &str, time: Duration) {
    println!("{figure:44}{:>9.1} ms", time.as_secs_f64() * 1e3);
}

fn report_searches(when: &str, home: &Path, queries: &[String]) {
    let time =
        |query: &String| median((0..ROUNDS).map(|_| run(home, &["search", "--json", query]).0));
    let times: Vec<Duration> = queries.iter().map(time).collect();
    report(&format!("search{when}, median"), median(times.clone()));
    report(&format!("search{when}, slowest query"), times.into_iter().max().unwrap());
}

fn megabytes(folder: &Path) -> u64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    files.map(|file| file.metadata().unwrap().len()).sum::<u64>() >> 20
}

fn report_first_index(home: &Path) {
    let (time, memory) = run(home, &["index"]);
    report("first index", time);
    println!("{:44}{memory:>9} MB", "first index, peak memory");
    let own = megabytes(&home.join(".local/share/deja")) + megabytes(&home.join(".cache"));
    println!("{:44}{own:>9} MB", "archive and index");
}

fn report_picker(home: &Path, queries: &[String]) {
    let (first_frame, keys) = picker::latencies(home, queries);
    report("picker, first frame with rows", first_frame);
    report("picker, key to results, median", median(keys.clone()));
    report("picker, key to results, slowest", keys.into_iter().max().unwrap());
}

fn report_given(given: &str, home: &Path) {
    assert!(
        Command::new("cp")
            .args(["-R", &format!("{given}/.")])
            .arg(home)
            .status()
            .unwrap()
            .success()
    );
    let queries = EVERYDAY_QUERIES.map(String::from);
    report_first_index(home);
    report_searches("", home, &queries);
    report_picker(home, &queries);
    memory::report_all(home, &queries);
}

fn main() {
    let scale = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1);
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let home = folder.path();
    if let Some(given) = std::env::args().skip(1).find(|argument| Path::new(argument).is_dir()) {
        return report_given(&given, home);
    }
    let mut history = History::write(home, scale);
    let queries = history.queries();
    println!("{:44}{:>9} MB", format!("history at scale {scale}"), megabytes(home));

    report_first_index(home);
    report_searches("", home, &queries);

    let mut after = |figure: &str, rounds: usize, append: fn(&mut History)| {
        let time = |_| {
            append(&mut history);
            run(home, &["search", "--json", &queries[0]]).0
        };
        report(figure, median((0..rounds).map(time)));
    };
    after("search after a new row in Hermes", ROUNDS, History::append_to_database);
    after("search after a new line in a transcript", 1000, History::append_to_transcript);
    report_searches(" after those 1,000", home, &queries);

    report_picker(home, &queries);

    let long_session = history.write_long_session(home);
    run(home, &["index"]);

    let mut watch = deja(home, &["watch"]).stderr(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(watch.stderr.as_mut().unwrap(), &mut [0]).unwrap();
    std::thread::sleep(Duration::from_secs(1));
    report_searches(" with a watcher", home, &queries);
    let meta = home.join(".cache/deja/index/manifest.json");
    let latency = |_| {
        let (before, start) = (fs::read(&meta).unwrap(), Instant::now());
        history.append_to_transcript();
        while fs::read(&meta).unwrap() == before {
            std::thread::sleep(Duration::from_millis(2));
        }
        start.elapsed()
    };
    report("watcher, new line to indexed", median((0..ROUNDS).map(latency)));
    watch.kill().unwrap();
    watch.wait().unwrap();

    answers::report_all(home, scale, &queries);
    memory::report_all(home, &queries);
    commits::report_all(home);
    cost::report_all(home, scale);
    page::report_pages(home, &queries, &long_session);
}
