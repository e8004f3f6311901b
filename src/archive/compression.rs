//! A message's text as it is stored: a zstd frame, or the text itself where that is no longer.

use std::borrow::Cow;
use std::cell::RefCell;

use zstd::zstd_safe::{self, CCtx, DCtx};

use crate::redact::Redacted;

const LEVEL: i32 = 3;
const SHORTEST_WORTH_COMPRESSING: usize = 128;

// Setting up a context costs more than compressing a short message.
thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

#[derive(Debug, thiserror::Error)]
#[error("the text of a message is damaged")]
pub(super) struct DamagedText;

pub(super) fn compress(text: &Redacted) -> Cow<'_, [u8]> {
    if text.len() >= SHORTEST_WORTH_COMPRESSING {
        let mut frame = Vec::with_capacity(zstd_safe::compress_bound(text.len()));
        let written =
            COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(&mut frame, text.as_bytes(), LEVEL));
        if written.is_ok_and(|written| written < text.len()) {
            return frame.into();
        }
    }
    text.as_bytes().into()
}

/// `length` is that of the text. The bytes are compressed if there are fewer of them.
pub(super) fn decompress(bytes: &[u8], length: usize) -> Result<String, DamagedText> {
    let mut text = Vec::new();
    text.try_reserve_exact(length).map_err(|_| DamagedText)?;
    if bytes.len() == length {
        text.extend(bytes);
    } else {
        let read = DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(&mut text, bytes));
        read.map_err(|_| DamagedText)?;
    }
    String::from_utf8(text).map_err(|_| DamagedText)
}
