//! What can go wrong in a store.

use std::{io, path::PathBuf, sync::Arc};

use crate::FORMAT;

/// A failure of the store, with its cause and its remedy.
#[derive(Clone, Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum StoreError {
    /// There is no store, and none was to be made.
    #[error("there is no store at {}", .0.display())]
    Missing(PathBuf),
    /// The path holds something else.
    #[error("{} is not a Troupe store, and is not an empty folder; choose another path for the store", .0.display())]
    Foreign(PathBuf),
    /// Another process, or another runtime in this one, holds the store.
    #[error("store_busy: {holder} holds the store at {}", .dir.display())]
    Busy {
        /// The store's folder.
        dir: PathBuf,
        /// Who holds it.
        holder: String,
    },
    /// A later version wrote the store.
    #[error("the store has format {0}, but this version of Troupe reads up to format {FORMAT}; upgrade Troupe")]
    Newer(u32),
    /// Stored bytes are not what was written.
    #[error("{what} is damaged: {cause}; restore the store from a backup, or use another")]
    Damaged {
        /// The store, or one log of it.
        what: String,
        /// What was found.
        cause: String,
    },
    /// Another owner has taken the log, or its head is not the expected one. Nothing was written.
    #[error("another owner has taken over {0}")]
    Fenced(Arc<str>),
    /// The log was deleted or replaced while it was being read.
    #[error("{0} was deleted or replaced while it was being read")]
    Replaced(Arc<str>),
    /// A record is past the size limit. Nothing was written.
    #[error("a record of {0} bytes is above the limit of {limit} bytes", limit = crate::codec::RECORD_BYTES)]
    TooLarge(usize),
    /// An append may or may not have been written. Take the log again to find out.
    #[error("the store did not confirm a write: {0}")]
    Unknown(String),
    /// The store can't be used until its cause is fixed and it is opened again.
    #[error("the store failed: {0}")]
    Failed(String),
    /// Another worker has the log.
    #[error("another worker has {0}")]
    Elsewhere(Arc<str>),
    /// The database is down for now. Nothing was written.
    #[error("can't reach {0}")]
    Unreachable(String),
    /// The URL, the database or its user is not as a store needs.
    #[error("{0}")]
    Unusable(String),
}

impl StoreError {
    /// Whether taking the log again, after a pause, may be all that is needed.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unknown(_) | Self::Unreachable(_))
    }

    pub(crate) fn closed() -> Self {
        Self::Failed("it has been closed".into())
    }

    pub(crate) fn damaged(log: &str, cause: impl ToString) -> Self {
        Self::Damaged { what: format!("the log of {log}"), cause: cause.to_string() }
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
