//! Times the picker as a person sees it, through a pseudo-terminal.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use crate::{DEJA, ROUNDS, median};

/// The time to the first frame with rows, and from each key to its results.
pub fn latencies(home: &Path, queries: &[String]) -> (Duration, Vec<Duration>) {
    let first_frames = (0..ROUNDS).map(|_| session(home, &[]).0).collect::<Vec<_>>();
    (median(first_frames), session(home, queries).1)
}

fn session(home: &Path, queries: &[String]) -> (Duration, Vec<Duration>) {
    let size = PtySize { rows: 40, cols: 160, ..PtySize::default() };
    let pty = native_pty_system().openpty(size).unwrap();
    let mut command = CommandBuilder::new(DEJA);
    command.env_clear();
    command.env("HOME", home);
    command.env("TERM", "xterm-256color");
    let (mut output, mut keyboard) =
        (BufReader::new(pty.master.try_clone_reader().unwrap()), pty.master.take_writer().unwrap());
    let mut emulator =
        vt100::Parser::new(size.rows.try_into().unwrap(), size.cols.try_into().unwrap(), 0);
    let mut wait_for = |is_drawn: &dyn Fn(&[String]) -> bool| {
        while !is_drawn(&emulator.screen().rows(0, size.cols).take(2).collect::<Vec<_>>()) {
            // Up to the sequence that ends a frame by showing the cursor.
            let mut frame = Vec::new();
            while !frame.ends_with(b"\x1b[?25h") {
                assert!(output.read_until(b'h', &mut frame).unwrap() > 0, "the picker ended");
            }
            emulator.process(&frame);
        }
    };
    // The line of the tabs ends in an ellipsis while a search is under way.
    let is_answered =
        |lines: &[String]| lines[1].contains("session") && !lines[1].trim_end().ends_with('…');

    let start = Instant::now();
    let mut deja = pty.slave.spawn_command(command).unwrap();
    wait_for(&is_answered);
    let (first_frame, mut keys) = (start.elapsed(), Vec::new());
    for query in queries {
        for end in 1..=query.len() {
            std::thread::sleep(Duration::from_millis(60));
            let start = Instant::now();
            write!(keyboard, "{}{}", if end == 1 { "\x15" } else { "" }, &query[end - 1..end])
                .unwrap();
            wait_for(&|lines| !is_answered(lines));
            wait_for(&|lines| {
                lines[0].starts_with(format!("> {}", &query[..end]).trim_end())
                    && is_answered(lines)
            });
            keys.push(start.elapsed());
        }
    }
    deja.kill().unwrap();
    deja.wait().unwrap();
    (first_frame, keys)
}
