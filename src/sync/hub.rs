//! The hub: a PostgreSQL database that keeps a log of every machine's batches.
//!
//! No statement is prepared by name and no setting outlasts a transaction, so a pooler may stand between.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail};
use deja_adapters::SessionKey;
use deja_postgres::{Client, Dsn, Transaction};
use postgres::types::Type;

use super::BATCH_BYTES;
use super::forget::order_after;
use super::link::{Batch, Link, Synced};
use super::outbox::{self, Outgoing};
use crate::archive::Peer;
use crate::common::advice::Advice;
use crate::config::Config;
use crate::model::{ForgetEvent, Toggle};
use crate::refresh::Context;

/// Step `n` takes a hub from format `n` to format `n + 1`.
const MIGRATIONS: &[&str] = &[
    include_str!("hub-1.sql"),
    // The tables stay. Records may now have format 2, and the hub's format tells an older deja to upgrade.
    "",
];
const CONNECT_WAIT: Duration = Duration::from_secs(10);

pub struct Hub(Dsn);

impl Hub {
    pub fn of(config: &Config) -> Result<Option<Self>> {
        let parse = |text: String| {
            let unusable = || {
                Advice::new("the hub is not a PostgreSQL connection string")
                    .hint(
                        "write it as postgresql://USER@HOST/DATABASE, in the setting `hub` or in \
                         DEJA_HUB",
                    )
                    .hint("after the `?`, write a `=` within a value as %3D")
            };
            Ok(Self(config.environment.parse_dsn(&text).ok_or_else(unusable)?))
        };
        config.hub().map(parse).transpose()
    }

    /// It holds no password.
    pub fn name(&self) -> String {
        self.0.label()
    }

    pub fn sync(&self, context: Context) -> Result<Synced> {
        self.with_client(|client| {
            let id = set_up(client)?;
            let mut hub = HubSync { client, pushed: HashSet::new(), position: 0 };
            let mut link = Link::open(context, &id)?;
            context.settling(|| {
                match last_batch_of(hub.client, &link.peer)? {
                    Some(position) => hub.position = position,
                    None => link.start_over()?,
                }
                hub.pull(&mut link)?;
                link.send(|link, batch| hub.push(link, batch))?;
                hub.pull(&mut link)
            })?;
            Ok(link.synced)
        })
    }

    /// Changes nothing, on either side.
    pub fn outgoing(&self, context: Context) -> Result<Outgoing> {
        self.with_client(|client| {
            let id = identify(&mut begin(client)?)?.map(|(id, _)| id);
            let peer =
                id.map(|id| context.archive.peer(&id)).transpose()?.flatten().unwrap_or_default();
            outbox::outgoing(
                context,
                last_batch_of(client, &peer)?.map_or_else(Peer::default, |_| peer),
            )
        })
    }

    fn with_client<T>(&self, work: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
        let mut client = self.0.connect(CONNECT_WAIT)?;
        work(&mut client).map_err(|error| match error.downcast_ref() {
            Some(error) => anyhow!(deja_postgres::to_io(error)),
            None => error,
        })
    }
}

/// A machine that stalls must not keep the others waiting for ever.
fn begin(client: &mut Client) -> Result<Transaction<'_>> {
    let mut transaction = client.transaction("ISOLATION LEVEL READ COMMITTED")?;
    transaction.batch_execute(
        "SET LOCAL idle_in_transaction_session_timeout = '2min'; SET LOCAL lock_timeout = '5min'",
    )?;
    Ok(transaction)
}

/// The hub's id and format, if it has been set up.
fn identify(transaction: &mut Transaction) -> Result<Option<(String, usize)>> {
    let sql = "SELECT 1 FROM pg_tables WHERE schemaname = 'deja' AND tablename = 'hub'";
    if transaction.query_typed(sql, &[])?.is_empty() {
        return Ok(None);
    }
    let row = transaction.query_typed_one("SELECT id, format FROM deja.hub", &[])?;
    let (id, format) = (row.try_get::<_, i64>(0)?, usize::try_from(row.try_get::<_, i32>(1)?)?);
    if format > MIGRATIONS.len() {
        bail!(
            Advice::new(format!("it has format {format}, from a newer deja"))
                .hint("upgrade deja on this machine")
        );
    }
    Ok(Some((format!("hub {id:016x}"), format)))
}

