//! The one place that opens an agent's PostgreSQL database.
//!
//! The client lives on a thread of its own, because its calls outwait a server that is merely slow:
//! here, one that stops answering at any point costs one short wait.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::Duration;
use std::{fs, io, thread};

use deja_postgres::{Client, Dsn};
use postgres::Row;
use postgres::types::Type;

use crate::formats::sqlite::Cell;
use crate::{Environment, ReadError};

/// How long a silent server is waited for: in passing, and when the user has asked for a refresh.
const SHORT_WAIT: Duration = Duration::from_millis(1500);
const LONG_WAIT: Duration = Duration::from_secs(60);
const LONG_CONNECT_WAIT: Duration = Duration::from_secs(5);
/// How long a server that failed is left alone.
const RETRY_DELAY: Duration = Duration::from_secs(60);
const ROWS_PER_BATCH: usize = 256;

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
type Reply = io::Result<Vec<Row>>;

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
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age < RETRY_DELAY));
        if is_fresh && !environment.waits_for_servers {
            let cause = fs::read_to_string(&failure_note)?;
            return Err(io::Error::other(format!(
                "{cause} (a moment ago; `deja index` tries again)"
            )));
        }

        let (connect_wait, wait) = match environment.waits_for_servers {
            true => (LONG_CONNECT_WAIT, LONG_WAIT),
            false => (SHORT_WAIT, SHORT_WAIT),
        };
        let (requests, inbox) = mpsc::channel();
        let (outbox, replies) = mpsc::sync_channel(2);
        let dsn = dsn.clone();
        thread::spawn(move || {
            let served =
                dsn.connect(connect_wait).and_then(|client| serve(client, &inbox, &outbox));
            served.map_err(|error| outbox.send(Err(error)).is_ok())
        });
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
        let error = match self.replies.recv_timeout(wait) {
            Ok(Ok(rows)) => return Ok(rows),
            Ok(Err(error)) => error,
            Err(_) => deja_postgres::timed_out(wait),
        };
        // Other failures may have cost a long wait. These take no time to find out again.
        use io::ErrorKind::{ConnectionRefused, InvalidInput};
        if !matches!(error.kind(), ConnectionRefused | InvalidInput)
            && let Some(folder) = self.failure_note.parent()
        {
            // Without the note the server is merely tried again.
            let _ = fs::create_dir_all(folder)
                .and_then(|()| fs::write(&self.failure_note, error.to_string()));
        }
        Err(error)
    }
}

fn serve(
    mut client: Client,
    inbox: &Receiver<Request>,
    outbox: &SyncSender<Reply>,
) -> io::Result<()> {
    let mut transaction = client.transaction("ISOLATION LEVEL REPEATABLE READ, READ ONLY")?;
    // Queued behind a migration's lock, we would hold up the agent's own queries.
    transaction
        .batch_execute("SET LOCAL lock_timeout = '1s'; SET LOCAL statement_timeout = '10min'")?;
    let send = |rows| outbox.send(Ok(rows)).is_ok();
    while send(Vec::new())
        && let Ok(Request { sql, parameter }) = inbox.recv()
    {
        let parameters = Vec::from_iter(parameter.iter().map(|text| (text as _, Type::TEXT)));
        transaction.query_in_batches(&sql, &parameters, ROWS_PER_BATCH, send)?;
    }
    Ok(())
}
