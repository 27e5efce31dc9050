//! The holder's end of the socket.

use std::{
    io,
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::{
    net::UnixListener,
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    holder::Hosts,
    place,
    wire::{Answer, Frame, PATIENCE, Request, VERSION, Wire},
};
use crate::api::{self, Address, Operation};

/// More callers than this wait to be greeted.
pub(super) const CONNECTIONS: usize = 128;
/// How long callers have to take their last answers.
const PARTING: Duration = Duration::from_millis(250);
/// The pause after a failure to accept, such as having no file descriptor left.
const RETRY: Duration = Duration::from_millis(50);

pub(super) struct Server {
    shared: Arc<Shared>,
    /// Taken when the socket is given up, since from then on the path may be another holder's.
    dir: Mutex<Option<PathBuf>>,
}

struct Shared {
    hosts: Hosts,
    connections: TaskTracker,
    writes: TaskTracker,
    /// No more writes are taken.
    leaving: CancellationToken,
    /// No more callers are greeted.
    closed: CancellationToken,
    /// Every connection is dropped.
    cut: CancellationToken,
}

impl Server {
    pub(super) fn start(dir: &Path, hosts: Hosts) -> io::Result<Self> {
        let (listener, cut) = (place::bind(dir)?, CancellationToken::new());
        let (connections, writes) = (TaskTracker::new(), TaskTracker::new());
        connections.close();
        writes.close();
        let (leaving, closed) = (CancellationToken::new(), cut.child_token());
        let shared = Arc::new(Shared { hosts, connections, writes, leaving, closed, cut });
        shared.connections.spawn(shared.closed.clone().run_until_cancelled_owned(shared.clone().accept(listener)));
        Ok(Self { shared, dir: Mutex::new(Some(dir.into())) })
    }

    /// Turns new writes away, and lets those in hand reach the disk, so that an orderly exit leaves none in doubt.
    pub(super) async fn finish_writes(&self, grace: Duration) {
        self.shared.leaving.cancel();
        if !self.shared.writes.is_empty() {
            let _ = timeout(grace, self.shared.writes.wait()).await;
        }
    }

    /// Removes the socket. Call it once the host has halted, which ends long calls, and before the store is let go.
    pub(super) async fn close(&self) {
        self.shared.closed.cancel();
        if let Some(dir) = self.dir.lock().take() {
            place::remove(&dir);
        }
        self.shared.hosts.halt_the_rest().await;
        let _ = timeout(PARTING, self.shared.connections.wait()).await;
        self.cut_off().await;
    }

    pub(super) async fn cut_off(&self) {
        self.dir.lock().take();
        self.shared.cut.cancel();
        self.shared.connections.wait().await;
        self.shared.hosts.halt_the_rest().await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.cut.cancel();
    }
}

impl Shared {
    async fn accept(self: Arc<Self>, listener: UnixListener) {
        let room = Arc::new(Semaphore::new(CONNECTIONS));
        while let Ok(seat) = room.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(RETRY).await;
                continue;
            };
            let shared = self.clone();
            self.connections.spawn(async move {
                shared.cut.run_until_cancelled(shared.converse(Wire::new(stream))).await;
                drop(seat);
            });
        }
    }

    /// Gives nothing if the caller went away.
    async fn converse(&self, mut wire: Wire) -> Option<()> {
        wire.send(Frame::of(&VERSION).ok()?).await.ok()?;
        let answer = match timeout(PATIENCE, wire.receive::<Request>()).await.ok()?? {
            Ok(Request::Perform(address, operation)) => self.perform(&mut wire, &address, operation).await?,
            Ok(Request::Deltas(address)) => return self.stream_deltas(&mut wire, &address).await,
            Err(error) => Answer::Performed(Err(error)),
        };
        let frame = Frame::of(&answer).or_else(|refusal| Frame::of(&Answer::Performed(Err(refusal.into()))));
        wire.send(frame.ok()?).await.ok()
    }

    async fn perform(&self, wire: &mut Wire, address: &Address, operation: Operation) -> Option<Answer> {
        // Counted before the check, so that a write is either turned away or waited for.
        let write = (!operation.is_read() && !operation.is_long()).then(|| self.writes.token());
        if !operation.is_read() && self.leaving.is_cancelled() {
            return Some(Answer::Leaving);
        }
        tokio::select! {
            performed = api::perform(self.hosts.of(address), address, operation) => Some(Answer::Performed(performed)),
            _ = wire.receive::<()>(), if write.is_none() => None,
        }
    }

    async fn stream_deltas(&self, wire: &mut Wire, address: &Address) -> Option<()> {
        let mut deltas = pin!(self.hosts.of(address).deltas(&address.team_key().ok()?));
        loop {
            tokio::select! {
                delta = deltas.next() => wire.send(Frame::of(&delta?).ok()?).await.ok()?,
                _ = wire.receive::<()>() => return None,
            }
        }
    }
}