/// Creates or upgrades the schema as needed, and returns the hub's id.
fn set_up(client: &mut Client) -> Result<String> {
    let mut transaction = begin(client)?;
    if let Some((id, _)) =
        identify(&mut transaction)?.filter(|(_, format)| *format == MIGRATIONS.len())
    {
        return Ok(id);
    }
    // "deja" in ASCII. Another machine may be here first, so the format is asked for again.
    transaction.batch_execute("SELECT pg_advisory_xact_lock(1684368993)")?;
    let format = identify(&mut transaction)?.map_or(0, |(_, format)| format);
    // With a schema made for it, a role needs no right to make one.
    if transaction.query_typed("SELECT 1 FROM pg_namespace WHERE nspname = 'deja'", &[])?.is_empty()
    {
        transaction.batch_execute("CREATE SCHEMA deja")?;
    }
    MIGRATIONS[format..].iter().try_for_each(|step| transaction.batch_execute(step))?;
    transaction.batch_execute(&format!(
        "INSERT INTO deja.hub SELECT {}, 0 WHERE NOT EXISTS (SELECT FROM deja.hub);
         UPDATE deja.hub SET format = {}",
        getrandom::u64()? >> 1,
        MIGRATIONS.len()
    ))?;
    let (id, _) = identify(&mut transaction)?.context("its tables are not there")?;
    transaction.commit()?;
    Ok(id)
}

/// The number of the last batch that we have. `None` if the hub lacks one that it once had, as after a
/// failover or a restore.
fn last_batch_of(client: &mut Client, hub: &Peer) -> Result<Option<i64>> {
    let mut number = |token: Option<i64>| -> Result<Option<i64>> {
        let Some(token) = token else { return Ok(Some(0)) };
        let sql = "SELECT number FROM deja.batches WHERE token = $1";
        let row = client.query_typed_opt(sql, &[(&token, Type::INT8)])?;
        Ok(row.map(|row| row.try_get(0)).transpose()?)
    };
    Ok(number(hub.offered)?.and(number(hub.token)?))
}

/// One sync with the hub.
struct HubSync<'a> {
    client: &'a mut Client,
    /// The tokens of our own batches, which need not be fetched.
    pushed: HashSet<i64>,
    /// The number of the last batch that we have.
    position: i64,
}

impl HubSync<'_> {
    fn pull(&mut self, link: &mut Link) -> Result<()> {
        let mut events_seen = self.position;
        while let Some((number, token, wanted)) = self.next_batches()? {
            let sql = "SELECT record FROM deja.records JOIN deja.batches USING (token)
                       WHERE token = ANY($1) ORDER BY number, id";
            let rows = self.client.query_typed(sql, &[(&wanted, Type::INT8_ARRAY)])?;
            let records = rows.into_iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?;
            // Later batches' events are fetched too, so that no forgotten session is stored even briefly.
            let events = self.events_after(&mut events_seen)?;
            link.receive(token, &events, records)?;
            self.position = number;
        }
        Ok(())
    }

    /// As many as make one batch's worth: the last one's number and token, and the tokens to fetch.
    fn next_batches(&mut self) -> Result<Option<(i64, i64, Vec<i64>)>> {
        let sql = "SELECT number, token, bytes FROM deja.batches WHERE number > $1 ORDER BY number LIMIT 1000";
        let (mut last, mut wanted, mut bytes) = (None, Vec::new(), 0);
        for row in self.client.query_typed(sql, &[(&self.position, Type::INT8)])? {
            let token = row.try_get(1)?;
            last = Some((row.try_get(0)?, token));
            if !self.pushed.contains(&token) {
                wanted.push(token);
                bytes += usize::try_from(row.try_get::<_, i64>(2)?)?;
            }
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        Ok(last.map(|(number, token)| (number, token, wanted)))
    }

    /// Moves `batch` on to the last one that had any.
    fn events_after(&mut self, batch: &mut i64) -> Result<Vec<ForgetEvent>> {
        let sql =
            "SELECT session, number, batch FROM deja.verdicts WHERE batch > $1 ORDER BY batch";
        let mut events = Vec::new();
        for row in self.client.query_typed(sql, &[(batch, Type::INT8)])? {
            *batch = row.try_get(2)?;
            if let Some((agent, key)) = row.try_get::<_, &str>(0)?.split_once(':')
                && let Ok(number) = u32::try_from(row.try_get::<_, i64>(1)?)
            {
                events.push(ForgetEvent {
                    agent: agent.into(),
                    key: key.into(),
                    forgotten: number.into(),
                    is_unsent: false,
                });
            }
        }
        Ok(events)
    }

    fn push(&mut self, link: &mut Link, batch: &Batch) -> Result<()> {
        let sessions = || batch.parcels.iter().map(|parcel| &parcel.delta.session);
        let names: Vec<_> = sessions().map(|it| name(&it.agent, &it.key)).collect();
        let spawners: Vec<_> =
            sessions().map(|it| it.spawner().map(|key| name(&it.agent, key))).collect();
        let records: Vec<_> = batch.parcels.iter().map(|parcel| parcel.record.as_str()).collect();
        let bytes = i64::try_from(records.iter().map(|record| record.len()).sum::<usize>())?;

        // The bulk goes before the lock is taken, so that machines upload side by side.
        let mut transaction = begin(self.client)?;
        transaction.query_typed(
            "INSERT INTO deja.records (token, session, spawner, record)
             SELECT $1, * FROM unnest($2, $3, $4)",
            &[
                (&batch.token, Type::INT8),
                (&names, Type::TEXT_ARRAY),
                (&spawners, Type::TEXT_ARRAY),
                (&records, Type::TEXT_ARRAY),
            ],
        )?;
        let number: i64 = transaction
            .query_typed_one(
                "WITH next AS (UPDATE deja.hub SET last_batch = last_batch + 1
                               RETURNING last_batch)
                 INSERT INTO deja.batches SELECT last_batch, $1, $2 FROM next RETURNING number",
                &[(&batch.token, Type::INT8), (&bytes, Type::INT8)],
            )?
            .try_get(0)?;

        let with_events = record_events(&mut transaction, &batch.events, number)?;
        let complete =
            names.iter().zip(&batch.parcels).filter(|(_, parcel)| parcel.delta.is_complete());
        remove_merged(
            &mut transaction,
            &complete.map(|(name, _)| name).collect::<Vec<_>>(),
            self.position,
        )?;
        let touched: Vec<_> =
            names.iter().chain(spawners.iter().flatten()).chain(&with_events).collect();
        remove_forgotten(&mut transaction, &touched)?;
        transaction.commit()?;

        self.pushed.insert(batch.token);
        link.remember(|peer| peer.offered = Some(batch.token))
    }
}

