//! The faults that can be injected, and a store that fails when it is told to.

use std::{fmt, sync::Arc};

use troupe_store::{Answer, Append, Backend, StoreError, Tap};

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

pub(super) struct Faulty(pub(super) Arc<Witness>);

impl Tap for Faulty {
    fn append<'a>(&'a self, backend: &'a dyn Backend, append: Append) -> Answer<'a, ()> {
        Box::pin(async move {
            let (name, head) = (append.name.clone(), append.head);
            let fault = self.0.next_step(&name);
            if !matches!(fault, Some(Fault::LoseCommit | Fault::KillProcessBefore)) {
                backend.append(append).await?;
                self.0.written(&name, head);
            }
            match fault {
                Some(Fault::KillProcessBefore) => self.0.kill_process(),
                Some(Fault::LoseCommit | Fault::LoseAcknowledgement) => {}
                _ => return Ok(()),
            }
            Err(StoreError::Unknown("a test injected this fault".into()))
        })
    }
}
