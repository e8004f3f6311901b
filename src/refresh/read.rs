//! Reads sources on all cores and feeds them to the one writer, through channels small enough to
//! keep memory flat.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::Result;
use deja_adapters::{Environment, Label, Part, ReadError, Reading};

use super::plan::Job;
use super::sanitise::Sanitiser;
use super::{Outcome, Problem, Progress};
use crate::archive::{Ending, Intake, PackedPart, Writer};
use crate::config::Config;
use crate::redact::Redacted;

/// The most work that an interruption costs.
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
/// How many sources may wait for the writer, and how many batches of each. With fewer, the other
/// readers stand idle while the writer follows one through a large source.
const WAITING_SOURCES: usize = 128;
const WAITING_BATCHES: usize = 16;

enum Event {
    Batch(Vec<PackedPart>),
    End(Ending, Vec<Label<Redacted>>),
}

/// The writer takes one source at a time, so each has a channel of its own.
type Stream<'a> = (&'a Job<'a>, Receiver<Event>);

pub struct Run<'a> {
    config: &'a Config,
    environment: &'a Environment,
    writer: &'a Writer<'a>,
    sanitiser: &'a Sanitiser<'a>,
    progress: &'a dyn Progress,
    bytes_done: u64,
    bytes_total: u64,
    last_commit: Instant,
    /// Titles wait until the sessions that they belong to have been read.
    labels: Vec<(&'a Job<'a>, Vec<Label<Redacted>>)>,
    outcome: Outcome,
}

impl<'a> Run<'a> {
    pub fn new(
        config: &'a Config,
        environment: &'a Environment,
        writer: &'a Writer,
        sanitiser: &'a Sanitiser,
        jobs: &[Job],
        progress: &'a dyn Progress,
    ) -> Self {
        Self {
            config,
            environment,
            writer,
            sanitiser,
            progress,
            bytes_done: 0,
            bytes_total: jobs.iter().map(|job| job.origin.source.size).sum(),
            last_commit: Instant::now(),
            labels: Vec::new(),
            outcome: Outcome::default(),
        }
    }

    pub fn read(&mut self, jobs: &'a [Job]) -> Result<()> {
        let (environment, sanitiser, next) =
            (self.environment, self.sanitiser, &AtomicUsize::new(0));
        // One more than the cores, to keep them busy while another waits for the disk.
        let readers = rayon::current_num_threads() + 1;
        thread::scope(|scope| {
            let (sender, streams) = mpsc::sync_channel(WAITING_SOURCES);
            for sender in std::iter::repeat_n(sender, readers.min(jobs.len())) {
                scope.spawn(move || {
                    while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed))
                        && read_source(job, environment, sanitiser, &sender)
                    {}
                });
            }
            streams.into_iter().try_for_each(|stream| self.store(stream))
        })
    }

    pub fn finish(self) -> Result<Outcome> {
        for (job, labels) in &self.labels {
            labels.iter().try_for_each(|label| self.writer.apply_label(job.origin, label))?;
            self.writer.set_finished(job.origin, true)?;
        }
        Ok(self.outcome)
    }

    fn store(&mut self, (job, events): Stream<'a>) -> Result<()> {
        let mut intake =
            Intake::new(self.writer, job.origin, job.replaces, &self.config.exclusions)?;
        let (ending, labels) = loop {
            match events.recv()? {
                Event::Batch(parts) => parts.into_iter().try_for_each(|part| intake.add(part))?,
                Event::End(ending, labels) => break (ending, labels),
            }
            if self.last_commit.elapsed() >= COMMIT_INTERVAL {
                self.writer.commit()?;
                self.last_commit = Instant::now();
            }
        };
        self.outcome.sources_read += 1;
        self.outcome.messages_added += intake.added;
        intake.finish(&ending)?;

        if !labels.is_empty() {
            self.writer.set_finished(job.origin, false)?;
            self.labels.push((job, labels));
        }
        if let Ending::Read(report) = ending
            && report.skipped.count > 0
        {
            let path = job.origin.source.path.clone();
            self.outcome.problems.push(Problem::Damaged { path, skipped: report.skipped });
        }
        self.bytes_done += job.origin.source.size;
        self.progress.advance(self.bytes_done, self.bytes_total);
        Ok(())
    }
}

/// Returns whether the writer is still listening.
fn read_source<'a>(
    job: &'a Job,
    environment: &Environment,
    sanitiser: &Sanitiser,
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
        send(Event::Batch(parts.into_iter().map(|part| sanitiser.part(part).into()).collect()));
    };

    let read = panic::catch_unwind(AssertUnwindSafe(|| {
        let mut reading = Reading::new(environment, &job.earlier, &mut deliver);
        let result = job.agent.adapter.read(&job.origin.source.path, &mut reading);
        let report = reading.finish();
        result.map(|()| report)
    }));
    let crashed =
        |_| Err(ReadError::Format("deja's reader crashed on it; please report this".into()));
    send(match read.unwrap_or_else(crashed) {
        Ok(mut report) => {
            let labels = mem::take(&mut report.labels).into_iter();
            let labels = labels.map(|label| sanitiser.label(label)).collect();
            let cause = &mut report.skipped.first_cause;
            *cause = cause.take().map(|cause| sanitiser.text(&cause).to_string());
            Event::End(Ending::Read(report), labels)
        }
        Err(error) => {
            let cause = sanitiser.text(&error.to_string());
            Event::End(Ending::Failed { cause, worth_retrying: error.is_transient() }, Vec::new())
        }
    })
}
