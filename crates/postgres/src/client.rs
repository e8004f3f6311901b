//! A blocking client that gives up on a silent server. That of the `postgres` crate would wait for ever.

use std::io;
use std::ops::{Deref, DerefMut};
use std::pin::pin;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Error, Row};

use super::login::{Failure, Login};
use super::wire::Traffic;
use super::{timed_out, to_io};

/// For a server that still takes logins. It is longer than the hub's wait for a lock.
const LONGEST_SILENCE: Duration = Duration::from_secs(6 * 60);
const GOODBYE_WAIT: Duration = Duration::from_millis(200);

type Parameters<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

pub struct Client {
    // Dropped first, which tells the driver's connection to say goodbye.
    client: tokio_postgres::Client,
    driver: Driver,
}

/// Moves a connection's bytes while a call waits for them.
struct Driver {
    runtime: Runtime,
    connection: JoinHandle<Result<(), Error>>,
    traffic: Traffic,
    login: Login,
}

/// It is rolled back unless it is committed.
pub struct Transaction<'a> {
    client: &'a mut Client,
    is_open: bool,
}

impl Client {
    pub(super) fn open(login: Login) -> Result<Self, Failure> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Failure::Rejected)?;
        let (client, connection, traffic) = runtime.block_on(login.run())?;
        let connection = runtime.spawn(connection);
        Ok(Self { client, driver: Driver { runtime, connection, traffic, login } })
    }

    pub fn batch_execute(&mut self, sql: &str) -> io::Result<()> {
        self.driver.wait(self.client.batch_execute(sql))
    }

    pub fn query_typed(&mut self, sql: &str, parameters: Parameters) -> io::Result<Vec<Row>> {
        self.driver.wait(self.client.query_typed(sql, parameters))
    }

    pub fn query_typed_one(&mut self, sql: &str, parameters: Parameters) -> io::Result<Row> {
        self.driver.wait(self.client.query_typed_one(sql, parameters))
    }

    pub fn query_typed_opt(
        &mut self,
        sql: &str,
        parameters: Parameters,
    ) -> io::Result<Option<Row>> {
        self.driver.wait(self.client.query_typed_opt(sql, parameters))
    }

    /// Hands on up to `size` rows at a time, for as long as `take` returns true.
    pub fn query_in_batches(
        &mut self,
        sql: &str,
        parameters: Parameters,
        size: usize,
        mut take: impl FnMut(Vec<Row>) -> bool,
    ) -> io::Result<()> {
        let parameters = parameters.iter().cloned();
        let mut rows = pin!(self.driver.wait(self.client.query_typed_raw(sql, parameters))?);
        loop {
            let batch: Vec<Row> = self.driver.wait(rows.as_mut().take(size).try_collect())?;
            let is_last = batch.len() < size;
            if batch.is_empty() || !take(batch) || is_last {
                return Ok(());
            }
        }
    }

    /// `mode` is SQL, such as `READ ONLY`.
    pub fn transaction(&mut self, mode: &str) -> io::Result<Transaction<'_>> {
        self.batch_execute(&format!("START TRANSACTION {mode}"))?;
        Ok(Transaction { client: self, is_open: true })
    }
}

impl Driver {
    fn wait<T>(&self, call: impl Future<Output = Result<T, Error>>) -> io::Result<T> {
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                answer = call => answer.map_err(|error| to_io(&error)),
                silence = self.silence() => {
                    // Later calls, such as a rollback, then fail at once.
                    self.connection.abort();
                    Err(timed_out(silence))
                }
            }
        })
    }

    /// Ends when the server is to be given up, with how long no byte has moved. A slow query and a
    /// frozen server are both silent, so a second login tells them apart.
    async fn silence(&self) -> Duration {
        let mut silence = Duration::ZERO;
        while silence < LONGEST_SILENCE {
            let before = self.traffic.bytes();
            sleep(self.login.timeout).await;
            let is_frozen = self.traffic.bytes() == before && self.ignores_logins().await;
            if self.traffic.bytes() != before {
                silence = Duration::ZERO;
            } else if is_frozen {
                return silence + self.login.timeout * 2;
            } else {
                silence += self.login.timeout;
            }
        }
        silence
    }

    async fn ignores_logins(&self) -> bool {
        match self.login.run().await {
            Ok((client, connection, _)) => {
                drop(client);
                let _ = timeout(GOODBYE_WAIT, connection).await;
                false
            }
            Err(Failure::Unavailable(error) | Failure::Rejected(error)) => {
                error.kind() == io::ErrorKind::TimedOut
            }
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // Without the goodbye, the server logs a lost connection.
        let _ = self.runtime.block_on(async { timeout(GOODBYE_WAIT, &mut self.connection).await });
    }
}

impl Transaction<'_> {
    pub fn commit(mut self) -> io::Result<()> {
        self.is_open = false;
        self.client.batch_execute("COMMIT")
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if self.is_open {
            // If this fails the connection is lost, which also rolls back.
            let _ = self.client.batch_execute("ROLLBACK");
        }
    }
}

impl Deref for Transaction<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        self.client
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut Client {
        self.client
    }
}
