//! The messages' text, in compressed blocks.
//!
//! A session repeats itself, so its messages compress twice as well together as one by one. A block holds
//! text of one session only, so forgetting a session just deletes its blocks.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::Read;

use anyhow::Result;
use deja_adapters::Role;
use rusqlite::Row;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use super::{Archive, Writer, is_damage};
use crate::model::{MessageId, SessionNumber};
use crate::redact::Redacted;

const LEVEL: i32 = 3;
/// Two of each lane.
const CACHED_BLOCKS: usize = 4;

// Setting up a context costs more than compressing a short text.
thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

#[derive(Debug, thiserror::Error)]
#[error("the text of a message is damaged")]
pub(super) struct DamagedText;

/// Reading one message decompresses its whole block, so what searches show most has smaller blocks.
#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Conversation = 0,
    Bulk = 1,
}

impl Lane {
    fn of(role: Role) -> Self {
        if matches!(role, Role::Tool | Role::Edit | Role::Context) {
            Self::Bulk
        } else {
            Self::Conversation
        }
    }

    /// A block is closed once it has this many bytes of text.
    fn capacity(self) -> usize {
        match self {
            Self::Conversation => 24 << 10,
            Self::Bulk => 128 << 10,
        }
    }
}

/// Where a message's text lies.
#[derive(Clone, Copy, Default)]
pub(super) struct TextPlace {
    pub block: i64,
    pub start: usize,
    pub length: usize,
}

impl TextPlace {
    pub fn of(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self { block: row.get("block")?, start: row.get("start")?, length: row.get("length")? })
    }

    fn within(self, block: &[u8]) -> Option<&[u8]> {
        block.get(self.start..)?.get(..self.length)
    }
}

/// The blocks that were read last. A block only ever grows, and gets a new id if it must lose text, so
/// a cached one is never wrong. It can only be too short.
#[derive(Default)]
pub(super) struct BlockCache(RefCell<VecDeque<(i64, Vec<u8>)>>);

impl BlockCache {
    /// For after a rollback, which frees ids for other blocks.
    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }
}

impl Archive {
    /// Call it while the query that gave `place` is still open, or in the same snapshot.
    pub(super) fn text_at(&self, place: TextPlace) -> Result<String> {
        let mut cache = self.blocks.0.borrow_mut();
        let cached =
            cache.iter().position(|(id, text)| *id == place.block && place.within(text).is_some());
        let block = match cached.and_then(|index| cache.remove(index)) {
            Some((_, block)) => block,
            None => {
                // First, so that the new block can take the memory of the oldest.
                cache.truncate(CACHED_BLOCKS - 1);
                self.block(place.block)?
            }
        };
        let text =
            place.within(&block).and_then(|bytes| str::from_utf8(bytes).ok()).map(str::to_owned);
        cache.push_front((place.block, block));
        Ok(text.ok_or(DamagedText)?)
    }

    /// Also gives what can be made of a damaged block, so the caller must check the text against its hash.
    pub(super) fn salvaged_text_at(&self, place: TextPlace) -> Result<Option<String>> {
        match self.text_at(place) {
            Err(error) if is_damage(&error) => {}
            text => return text.map(Some),
        }
        let frame: Option<Vec<u8>> =
            self.value("SELECT data FROM blocks WHERE id = ?", [place.block]).ok().flatten();
        let (mut block, end) = (Vec::new(), place.start.saturating_add(place.length));
        // It keeps what comes before the damage. The frame's last bytes are a checksum that would void it all.
        let frame = frame
            .as_deref()
            .and_then(|frame| frame.split_last_chunk::<4>())
            .map_or(&[][..], |it| it.0);
        let _ = zstd::Decoder::new(frame)?.take(end as u64).read_to_end(&mut block);
        Ok(place.within(&block).and_then(|bytes| str::from_utf8(bytes).ok()).map(str::to_owned))
    }

    fn block(&self, id: i64) -> Result<Vec<u8>> {
        let mut read = self.all("SELECT data, length FROM blocks WHERE id = ?", [id], |row| {
            Ok(decompress(row.get_ref("data")?.as_blob()?, row.get("length")?, &[]))
        })?;
        Ok(read.pop().ok_or(DamagedText)??)
    }
}

