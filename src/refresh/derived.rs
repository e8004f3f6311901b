//! The stores that are made from the archive. Each follows it, so a forget, an exclusion or a new
//! redaction rule reaches them all.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use crate::archive::{Archive, Writer};
use crate::config::Config;
use crate::index::{self, Damaged, Lag, Reader};

pub trait Derived {
    /// It is asked before every answer, so it must be quick.
    fn is_current(&self, config: &Config, archive: &Archive) -> Result<bool>;

    /// Takes in what has been committed, and erases the bytes of what is gone.
    fn catch_up(&self, config: &Config, writer: &Writer) -> Result<()>;
}

/// It keeps the segments open, so that an update and the searches around it load each only once.
#[derive(Default)]
pub struct SearchIndex(Mutex<Arc<Reader>>);

impl SearchIndex {
    /// The index as it is now.
    pub fn reader(&self, config: &Config) -> Result<Arc<Reader>, Damaged> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *kept = kept.reopen(&config.index_folder())?;
        Ok(Arc::clone(&kept))
    }
}

impl Derived for SearchIndex {
    fn is_current(&self, config: &Config, archive: &Archive) -> Result<bool> {
        Ok(index::lag(&config.index_folder(), archive)? == Lag::None)
    }

    fn catch_up(&self, config: &Config, writer: &Writer) -> Result<()> {
        index::catch_up(&config.index_folder(), writer, || self.reader(config))
    }
}
