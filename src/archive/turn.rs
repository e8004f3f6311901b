//! A message in the form in which it is stored: hashed and compressed.

use std::cell::RefCell;

use deja_adapters::{Message, Role};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};
use zstd::zstd_safe::{self, CCtx, DCtx};

use crate::redact::Redacted;

const COMPRESSION_LEVEL: i32 = 3;
const SHORTEST_WORTH_COMPRESSING: usize = 128;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

pub(super) struct Turn {
    pub key: Option<i64>,
    pub digest: i64,
    pub standing: Standing,
    pub role: Role,
    pub time: Option<i64>,
    pub exit_code: Option<i32>,
    pub path: Option<Redacted>,
    pub text: Packed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub(super) enum Standing {
    Active = 0,
    /// Compacted or rewound, and still in its source.
    Inactive = 1,
    /// Its source no longer has it.
    Dropped = 2,
}

impl From<Message<Redacted>> for Turn {
    fn from(message: Message<Redacted>) -> Self {
        Self {
            key: message.id.as_deref().map(key),
            digest: digest(message.role, message.path.as_deref(), &message.text),
            standing: if message.active { Standing::Active } else { Standing::Inactive },
            role: message.role,
            time: message.time.map(jiff::Timestamp::as_millisecond),
            exit_code: message.exit_code,
            text: Packed::new(&message.text),
            path: message.path,
        }
    }
}

/// Short, since it need only tell apart the messages of one session, and has their digests to help.
pub(super) fn key(message_id: &str) -> i64 {
    i64::from(xxh3_64(message_id.as_bytes()) as i32)
}

pub(super) fn digest(role: Role, path: Option<&str>, text: &str) -> i64 {
    let seed = xxh3_64_with_seed(path.unwrap_or_default().as_bytes(), role as u64);
    xxh3_64_with_seed(text.as_bytes(), seed).cast_signed()
}

pub(super) struct Packed {
    pub bytes: Vec<u8>,
    /// Of the text. The bytes are compressed if there are fewer of them.
    pub length: usize,
}

impl Packed {
    pub fn new(text: &Redacted) -> Self {
        let length = text.len();
        let mut bytes = Vec::new();
        if length >= SHORTEST_WORTH_COMPRESSING {
            bytes.reserve(zstd_safe::compress_bound(length));
            let written = COMPRESSOR.with_borrow_mut(|compressor| {
                compressor.compress(&mut bytes, text.as_bytes(), COMPRESSION_LEVEL)
            });
            if written.is_ok_and(|written| written < length) {
                bytes.shrink_to_fit();
                return Self { bytes, length };
            }
        }
        Self { bytes: text.as_bytes().to_owned(), length }
    }

    pub fn unpack(&self) -> Result<String, DamagedText> {
        unpack(&self.bytes, self.length)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the text of a message is damaged")]
pub(super) struct DamagedText;

pub(super) fn unpack(bytes: &[u8], length: usize) -> Result<String, DamagedText> {
    let mut text = Vec::new();
    text.try_reserve_exact(length).map_err(|_| DamagedText)?;
    if bytes.len() == length {
        text.extend(bytes);
    } else {
        DECOMPRESSOR
            .with_borrow_mut(|decompressor| decompressor.decompress(&mut text, bytes))
            .map_err(|_| DamagedText)?;
    }
    String::from_utf8(text).map_err(|_| DamagedText)
}
