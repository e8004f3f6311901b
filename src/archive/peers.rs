//! The hubs and machines that this one syncs with, and what each is known to have.

use anyhow::Result;
use deja_adapters::{SessionKey, Status};

use super::columns::RowExt;
use super::{Archive, Writer};
use crate::common::fingerprint;
use crate::model::{ForgetEvent, MessageId, PeerNumber, Request, SessionNumber, StoredMessage};

/// A hub or another machine. The default is one that has nothing.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Peer {
    number: PeerNumber,
    /// The token of the last batch that both sides are known to have.
    pub token: Option<i64>,
    /// The token of the last batch that was sent: over SSH until it is confirmed, to a hub once it is.
    pub offered: Option<i64>,
    /// The revision up to which everything has been sent.
    pub sent: i64,
    /// A hash of the settings that decided what was sent.
    pub settings: Option<i64>,
}

/// One part of a session, as a peer has it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shared {
    Details {
        digest: i64,
    },
    /// `flags` differ when anything does that can change about a message.
    Message {
        id: MessageId,
        digest: i64,
        flags: u16,
    },
    Request {
        key: i64,
        digest: i64,
    },
}

impl From<&StoredMessage> for Shared {
    fn from(&StoredMessage { id, meta, .. }: &StoredMessage) -> Self {
        let outcome = meta.outcome;
        // Format 1 knew only the lowest three bits. A message from then must still give the same flags.
        let own_status =
            outcome.status.filter(|&it| Some(it) != outcome.exit_code.map(Status::of_exit_code));
        let fields = [
            (0, outcome.exit_code.is_some().into()),
            (1, meta.state as u16),
            (3, own_status.map_or(0, |status| status as u16)),
            (6, meta.call.is_some().into()),
            (7, outcome.file_before.is_some().into()),
            (8, outcome.file_after.is_some().into()),
            (9, outcome.exit_code.is_some_and(|code| code != 0 && meta.call.is_some()).into()),
        ];
        Self::Message {
            id,
            digest: meta.digest,
            flags: fields.into_iter().map(|(bit, value): (u8, u16)| value << bit).sum(),
        }
    }
}

impl From<&Request> for Shared {
    fn from(Request { key, time, model, usage, cost }: &Request) -> Self {
        let counts =
            [usage.input, usage.output, usage.cache_read, usage.cache_write, usage.cache_write_1h];
        let time = time.map(|time| time.as_millisecond());
        Self::Request {
            key: *key,
            digest: fingerprint(&(time, model, counts, cost.map(f64::to_bits))).cast_signed(),
        }
    }
}

impl Shared {
    fn to_columns(self) -> (u8, i64, i64, u16) {
        match self {
            Self::Details { digest } => (0, 0, digest, 0),
            Self::Message { id, digest, flags } => (1, id.0, digest, flags),
            Self::Request { key, digest } => (2, key, digest, 0),
        }
    }

    fn from_columns((part, id, digest, flags): (u8, i64, i64, u16)) -> Self {
        match part {
            0 => Self::Details { digest },
            1 => Self::Message { id: MessageId(id), digest, flags },
            _ => Self::Request { key: id, digest },
        }
    }
}

impl Archive {
    pub fn has_peers(&self) -> Result<bool> {
        self.exists("SELECT 1 FROM peers", [])
    }

    pub fn peer(&self, id: &str) -> Result<Option<Peer>> {
        let peers = self.all("SELECT * FROM peers WHERE id = ?", [id], |row| {
            Ok(Peer {
                number: row.get("number")?,
                token: row.get("token")?,
                offered: row.get("offered")?,
                sent: row.get("sent")?,
                settings: row.get("settings")?,
            })
        });
        Ok(peers?.pop())
    }

    /// Most recent first.
    pub fn changed_since(&self, revision: i64) -> Result<Vec<SessionNumber>> {
        let sql = "SELECT id FROM sessions INDEXED BY sessions_by_revision
                   WHERE revision > ? AND NOT excluded ORDER BY updated DESC, id";
        self.column(sql, [revision])
    }

    pub fn shared_with(&self, peer: &Peer, session: SessionNumber) -> Result<Vec<Shared>> {
        let sql = "SELECT part, id, digest, flags FROM shared WHERE session = ? AND peer = ?";
        self.all(sql, (session, peer.number), |row| row.try_into().map(Shared::from_columns))
    }

