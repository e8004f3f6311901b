//! The hubs and machines that this one syncs with, and what each is known to have.

use anyhow::Result;
use deja_adapters::SessionKey;

use super::columns::RowExt;
use super::{Archive, Writer};
use crate::model::{
    ForgetEvent, MessageId, MessageState, PeerNumber, SessionNumber, StoredMessage,
};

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
    Details { digest: i64 },
    Message { id: MessageId, digest: i64, state: MessageState, has_exit_code: bool },
}

impl From<&StoredMessage> for Shared {
    fn from(&StoredMessage { id, meta, .. }: &StoredMessage) -> Self {
        Self::Message {
            id,
            digest: meta.digest,
            state: meta.state,
            has_exit_code: meta.exit_code.is_some(),
        }
    }
}

impl Shared {
    /// No message has this id.
    const DETAILS: MessageId = MessageId(0);

    fn to_columns(self) -> (MessageId, i64, u8) {
        match self {
            Self::Details { digest } => (Self::DETAILS, digest, 0),
            Self::Message { id, digest, state, has_exit_code } => {
                (id, digest, (state as u8) << 1 | u8::from(has_exit_code))
            }
        }
    }

    fn from_columns((id, digest, flags): (MessageId, i64, u8)) -> Self {
        let state = MessageState::from_repr(flags >> 1).unwrap_or(MessageState::Dropped);
        match id {
            Self::DETAILS => Self::Details { digest },
            _ => Self::Message { id, digest, state, has_exit_code: flags & 1 == 1 },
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
        let sql = "SELECT message, digest, state FROM shared WHERE session = ? AND peer = ?";
        self.all(sql, (session, peer.number), |row| row.try_into().map(Shared::from_columns))
    }

    pub fn forget_events_since(&self, revision: i64) -> Result<Vec<ForgetEvent>> {
        self.forget_events_where("revision > ?", [revision])
    }

    pub fn unsent_forget_events(&self) -> Result<Vec<ForgetEvent>> {
        self.forget_events_where("is_fresh", [])
    }

    pub fn forget_event(&self, agent: &str, key: &SessionKey) -> Result<Option<ForgetEvent>> {
        Ok(self.forget_events_where("agent = ? AND native_id = ?", [agent, key.as_stored()])?.pop())
    }

    fn forget_events_where(
        &self,
        condition: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<ForgetEvent>> {
        self.all(&format!("SELECT * FROM verdicts WHERE {condition}"), values, |row| {
            Ok(ForgetEvent {
                agent: row.get("agent")?,
                key: row.key("native_id")?,
                forgotten: row.get("number")?,
                is_unsent: row.get("is_fresh")?,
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
        for (message, digest, flags) in parts.into_iter().map(Shared::to_columns) {
            let sql = "REPLACE INTO shared VALUES (?, ?, ?, ?, ?)";
            self.execute(sql, (session, peer.number, message, digest, flags))?;
        }
        Ok(())
    }

    pub fn unshare(&self, peer: &Peer, session: SessionNumber, message: MessageId) -> Result<()> {
        let sql = "DELETE FROM shared WHERE session = ? AND peer = ? AND message = ?";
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

    pub fn save_forget_event(&self, event: &ForgetEvent) -> Result<()> {
        let ForgetEvent { agent, key, forgotten, is_unsent } = event;
        let sql = "REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, (agent, key.as_stored(), forgotten, is_unsent, self.revision()?))?;
        Ok(())
    }

    /// Records that a peer has the event, unless a later one has replaced it meanwhile.
    pub fn mark_sent(&self, event: &ForgetEvent) -> Result<()> {
        let sql =
            "UPDATE verdicts SET is_fresh = 0 WHERE agent = ? AND native_id = ? AND number = ?";
        self.execute(sql, (&event.agent, event.key.as_stored(), event.forgotten))?;
        Ok(())
    }
}
