//! Reads sources on all cores and feeds them to the one writer, through channels small enough to
//! keep memory flat.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::Result;
use deja_adapters::{Environment, Label, Part, ReadError, Reading};

use super::intake::{Ending, Intake, PreparedPart, Target};
use super::plan::Job;
use super::{Problem, Progress, RefreshReport, labels};
use crate::archive::ScannedSource;
use crate::common::crash;
use crate::common::logging::Timer;
use crate::config::Config;
use crate::redact::Redactor;

/// The most work that an interruption costs.
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
/// How many sources may wait for the writer, and how many batches of each. With fewer, the other
/// readers stand idle while the writer follows one through a large source.
const WAITING_SOURCES: usize = 128;
const WAITING_BATCHES: usize = 16;

enum Event {
    Batch(Vec<PreparedPart>),
    End(Ending, Vec<Label>),
}

/// The writer takes one source at a time, so each has a channel of its own.
type Stream<'a> = (&'a Job<'a>, Receiver<Event>);

pub struct Run<'a> {
    target: Target<'a>,
    environment: &'a Environment,
    progress: &'a dyn Progress,
    bytes_done: u64,
    bytes_total: u64,
    last_commit: Instant,
    /// Titles wait until the sessions that they belong to have been read.
    labels: Vec<(ScannedSource<'a>, Vec<Label>)>,
    report: &'a mut RefreshReport,
}

impl<'a> Run<'a> {
    pub fn new(
        target: Target<'a>,
        environment: &'a Environment,
        jobs: &[Job],
        progress: &'a dyn Progress,
        report: &'a mut RefreshReport,
    ) -> Self {
        Self {
            target,
            environment,
            progress,
            bytes_done: 0,
            bytes_total: jobs.iter().map(|job| job.scanned.source.size).sum(),
            last_commit: Instant::now(),
            labels: Vec::new(),
            report,
        }
    }

    pub fn read(&mut self, jobs: &'a [Job]) -> Result<()> {
        let _timer = Timer::start("reading and storing");
        let Target { config, redactor, .. } = self.target;
        let (environment, next) = (self.environment, &AtomicUsize::new(0));
        // One more than the cores, to keep them busy while another waits for the disk.
        let readers = rayon::current_num_threads() + 1;
        thread::scope(|scope| {
            let (sender, streams) = mpsc::sync_channel(WAITING_SOURCES);
            for sender in std::iter::repeat_n(sender, readers.min(jobs.len())) {
                scope.spawn(move || {
                    while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed))
                        && read_source(job, environment, config, redactor, &sender)
                    {
                    }
                });
            }
            streams.into_iter().try_for_each(|stream| self.store(stream))
        })
    }

    pub fn finish(self) -> Result<()> {
        labels::apply(self.target, &self.labels)?;
        self.labels
            .iter()
            .try_for_each(|&(source, _)| self.target.writer.set_finished(source, true))
    }

    fn store(&mut self, (job, events): Stream<'a>) -> Result<()> {
        let mut intake = Intake::new(self.target, job.scanned, job.reread)?;
        let (ending, labels) = loop {
            match events.recv()? {
                Event::Batch(parts) => parts.into_iter().try_for_each(|part| intake.add(part))?,
                Event::End(ending, labels) => break (ending, labels),
            }
            if self.last_commit.elapsed() >= COMMIT_INTERVAL {
                self.target.writer.commit()?;
                self.last_commit = Instant::now();
            }
        };
        self.report.sources_read += 1;
        self.report.messages_added += intake.added;
        log::debug!("{} gave {} new messages", job.scanned.source.path.display(), intake.added);
        intake.finish(&ending)?;

        if !labels.is_empty() {
            self.target.writer.set_finished(job.scanned, false)?;
            self.labels.push((job.scanned, labels));
        }
        if let Ending::Read(report) = ending
            && report.skipped.count > 0
        {
            let path = job.scanned.source.path.clone();
            self.report.problems.push(Problem::Damaged { path, skipped: report.skipped });
        }
        self.bytes_done += job.scanned.source.size;
        self.progress.advance(self.bytes_done, self.bytes_total);
        Ok(())
    }
}

/// Returns whether the writer is still listening.
fn read_source<'a>(
    job: &'a Job,
    environment: &Environment,
    config: &Config,
    redactor: &Redactor,
    streams: &SyncSender<Stream<'a>>,
) -> bool {
    let (events, receiver) = mpsc::sync_channel(WAITING_BATCHES);
    // The stream is announced with its first event, so that the writer does not wait on a slow start.
    let mut receiver = Some(receiver);
    let mut send = |event| {
        events.send(event).is_ok()
            && receiver.take().is_none_or(|it| streams.send((job, it)).is_ok())
    };
    let mut deliver = |parts: Vec<Part>| {
        send(Event::Batch(
            parts.into_iter().map(|part| PreparedPart::new(part, config, redactor)).collect(),
        ));
    };

    let read = panic::catch_unwind(AssertUnwindSafe(|| {
        let mut reading = Reading::new(environment, &job.earlier, &mut deliver);
        let result =
            job.agent.read(job.scanned.store.medium, &job.scanned.source.path, &mut reading);
        let report = reading.finish();
        result.map(|()| report)
    }));
    let crashed =
        |_| Err(ReadError::Format(format!("{}; {}", crash::last(), crash::HOW_TO_REPORT)));
    send(match read.unwrap_or_else(crashed) {
        Ok(mut report) => {
            let labels = mem::take(&mut report.labels);
            let cause = &mut report.skipped.first_cause;
            *cause = cause.take().map(|cause| redactor.redact(&cause).to_string());
            report.unknown_types.retain(|name, _| !redactor.would_change(name));
            Event::End(Ending::Read(report), labels)
        }
        Err(error) => {
            let cause = redactor.redact(&error.to_string());
            Event::End(Ending::Failed { cause, is_transient: error.is_transient() }, Vec::new())
        }
    })
}