/// PostgreSQL's text cannot hold a NUL.
fn name(agent: &str, key: &SessionKey) -> String {
    format!("{agent}:{}", key.as_stored()).replace('\0', "\u{fffd}")
}

/// Gives each event its place after those that the hub has. Returns the sessions' names.
fn record_events(
    transaction: &mut Transaction,
    events: &[ForgetEvent],
    batch: i64,
) -> Result<Vec<String>> {
    let names: Vec<_> = events.iter().map(|it| name(&it.agent, &it.key)).collect();
    if names.is_empty() {
        return Ok(names);
    }
    let sql = "SELECT session, number FROM deja.verdicts WHERE session = ANY($1)";
    let mut earlier = HashMap::<String, Toggle>::new();
    for row in transaction.query_typed(sql, &[(&names, Type::TEXT_ARRAY)])? {
        earlier
            .insert(row.try_get(0)?, u32::try_from(row.try_get::<_, i64>(1)?).unwrap_or(0).into());
    }
    let number = |(event, name): (&ForgetEvent, _)| {
        u32::from(order_after(event, earlier.get(name).copied().unwrap_or_default()))
    };
    let numbers: Vec<i64> = events.iter().zip(&names).map(number).map(i64::from).collect();
    transaction.query_typed(
        "INSERT INTO deja.verdicts AS old SELECT *, $3 FROM unnest($1, $2)
         ON CONFLICT (session) DO UPDATE SET number = excluded.number, batch = excluded.batch
         WHERE old.number < excluded.number",
        &[(&names, Type::TEXT_ARRAY), (&numbers, Type::INT8_ARRAY), (&batch, Type::INT8)],
    )?;
    Ok(names)
}

/// A complete record holds all that its sender had pulled, and may be better redacted.
fn remove_merged(transaction: &mut Transaction, sessions: &[&String], pulled: i64) -> Result<()> {
    transaction.query_typed(
        "DELETE FROM deja.records r USING deja.batches b
         WHERE session = ANY($1) AND b.token = r.token AND b.number <= $2",
        &[(&sessions, Type::TEXT_ARRAY), (&pulled, Type::INT8)],
    )?;
    Ok(())
}

/// Erases those of the sessions that are forgotten, with their subagents.
fn remove_forgotten(transaction: &mut Transaction, sessions: &[&String]) -> Result<()> {
    transaction.query_typed(
        "WITH RECURSIVE forgotten AS (
             SELECT session FROM deja.verdicts WHERE session = ANY($1) AND number % 2 = 1
             UNION SELECT r.session FROM deja.records r JOIN forgotten f ON r.spawner = f.session)
         DELETE FROM deja.records WHERE session IN (SELECT session FROM forgotten)",
        &[(&sessions, Type::TEXT_ARRAY)],
    )?;
    Ok(())
}
