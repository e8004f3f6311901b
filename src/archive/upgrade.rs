//! Creates the archive's tables, or brings those of an earlier release up to date.

use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, bail};
use rusqlite::{Transaction, TransactionBehavior};

use super::columns::RowExt;
use super::{Archive, Meta, Writer};
use crate::common::advice::Advice;
use crate::common::files::{FileLock, LockTimeout};
use crate::common::logging::Timer;
use crate::model::{MessageId, SessionNumber};
use crate::redact::Redactor;

pub(super) const FORMAT: u32 = 2;
const SCHEMA: &str = include_str!("schema-2.sql");

/// "deja" in ASCII.
const APPLICATION_ID: u32 = 0x6465_6a61;
const MESSAGES_AT_ONCE: usize = 1000;

impl Archive {
    /// It is 0 for a new file.
    pub(super) fn format(&self) -> Result<u32> {
        let sql = "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
                   FROM pragma_user_version, pragma_application_id";
        let (format, application, tables): (u32, u32, usize) =
            self.connection.query_row(sql, [], |row| row.try_into())?;
        if tables > 0 && application != APPLICATION_ID {
            bail!(
                Advice::new(format!("{} is not a deja archive", self.file.display()))
                    .hint("move it away, or set DEJA_DATA_DIR to another folder")
            );
        }
        if format > FORMAT {
            bail!(
                Advice::new(format!("{} was written by a newer deja", self.file.display()))
                    .hint("upgrade deja; the archive has not been changed")
            );
        }
        Ok(format)
    }

    /// All of it is one transaction, so after a kill the archive is as it was.
    pub(super) fn upgrade(&self) -> Result<()> {
        if self.format()? == 0 {
            return self.create();
        }
        // Another process may do the upgrade and keep the lock for its first index, so the wait is in steps.
        let writer = loop {
            match self.writer(LockTimeout::After(std::time::Duration::from_millis(20)), || ())? {
                _ if self.format()? == FORMAT => return Ok(()),
                Some(writer) => break writer,
                None => {}
            }
        };
        self.connection.execute_batch("BEGIN IMMEDIATE")?;
        writer.upgrade_from_1()?;
        self.connection.pragma_update(None, "user_version", FORMAT)?;
        writer.commit()
    }

    /// It takes no writer's lock, so that an answer need not wait for the process that builds the first index.
    fn create(&self) -> Result<()> {
        // Changing the journal mode fails, without waiting, while another process does the same.
        let _lock =
            FileLock::acquire(&self.file.with_extension("setup-lock"), LockTimeout::Never, || ())?;
        self.connection.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")?;
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        if self.format()? == 0 {
            transaction.execute_batch(SCHEMA)?;
            let identity = RandomState::new().hash_one(&self.file);
            transaction.execute(
                "INSERT INTO facts VALUES (?, ?)",
                (Meta::Identity.to_string(), identity.cast_signed()),
            )?;
            transaction.execute(
                "INSERT INTO machines (number, id, name) VALUES (0, ?, '')",
                [format!("{identity:016x}")],
            )?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", FORMAT)?;
        }
        Ok(transaction.commit()?)
    }
}

impl Writer<'_> {
    fn upgrade_from_1(&self) -> Result<()> {
        let _timer = Timer::start("upgrading the archive");
        let named = |kind| {
            self.column::<String>(
                "SELECT name FROM sqlite_schema WHERE type = ? AND name NOT LIKE 'sqlite%'",
                [kind],
            )
        };
        let (indexes, tables) = (named("index")?, named("table")?);
        let run = |sql: String| self.connection.execute_batch(&sql);
        indexes.iter().try_for_each(|index| run(format!("DROP INDEX \"{index}\"")))?;
        tables.iter().try_for_each(|table| {
            run(format!("ALTER TABLE \"{table}\" RENAME TO \"old_{table}\""))
        })?;
        self.connection.execute_batch(SCHEMA)?;
        self.connection.execute_batch(include_str!("upgrade-1.sql"))?;

        for mut session in self.sessions_where("1", [])? {
            self.move_text_into_blocks(session.number)?;
            // A session that its agent has deleted is never read again, so its labels are corrected now.
            session.name_project();
            session.drop_future_times(
                self.stored_messages(session.number)?.iter().filter_map(|it| it.meta.time),
            );
            self.save_session(&Redactor::BUILT_IN.redact_all(session.clone()))?;
            match self.recount(session.number) {
                Err(error) if super::is_damage(&error) => {}
                counted => counted?,
            }
        }
        // The scrub that follows rewrites the file, so zeroing the old pages would only take time.
        self.connection.execute_batch("PRAGMA secure_delete = OFF")?;
        tables.iter().try_for_each(|table| run(format!("DROP TABLE \"old_{table}\"")))?;
        self.require_scrubbing()
    }

    /// In format 1 each message had its own zstd frame, or its plain text where that was no longer.
    fn move_text_into_blocks(&self, session: SessionNumber) -> Result<()> {
        let ids: Vec<MessageId> =
            self.column("SELECT id FROM messages WHERE session = ? ORDER BY position", [session])?;
        for ids in ids.chunks(MESSAGES_AT_ONCE) {
            let mut texts = Vec::new();
            for id in ids {
                texts.extend(self.all(
                    "SELECT role, text, length FROM old_messages WHERE id = ?",
                    [id],
                    |row| {
                        let (bytes, length): (Vec<u8>, usize) =
                            (row.get("text")?, row.get("length")?);
                        // A damaged frame keeps its bytes and its wrong length, so it is still reported as damaged.
                        let text = (bytes.len() != length)
                            .then(|| zstd::decode_all(&bytes[..]).ok())
                            .flatten();
                        Ok((row.role()?, text.unwrap_or(bytes)))
                    },
                )?);
            }
            let places =
                self.store_bytes(session, texts.iter().map(|(role, text)| (*role, &text[..])))?;
            for (id, place) in ids.iter().zip(places) {
                self.execute(
                    "UPDATE messages SET block = ?, start = ? WHERE id = ?",
                    (place.block, place.start, id),
                )?;
            }
        }
        Ok(())
    }
}
