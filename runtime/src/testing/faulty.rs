//! The faults that can be injected, and a store that fails when it is told to.

use std::{fmt, ops::Range, sync::Arc};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use troupe_store::{Append, Backend, Entry, Head, Lease, Owner, Page, StoreError};

use super::witness::Witness;
use crate::Text;

/// Something that goes wrong at one step. A step is one commit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// This member's actor is killed, just after the commit has been acted on.
    KillMember(Text),
    /// The team's actor is killed: the commit is written, but not acted on.
    KillTeam,
    /// The commit is not written, and the store can't say whether it was.
    LoseCommit,
    /// The commit is written, but its acknowledgement is lost.
    LoseAcknowledgement,
    /// The process dies just before the commit is written.
    KillProcessBefore,
    /// The process dies just after the commit is written.
    KillProcessAfter,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::KillMember(member) => write!(f, "Fault::KillMember({member:?}.into())"),
            other => write!(f, "Fault::{other:?}"),
        }
    }
}

type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

pub(super) struct Faulty {
    pub(super) inner: Arc<dyn Backend>,
    pub(super) witness: Arc<Witness>,
}

impl Backend for Faulty {
    fn append(&self, append: Append) -> Answer<'_, ()> {
        Box::pin(async move {
            let (name, head) = (append.name.clone(), append.head);
            let fault = self.witness.next_step(&name);
            if !matches!(fault, Some(Fault::LoseCommit | Fault::KillProcessBefore)) {
                self.inner.append(append).await?;
                self.witness.written(&name, head);
            }
            match fault {
                Some(Fault::KillProcessBefore) => self.witness.kill_process(),
                Some(Fault::LoseCommit | Fault::LoseAcknowledgement) => {}
                _ => return Ok(()),
            }
            Err(StoreError::Unknown("a test injected this fault".into()))
        })
    }

    fn head<'a>(&'a self, name: &'a Arc<str>) -> Answer<'a, Head> {
        self.inner.head(name)
    }

    fn acquire<'a>(&'a self, name: &'a Arc<str>) -> Answer<'a, Lease> {
        self.inner.acquire(name)
    }

    fn release<'a>(&'a self, name: &'a Arc<str>, owner: Owner) -> Answer<'a, ()> {
        self.inner.release(name, owner)
    }

    fn pages<'a>(&'a self, name: &'a Arc<str>, epoch: u32, offsets: Range<u64>, bytes: usize) -> Answer<'a, Vec<Page>> {
        self.inner.pages(name, epoch, offsets, bytes)
    }

    fn checkpoint<'a>(&'a self, name: &'a Arc<str>, epoch: u32) -> Answer<'a, Option<Bytes>> {
        self.inner.checkpoint(name, epoch)
    }

    fn list<'a>(&'a self, prefix: &'a str, after: &'a str, limit: usize) -> Answer<'a, Vec<Entry>> {
        self.inner.list(prefix, after, limit)
    }

    /// The store stays open across the harness's restarts.
    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}
