//! A progress bar, shown only on a terminal and only once a refresh has taken long enough to notice.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::notice;
use crate::refresh::Progress;

const NOTICEABLE: Duration = Duration::from_millis(100);

pub struct Bar {
    start: Instant,
    bar: OnceLock<ProgressBar>,
}

impl Bar {
    pub fn new() -> Self {
        Self { start: Instant::now(), bar: OnceLock::new() }
    }

    fn show_bytes(&self, doing: &'static str, done: u64, total: u64) {
        let template = "{spinner} {msg:16} {wide_bar:.cyan/dim} {bytes} of {total_bytes} ";
        let bar = self.bar.get_or_init(|| spinning(template, total));
        bar.set_message(doing);
        bar.set_position(done);
    }
}

impl Progress for Bar {
    fn waiting(&self) {
        notice::note("waiting for another deja that is indexing");
    }

    fn advance(&self, done: u64, total: u64) {
        if self.start.elapsed() >= NOTICEABLE {
            self.show_bytes("Reading history", done, total);
        }
    }

    fn downloaded(&self, done: u64, total: u64) {
        self.show_bytes("Downloading the model", done, total);
    }

    fn embedded(&self, done: usize, total: usize) {
        let template = "{spinner} Embedding {wide_bar:.cyan/dim} {human_pos} of {human_len} sessions, {eta} left ";
        self.bar.get_or_init(|| spinning(template, total as u64)).set_position(done as u64);
    }

    fn moved(&self, doing: &'static str, sessions: usize) {
        if self.start.elapsed() >= NOTICEABLE {
            let bar = self.bar.get_or_init(|| spinning("{spinner} {msg}: {human_pos} sessions", 0));
            bar.set_message(doing);
            bar.set_position(sessions as u64);
        }
    }

    fn remark(&self, line: &str) {
        self.bar.get().map_or_else(|| notice::note(line), |bar| bar.suspend(|| notice::note(line)));
    }

    fn indexing(&self) {
        if let Some(bar) = self.bar.get() {
            bar.set_message("Indexing");
        }
    }
}

fn spinning(template: &str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = ProgressBar::new(total).with_style(style.progress_chars("━╸─"));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Some(bar) = self.bar.get() {
            bar.finish_and_clear();
        }
    }
}
