//! Why a source could not be read.

use std::io;

/// Its message names the cause and never quotes the source, whose text is not yet redacted.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// The source is not in a shape that the adapter knows.
    #[error("{0}")]
    Format(String),
}

impl ReadError {
    /// Whether the same bytes might read well next time, as when a database is locked.
    pub fn is_transient(&self) -> bool {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        match self {
            Self::Io(_) => true,
            Self::Sqlite(error) => {
                !matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase))
            }
            Self::Format(_) => false,
        }
    }
}
