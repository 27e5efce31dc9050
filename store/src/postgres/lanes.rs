//! Group commit. A lane takes every write of its kind that is waiting, and makes them all with one statement.

use std::sync::Arc;

use sqlx::PgConnection;
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep},
};

use super::database::{Database, PAUSE, check, in_time};
use crate::StoreError;

/// Callers wait for room once this many writes are queued.
const QUEUE: usize = 4096;
/// A group ends once it has this many writes, or bytes.
const GROUP: (usize, usize) = (512, 16 << 20);

/// One kind of write.
pub(super) trait Write: Send + Sync + 'static {
    type Request: Send + Sync;
    type Outcome: Send;

    fn bytes(_: &Self::Request) -> usize {
        0
    }

    /// The outcome of each request, in order.
    fn make(
        &self,
        connection: &mut PgConnection,
        requests: &[Self::Request],
    ) -> impl Future<Output = sqlx::Result<Vec<Result<Self::Outcome, StoreError>>>> + Send;
}

type Queued<W> = (<W as Write>::Request, oneshot::Sender<Result<<W as Write>::Outcome, StoreError>>);

pub(super) struct Lane<W: Write>(mpsc::Sender<Queued<W>>);

impl<W: Write> Lane<W> {
    pub(super) fn open(database: &Arc<Database>, write: W) -> Self {
        let (sender, queue) = mpsc::channel(QUEUE);
        database.spawn(serve(database.clone(), write, queue));
        Self(sender)
    }

    /// Waits for as long as the database is down. If the write was sent and not confirmed, it is `Unknown`.
    pub(super) async fn send(&self, request: W::Request) -> Result<W::Outcome, StoreError> {
        let (respond, outcome) = oneshot::channel();
        self.0.send((request, respond)).await.map_err(|_| StoreError::closed())?;
        outcome.await.map_err(|_| StoreError::closed())?
    }
}

async fn serve<W: Write>(database: Arc<Database>, write: W, mut queue: mpsc::Receiver<Queued<W>>) {
    let mut kept = None;
    while let Some(first) = queue.recv().await {
        let mut connection = working(&database, kept.take()).await;
        let (mut bytes, mut group) = (W::bytes(&first.0), vec![first]);
        while group.len() < GROUP.0
            && bytes < GROUP.1
            && let Ok(next) = queue.try_recv()
        {
            bytes += W::bytes(&next.0);
            group.push(next);
        }
        let (requests, callers): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        match in_time(write.make(&mut connection, &requests)).await {
            Ok(outcomes) => {
                kept = Some((connection, Instant::now()));
                callers.into_iter().zip(outcomes).for_each(|(caller, outcome)| drop(caller.send(outcome)));
            }
            Err(error) => {
                let error = database.explain(error);
                tracing::warn!(%error, "the database did not confirm a write");
                callers.into_iter().for_each(|caller| drop(caller.send(Err(StoreError::Unknown(error.to_string())))));
                sleep(PAUSE).await;
            }
        }
    }
}

/// The connection that was last used at this time, or else a new one, as soon as the database takes it.
async fn working(database: &Database, kept: Option<(PgConnection, Instant)>) -> PgConnection {
    if let Some((mut connection, used)) = kept
        && check(&mut connection, used.elapsed()).await.is_ok()
    {
        return connection;
    }
    loop {
        match database.connect().await {
            Ok(connection) => return connection,
            Err(_) => sleep(PAUSE).await,
        }
    }
}