    pub fn forget_events_since(&self, revision: i64) -> Result<Vec<ForgetEvent>> {
        self.forget_events_where("revision > ?", [revision])
    }

    pub fn unsent_forget_events(&self) -> Result<Vec<ForgetEvent>> {
        self.forget_events_where("is_unsent", [])
    }

    pub fn forget_event(&self, agent: &str, key: &SessionKey) -> Result<Option<ForgetEvent>> {
        Ok(self.forget_events_where("agent = ? AND native_id = ?", [agent, key.as_stored()])?.pop())
    }

    fn forget_events_where(
        &self,
        condition: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<ForgetEvent>> {
        self.all(&format!("SELECT * FROM forget_events WHERE {condition}"), values, |row| {
            Ok(ForgetEvent {
                agent: row.get("agent")?,
                key: row.key("native_id")?,
                forgotten: row.get("changes")?,
                is_unsent: row.get("is_unsent")?,
            })
        })
    }
}

impl Writer<'_> {
    /// From now on the peer is taken to have nothing, and to have sent nothing.
    pub fn reset_peer(&self, id: &str) -> Result<Peer> {
        self.execute(
            "DELETE FROM shared WHERE peer = (SELECT number FROM peers WHERE id = ?)",
            [id],
        )?;
        // The row gets a new number, so a sync that is under way can no longer record progress.
        self.execute("REPLACE INTO peers (id) VALUES (?)", [id])?;
        Ok(Peer { number: PeerNumber(self.connection.last_insert_rowid()), ..Peer::default() })
    }

    /// Makes every peer send everything again, because we now accept something that we refused.
    pub fn reset_all_peers(&self) -> Result<()> {
        let ids: Vec<String> = self.column("SELECT id FROM peers", [])?;
        ids.iter().try_for_each(|id| self.reset_peer(id).map(drop))
    }

    pub fn save_peer(&self, peer: &Peer) -> Result<()> {
        let sql =
            "UPDATE peers SET (token, offered, sent, settings) = (?, ?, ?, ?) WHERE number = ?";
        self.execute(sql, (peer.token, peer.offered, peer.sent, peer.settings, peer.number))?;
        Ok(())
    }

    pub fn share(
        &self,
        peer: &Peer,
        session: SessionNumber,
        parts: impl IntoIterator<Item = Shared>,
    ) -> Result<()> {
        for (part, id, digest, flags) in parts.into_iter().map(Shared::to_columns) {
            let sql = "REPLACE INTO shared VALUES (?, ?, ?, ?, ?, ?)";
            self.execute(sql, (session, peer.number, part, id, digest, flags))?;
        }
        Ok(())
    }

    pub fn unshare(&self, peer: &Peer, session: SessionNumber, message: MessageId) -> Result<()> {
        let sql = "DELETE FROM shared WHERE session = ? AND peer = ? AND part = 1 AND id = ?";
        self.execute(sql, (session, peer.number, message))?;
        Ok(())
    }

    pub fn unshare_all(&self, peer: &Peer, session: SessionNumber) -> Result<()> {
        self.execute("DELETE FROM shared WHERE session = ? AND peer = ?", (session, peer.number))?;
        Ok(())
    }

    /// Makes the next sync with each peer send the whole session.
    pub fn share_again(&self, session: SessionNumber) -> Result<()> {
        self.execute("DELETE FROM shared WHERE session = ?", [session])?;
        self.touch(session)
    }

    /// The same for a session that the peers still have, with text that is now masked.
    pub(super) fn share_corrected(&self, session: SessionNumber) -> Result<()> {
        self.execute("UPDATE shared SET digest = 0 WHERE session = ?", [session])?;
        self.touch(session)
    }

    pub fn save_forget_event(&self, event: &ForgetEvent) -> Result<()> {
        let ForgetEvent { agent, key, forgotten, is_unsent } = event;
        let sql = "REPLACE INTO forget_events VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, (agent, key.as_stored(), forgotten, is_unsent, self.revision()?))?;
        Ok(())
    }

    /// Records that a peer has the event, unless a later one has replaced it meanwhile.
    pub fn mark_sent(&self, event: &ForgetEvent) -> Result<()> {
        let sql = "UPDATE forget_events SET is_unsent = 0 WHERE agent = ? AND native_id = ? AND changes = ?";
        self.execute(sql, (&event.agent, event.key.as_stored(), event.forgotten))?;
        Ok(())
    }
}
