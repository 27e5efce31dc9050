//! Durable logs of opaque records. This crate knows nothing of agents.
//!
//! A [`Store`] holds named logs. A log is a sequence of records, and each record belongs to one numbered stream, which
//! can be read alone. Records are packed into checksummed pages, and pages are all that a [`Backend`] sees.
//!
//! Invariants:
//! - An append is whole or absent, and is on disk before it is acknowledged or can be read.
//! - Only the newest owner of a log can append, and only at the head that it expects.
//! - A checkpoint is only a shortcut. Without it, the same state is rebuilt from the records.

mod backend;
mod cluster;
pub mod codec;
#[cfg(test)]
mod conformance;
mod error;
mod memory;
mod page;
#[cfg(feature = "postgres")]
mod postgres;
mod reader;
mod sled;
mod store;
mod tap;
mod writer;

pub use backend::{Answer, Append, Backend, Entry, Head, Lease, Owner};
pub use cluster::{Cluster, Letter, Relayed, Term};
pub use error::StoreError;
pub use page::{Page, Record};
pub use reader::{Fold, Folded, Reader};
pub use sled::Shrunk;
pub use store::{OpenOptions, Store};
pub use tap::Tap;
pub use writer::Writer;

/// The version of everything that is stored, records included.
const FORMAT: u32 = 1;
