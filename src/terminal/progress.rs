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
}

impl Progress for Bar {
    fn waiting(&self) {
        notice::note("waiting for another deja that is indexing");
    }

    fn advance(&self, done: u64, total: u64) {
        if self.start.elapsed() < NOTICEABLE {
            return;
        }
        let bar = self.bar.get_or_init(|| {
            let template = "{spinner} {msg:16} {wide_bar:.cyan/dim} {bytes} of {total_bytes} ";
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            let bar = ProgressBar::new(total).with_style(style.progress_chars("━╸─"));
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        });
        bar.set_message("Reading history");
        bar.set_position(done);
    }

    fn indexing(&self) {
        if let Some(bar) = self.bar.get() {
            bar.set_message("Indexing");
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Some(bar) = self.bar.get() {
            bar.finish_and_clear();
        }
    }
}
