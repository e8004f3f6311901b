//! What each hub or machine is known to have, and hence what it lacks.

use anyhow::Result;
use foldhash::HashSet;

use super::record::Outline;
use super::turn::Standing;
use super::{Archive, Header, Record, Session, SessionId, Writer};
use crate::redact::Redactor;

/// A hub or another machine. The default is one that has nothing.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Peer {
    number: i64,
    /// Of the last batch that both sides are known to have.
    pub token: Option<i64>,
    /// Of the last batch that was sent: over SSH until it is confirmed, to a hub once it is.
    pub offered: Option<i64>,
    /// The revision up to which everything has been sent.
    pub sent: i64,
    /// A hash of the settings under which that holds.
    pub settings: Option<i64>,
}

/// That a peer has a message, or with the id 0 the header, in a certain state.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Holding {
    message: i64,
    digest: i64,
    state: u8,
}

impl Holding {
    pub fn new(message: i64, digest: i64, standing: Standing, exit_code: Option<i32>) -> Self {
        Self { message, digest, state: (standing as u8) << 1 | u8::from(exit_code.is_some()) }
    }

    pub fn of_header(header: &Header) -> Self {
        Self { message: 0, digest: header.digest(), state: 0 }
    }

    fn of(outline: &Outline) -> Self {
        Self::new(outline.id, outline.digest, outline.standing, outline.exit_code)
    }
}

/// The part of a session that a peer lacks.
pub struct Lack {
    header: Header,
    messages: Vec<Outline>,
}

/// What a peer will have once it has stored a record.
pub struct Receipt {
    session: SessionId,
    /// The record has every message, and so takes the place of all earlier ones.
    pub is_whole: bool,
    holdings: Vec<Holding>,
}

impl Lack {
    pub fn session(&self) -> &Session {
        &self.header.session
    }

    pub fn message_count(&self) -> usize {
        self.messages.len()
    }
}

impl Archive {
    pub fn has_peers(&self) -> Result<bool> {
        Ok(self.value::<u8>("SELECT 1 FROM peers", [])?.is_some())
    }

    pub fn peer(&self, id: &str) -> Result<Option<Peer>> {
        let sql = "SELECT number, token, offered, sent, settings FROM peers WHERE id = ?";
        let peers = self.all(sql, [id], |row| {
            let (number, token, offered, sent, settings) = row.try_into()?;
            Ok(Peer { number, token, offered, sent, settings })
        });
        Ok(peers?.pop())
    }

    /// Most recent first.
    pub fn changed_since(&self, revision: i64) -> Result<Vec<SessionId>> {
        let sql = "SELECT id FROM sessions INDEXED BY sessions_by_revision
                   WHERE revision > ? AND NOT excluded ORDER BY updated DESC, id";
        self.all(sql, [revision], |row| row.get(0))
    }

    /// `None` if the peer lacks nothing. Use it, and then [`parcel`](Self::parcel), in one snapshot.
    pub fn lack(&self, peer: &Peer, session: SessionId) -> Result<Option<Lack>> {
        let Some(header) = self.header(session)? else { return Ok(None) };
        let sql = "SELECT message, digest, state FROM shared WHERE session = ? AND peer = ?";
        let shared = self.all(sql, (session, peer.number), |row| {
            Ok(Holding { message: row.get(0)?, digest: row.get(1)?, state: row.get(2)? })
        })?;
        let shared: HashSet<Holding> = shared.into_iter().collect();
        let mut messages = self.outlines(session)?;

        // If the peer has a text that is gone from here, it may hold a secret: all must be replaced.
        let texts: HashSet<_> = messages.iter().map(|it| (it.id, it.digest)).collect();
        if shared.iter().all(|it| it.message == 0 || texts.contains(&(it.message, it.digest))) {
            messages.retain(|outline| !shared.contains(&Holding::of(outline)));
        }
        let has_all = messages.is_empty() && shared.contains(&Holding::of_header(&header));
        Ok((!has_all).then_some(Lack { header, messages }))
    }

    pub fn parcel(
        &self,
        Lack { header, messages }: Lack,
        redactor: &Redactor,
    ) -> Result<(Record, Receipt)> {
        let receipt = Receipt {
            session: header.session.number,
            is_whole: messages.len() == header.session.message_count as usize,
            holdings: messages
                .iter()
                .map(Holding::of)
                .chain([Holding::of_header(&header)])
                .collect(),
        };
        Ok((self.fill(header, &messages, redactor)?, receipt))
    }
}

impl Writer<'_> {
    /// Takes the peer for one that has nothing, and has sent nothing.
    pub fn start_over_with(&self, id: &str) -> Result<Peer> {
        self.execute(
            "DELETE FROM shared WHERE peer = (SELECT number FROM peers WHERE id = ?)",
            [id],
        )?;
        // The new number voids whatever an exchange that is under way has yet to record.
        self.execute("REPLACE INTO peers (id) VALUES (?)", [id])?;
        Ok(Peer { number: self.connection.last_insert_rowid(), ..Peer::default() })
    }

    /// For when something that was turned away is welcome again.
    pub(super) fn start_over_with_all_peers(&self) -> Result<()> {
        let ids = self.all("SELECT id FROM peers", [], |row| row.get::<_, String>(0))?;
        ids.iter().try_for_each(|id| self.start_over_with(id).map(drop))
    }

    pub fn save_peer(&self, peer: &Peer) -> Result<()> {
        let sql =
            "UPDATE peers SET (token, offered, sent, settings) = (?, ?, ?, ?) WHERE number = ?";
        self.execute(sql, (peer.token, peer.offered, peer.sent, peer.settings, peer.number))?;
        Ok(())
    }

    pub fn confirm(
        &self,
        peer: &Peer,
        Receipt { session, is_whole, holdings }: Receipt,
    ) -> Result<()> {
        if is_whole {
            self.unshare_all(session, peer)?;
        }
        // It may have been forgotten while it was under way.
        self.session(session)?.map_or(Ok(()), |_| self.share(session, peer, holdings))
    }

    pub(super) fn share(
        &self,
        session: SessionId,
        peer: &Peer,
        holdings: impl IntoIterator<Item = Holding>,
    ) -> Result<()> {
        for Holding { message, digest, state } in holdings {
            let sql = "REPLACE INTO shared VALUES (?, ?, ?, ?, ?)";
            self.execute(sql, (session, peer.number, message, digest, state))?;
        }
        Ok(())
    }

    pub(super) fn unshare(&self, session: SessionId, peer: &Peer, messages: &[i64]) -> Result<()> {
        for message in messages {
            let sql = "DELETE FROM shared WHERE session = ? AND peer = ? AND message = ?";
            self.execute(sql, (session, peer.number, message))?;
        }
        Ok(())
    }

    pub(super) fn unshare_all(&self, session: SessionId, peer: &Peer) -> Result<()> {
        self.execute("DELETE FROM shared WHERE session = ? AND peer = ?", (session, peer.number))?;
        Ok(())
    }

    /// Has the whole session sent to every peer again.
    pub(super) fn share_again(&self, session: SessionId) -> Result<()> {
        self.execute("DELETE FROM shared WHERE session = ?", [session])?;
        self.touch(session)
    }
}
