//! The one thread that writes. It takes every order that is waiting, syncs once, and only then answers.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use tokio::sync::{mpsc, oneshot};

use super::{Folder, QUEUE, layout};
use crate::{Append, Head, Lease, Owner, StoreError};

pub(super) type Respond<T> = oneshot::Sender<Result<T, StoreError>>;

pub(super) enum Order {
    Head(Arc<str>, Respond<Head>),
    Acquire(Arc<str>, Respond<Lease>),
    Release(Arc<str>, Owner),
    Append(Append, Respond<()>),
    Close(Respond<()>),
}

pub(super) struct Committer {
    folder: Arc<Folder>,
    /// The logs that have an owner.
    leases: HashMap<Arc<str>, Lease>,
    last_owner: Owner,
    group: Group,
    batches: u64,
    /// After a failed write, what sled shows may not be on disk. So nothing more is answered until it is reopened.
    failure: Option<StoreError>,
}

/// Appends that will share a sync. A log has at most one among them.
#[derive(Default)]
struct Group {
    writes: layout::Writes,
    logs: HashSet<Arc<str>>,
    waiting: Vec<Respond<()>>,
}

impl Committer {
    pub(super) fn new(folder: Arc<Folder>, batches: u64) -> Self {
        let (leases, last_owner, group) = Default::default();
        Self { batches, folder, leases, last_owner, group, failure: None }
    }

    pub(super) fn serve(mut self, mut queue: mpsc::Receiver<Order>) {
        let (mut orders, mut closers) = (Vec::new(), Vec::new());
        while queue.blocking_recv_many(&mut orders, QUEUE) > 0 {
            for order in orders.drain(..) {
                match order {
                    Order::Head(name, respond) => drop(respond.send(self.head(&name))),
                    Order::Acquire(name, respond) => drop(respond.send(self.acquire(name))),
                    Order::Release(name, owner) => self.release(&name, owner),
                    Order::Append(append, respond) => match self.append(append) {
                        Ok(()) => self.group.waiting.push(respond),
                        Err(error) => drop(respond.send(Err(error))),
                    },
                    Order::Close(respond) => {
                        queue.close();
                        closers.push(respond);
                    }
                }
            }
            self.commit();
        }
        drop(self);
        for respond in closers {
            let _ = respond.send(Ok(()));
        }
    }

    /// Commits first if the group has an append to this log, so that what is said of the log next is durable.
    fn settle(&mut self, name: &str) -> Result<(), StoreError> {
        if self.group.logs.contains(name) {
            self.commit();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn head(&mut self, name: &str) -> Result<Head, StoreError> {
        self.settle(name)?;
        let stored = || layout::head(&self.folder.db, name).map_err(|error| self.folder.explain(error));
        self.leases.get(name).map_or_else(stored, |lease| Ok(lease.head))
    }

    fn acquire(&mut self, name: Arc<str>) -> Result<Lease, StoreError> {
        self.last_owner.0 += 1;
        let lease = Lease { owner: self.last_owner, head: self.head(&name)?, written_by: None };
        self.leases.insert(name, lease);
        Ok(lease)
    }

    fn release(&mut self, name: &str, owner: Owner) {
        if self.leases.get(name).is_some_and(|lease| lease.owner == owner) {
            self.leases.remove(name);
        }
    }

    fn append(&mut self, append: Append) -> Result<(), StoreError> {
        self.settle(&append.name)?;
        let Some(lease) = self.leases.get_mut(&append.name).filter(|lease| **lease == append.lease) else {
            return Err(StoreError::Fenced(append.name));
        };
        // Half of an append may be in the group by now, so a failure here must stop the whole group.
        layout::write(&self.folder.db, &mut self.group.writes, &append)
            .map_err(|error| self.folder.explain(error))
            .inspect_err(|error| self.failure = Some(error.clone()))?;
        lease.head = append.head;
        self.group.logs.insert(append.name);
        Ok(())
    }

    fn commit(&mut self) {
        if self.group.waiting.is_empty() {
            return;
        }

        let writes = std::mem::take(&mut self.group.writes);
        if self.failure.is_none()
            && let Err(error) = self.folder.commit(writes, &mut self.batches)
        {
            self.failure = Some(self.folder.explain(error.into()));
        }
        self.group.logs.clear();
        for respond in self.group.waiting.drain(..) {
            let _ =
                respond.send(self.failure.as_ref().map_or(Ok(()), |error| Err(StoreError::Unknown(error.to_string()))));
        }
    }
}