impl Writer<'_> {
    /// Adds the texts to the session's blocks, and returns where each lies.
    pub(super) fn store_texts<'a>(
        &self,
        session: SessionNumber,
        texts: impl Iterator<Item = (Role, &'a Redacted)>,
    ) -> Result<Vec<TextPlace>> {
        self.store_bytes(session, texts.map(|(role, text)| (role, text.as_bytes())))
    }

    /// The same for text that is already in the archive.
    pub(super) fn store_bytes<'a>(
        &self,
        session: SessionNumber,
        texts: impl Iterator<Item = (Role, &'a [u8])>,
    ) -> Result<Vec<TextPlace>> {
        let texts = Vec::from_iter(texts.enumerate());
        let mut places = vec![TextPlace::default(); texts.len()];
        for lane in [Lane::Conversation, Lane::Bulk] {
            let mut in_lane =
                texts.iter().filter(|(_, (role, _))| Lane::of(*role) == lane).peekable();
            let mut open =
                if in_lane.peek().is_some() { self.open_block(session, lane)? } else { None };
            while in_lane.peek().is_some() {
                let (id, mut block) =
                    open.take().map_or((None, Vec::new()), |(id, text)| (Some(id), text));
                let mut added = Vec::new();
                while let Some(&(index, (_, text))) =
                    in_lane.next_if(|_| block.len() < lane.capacity())
                {
                    added.push((index, block.len(), text.len()));
                    block.extend(text);
                }
                let block = self.save_block(id, session, lane, &block)?;
                for (index, start, length) in added {
                    places[index] = TextPlace { block, start, length };
                }
            }
        }
        Ok(places)
    }

    /// Replaces a block with new ones that hold the text of its remaining messages, or their `new_texts`.
    /// Without this, the text of a deleted or redacted message would stay in the block.
    pub(super) fn rewrite_block(
        &self,
        session: SessionNumber,
        block: i64,
        new_texts: &[(MessageId, Redacted)],
    ) -> Result<()> {
        use super::columns::RowExt;
        let sql =
            "SELECT id, role, block, start, length FROM messages WHERE session = ? AND block = ?";
        let messages = self.all(sql, (session, block), |row| {
            Ok((row.get::<_, MessageId>("id")?, row.role()?, TextPlace::of(row)?))
        })?;
        let old = if messages.is_empty() { Vec::new() } else { self.block(block)? };
        self.execute("DELETE FROM blocks WHERE id = ?", [block])?;
        let new_texts =
            foldhash::HashMap::from_iter(new_texts.iter().map(|(id, text)| (*id, text.as_bytes())));
        let text = |&(id, role, place): &(_, _, TextPlace)| {
            Some((role, new_texts.get(&id).copied().or(place.within(&old))?))
        };
        let texts = messages.iter().map(text).collect::<Option<Vec<_>>>().ok_or(DamagedText)?;
        for ((id, ..), TextPlace { block, start, length }) in
            messages.iter().zip(self.store_bytes(session, texts.into_iter())?)
        {
            self.execute(
                "UPDATE messages SET (block, start, length) = (?, ?, ?) WHERE id = ?",
                (block, start, length, id),
            )?;
        }
        Ok(())
    }

    /// The lane's last block, if it has room. A damaged one is left as it is.
    fn open_block(&self, session: SessionNumber, lane: Lane) -> Result<Option<(i64, Vec<u8>)>> {
        let sql = "SELECT id FROM (SELECT id, length FROM blocks WHERE session = ? AND lane = ?
                                   ORDER BY id DESC LIMIT 1) WHERE length < ?";
        let last = self.value(sql, (session, lane as u8, lane.capacity()))?;
        Ok(last.and_then(|id| Some((id, self.block(id).ok()?))))
    }

    fn save_block(
        &self,
        id: Option<i64>,
        session: SessionNumber,
        lane: Lane,
        text: &[u8],
    ) -> Result<i64> {
        let sql = "REPLACE INTO blocks (id, session, lane, length, data) VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, (id, session, lane as u8, text.len(), compress(text, &[])?))?;
        Ok(self.connection.last_insert_rowid())
    }
}

/// What `text` shares with `base` takes next to no room. The same base is needed to decompress it.
pub(super) fn compress(text: &[u8], base: &[u8]) -> Result<Vec<u8>> {
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(text.len()));
    let written = COMPRESSOR.with_borrow_mut(|zstd| {
        if !base.is_empty() {
            return zstd.compress_using_dict(&mut frame, text, base, LEVEL);
        }
        zstd.set_parameter(CParameter::CompressionLevel(LEVEL))?;
        zstd.set_parameter(CParameter::ChecksumFlag(true))?;
        zstd.compress2(&mut frame, text)
    });
    written
        .map_err(|code| anyhow::anyhow!("cannot compress: {}", zstd_safe::get_error_name(code)))?;
    Ok(frame)
}

/// `length` is that of the text.
pub(super) fn decompress(frame: &[u8], length: usize, base: &[u8]) -> Result<Vec<u8>, DamagedText> {
    let mut text = Vec::new();
    text.try_reserve_exact(length).map_err(|_| DamagedText)?;
    DECOMPRESSOR
        .with_borrow_mut(|zstd| zstd.decompress_using_dict(&mut text, frame, base))
        .map_err(|_| DamagedText)?;
    Ok(text)
}
