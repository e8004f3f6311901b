//! The stores that are made from the archive. Each follows it, so a forget, an exclusion or a new
//! redaction rule reaches them all.

use anyhow::Result;

use crate::archive::{Archive, Writer};
use crate::config::Config;
use crate::index::{self, Lag};

pub trait Derived {
    /// It is asked before every answer, so it must be quick.
    fn is_current(&self, config: &Config, archive: &Archive) -> Result<bool>;

    /// Takes in what has been committed, and erases the bytes of what is gone.
    fn catch_up(&self, config: &Config, writer: &Writer) -> Result<()>;
}

pub struct SearchIndex;

impl Derived for SearchIndex {
    fn is_current(&self, config: &Config, archive: &Archive) -> Result<bool> {
        Ok(index::lag(&config.index_folder(), archive)? == Lag::None)
    }

    fn catch_up(&self, config: &Config, writer: &Writer) -> Result<()> {
        index::catch_up(&config.index_folder(), writer)
    }
}
