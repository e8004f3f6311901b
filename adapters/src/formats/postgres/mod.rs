//! The one place that opens an agent's PostgreSQL database.
//!
//! The client lives on a thread of its own, because its calls have no deadline: a server that stops
//! answering at any point then costs one bounded wait.

mod dsn;
mod pgpass;
mod tls;

use std::error::Error;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::Duration;
use std::{fs, io, iter, thread};

use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, IsolationLevel, Row, Transaction};

pub use self::dsn::Dsn;
use crate::formats::sqlite::Cell;
use crate::{Environment, ReadError};

/// How long a silent server is waited for: in passing, and when the user has asked for a refresh.
const SHORT_WAIT: Duration = Duration::from_millis(1500);
const LONG_WAIT: Duration = Duration::from_secs(60);
const LONG_CONNECT_WAIT: Duration = Duration::from_secs(5);
/// How long a server that failed is left alone.
const REST: Duration = Duration::from_secs(60);
const ROWS_PER_BATCH: usize = 256;

impl Dsn {
    /// A connection for deja's own use, such as to its hub.
    pub fn connect(&self, environment: &Environment, wait: Duration) -> io::Result<Client> {
        let (mut config, tls) = (self.config(environment)?, tls::connector(self, environment)?);
        config.keepalives_idle(wait).tcp_user_timeout(LONG_WAIT);
        let (outbox, replies) = mpsc::channel();
        thread::spawn(move || outbox.send(config.connect(tls)).is_ok());
        let connected = replies.recv_timeout(wait).map_err(|_| io::Error::other(silence(wait)))?;
        connected.map_err(|error| io::Error::other(describe(&error)))
    }
}

fn silence(wait: Duration) -> String {
    format!("the server did not answer within {:.1} seconds", wait.as_secs_f32())
}

/// A row whose columns were all selected as text.
pub(crate) struct TextRow(Row);

impl TextRow {
    pub(crate) fn cells<const N: usize>(&self) -> [Cell<'_>; N] {
        std::array::from_fn(|index| Cell::of_text(self.0.try_get(index).ok().flatten()))
    }
}

struct Request {
    sql: String,
    parameter: Option<String>,
}

/// Batches of rows; an empty one ends the answer to a request, or says that the client is ready.
type Reply = Result<Vec<Row>, postgres::Error>;

/// One read-only transaction, in which every query sees the same state.
pub(crate) struct Snapshot {
    requests: Sender<Request>,
    replies: Receiver<Reply>,
    wait: Duration,
    /// While this file is fresh, the server is not tried. It holds the cause.
    failure_note: PathBuf,
}

impl Snapshot {
    pub(crate) fn open(dsn: &Dsn, environment: &Environment) -> io::Result<Self> {
        let failure_note = environment.scratch.join(format!("postgres-{:016x}", dsn.fingerprint()));
        let is_fresh = fs::metadata(&failure_note)
            .and_then(|note| note.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age < REST));
        if is_fresh && !environment.is_patient {
            let cause = fs::read_to_string(&failure_note)?;
            return Err(io::Error::other(format!(
                "{cause} (a moment ago; `deja index` tries again)"
            )));
        }

        let (config, tls) = (dsn.config(environment)?, tls::connector(dsn, environment)?);
        let (requests, inbox) = mpsc::channel();
        let (outbox, replies) = mpsc::sync_channel(2);
        thread::spawn(move || {
            let served = config.connect(tls).and_then(|mut client| {
                let transaction = client.build_transaction().read_only(true);
                serve(
                    transaction.isolation_level(IsolationLevel::RepeatableRead).start()?,
                    &inbox,
                    &outbox,
                )
            });
            served.map_err(|error| outbox.send(Err(error)).is_ok())
        });
        let (connect_wait, wait) = if environment.is_patient {
            (LONG_CONNECT_WAIT, LONG_WAIT)
        } else {
            (SHORT_WAIT, SHORT_WAIT)
        };
        let snapshot = Self { requests, replies, wait, failure_note };
        snapshot.receive(connect_wait)?;
        let _ = fs::remove_file(&snapshot.failure_note);
        Ok(snapshot)
    }

    /// Streams the rows of a query whose columns, and whose parameter if it has one, are text.
    pub(crate) fn query(
        &self,
        sql: &str,
        parameter: Option<&str>,
        mut visit: impl FnMut(TextRow),
    ) -> Result<(), ReadError> {
        // If the client is gone, its last reply says why.
        let _ = self
            .requests
            .send(Request { sql: sql.to_owned(), parameter: parameter.map(str::to_owned) });
        loop {
            let rows = self.receive(self.wait)?;
            if rows.is_empty() {
                return Ok(());
            }
            rows.into_iter().map(TextRow).for_each(&mut visit);
        }
    }

    fn receive(&self, wait: Duration) -> io::Result<Vec<Row>> {
        let (cause, was_free) = match self.replies.recv_timeout(wait) {
            Ok(Ok(rows)) => return Ok(rows),
            Ok(Err(error)) => (describe(&error), is_refusal(&error)),
            Err(_) => (silence(wait), false),
        };
        if !was_free && let Some(folder) = self.failure_note.parent() {
            // Without the note the server is merely tried again.
            let _ = fs::create_dir_all(folder).and_then(|()| fs::write(&self.failure_note, &cause));
        }
        Err(io::Error::other(cause))
    }
}

fn serve(
    mut transaction: Transaction,
    inbox: &Receiver<Request>,
    outbox: &SyncSender<Reply>,
) -> Result<(), postgres::Error> {
    // Queued behind a migration's lock, we would hold up the agent's own queries.
    transaction
        .batch_execute("SET LOCAL lock_timeout = '1s'; SET LOCAL statement_timeout = '10min'")?;
    let send = |rows| outbox.send(Ok(rows)).is_ok();
    while send(Vec::new())
        && let Ok(Request { sql, parameter }) = inbox.recv()
    {
        let parameters = parameter.iter().map(|text| (text, postgres::types::Type::TEXT));
        let mut rows = transaction.query_typed_raw(&sql, parameters)?;
        loop {
            let batch: Vec<Row> = rows.by_ref().take(ROWS_PER_BATCH).collect()?;
            let is_last = batch.len() < ROWS_PER_BATCH;
            if (!batch.is_empty() && !send(batch)) || is_last {
                break;
            }
        }
    }
    Ok(())
}

fn causes(error: &postgres::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    iter::successors(Some(error as &dyn Error), |&error| error.source())
}

/// The error itself says only "db error"; a server's details may quote rows.
pub fn describe(error: &postgres::Error) -> String {
    match error.as_db_error() {
        Some(error) => error.message().to_owned(),
        None => causes(error).map(ToString::to_string).collect::<Vec<_>>().join(": "),
    }
}

/// Nothing listens there, which takes no time to find out again.
fn is_refusal(error: &postgres::Error) -> bool {
    let mut io_errors = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>());
    io_errors.any(|error| {
        matches!(error.kind(), io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound)
    })
}
