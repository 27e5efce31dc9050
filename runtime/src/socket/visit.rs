//! Opening a store that nobody holds, for a moment.

use std::{
    fs,
    path::Path,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use tokio::{
    sync::{RwLock, RwLockReadGuard},
    time::sleep,
};
use troupe_actors::Options;

use super::{Holder, Listening};
use crate::{Error, OpenOptions, Store};

/// A visit lasts this long, or a few times as long as the opening took, so that calls in a row share one opening.
const STAY: (Duration, u32) = (Duration::from_millis(100), 4);
/// The pause after a visit, in which any process that waits for the store gets it.
const AWAY: Duration = Duration::from_millis(30);
/// How long others' writes in hand have to finish when a visit ends.
const GRACE: Duration = Duration::from_secs(5);

/// The store, while this process has it open. It has no leads, so it runs no member.
#[derive(Clone, Default)]
pub(super) struct Visit(Arc<RwLock<Option<Holder>>>);

impl Visit {
    /// The visit that is going on. It does not end while the guard lives.
    pub(super) async fn current(&self) -> Option<RwLockReadGuard<'_, Holder>> {
        RwLockReadGuard::try_map(self.0.read().await, Option::as_ref).ok()
    }

    /// Opens the store, unless it is held.
    pub(super) async fn begin(&self, dir: &Path) -> Result<Option<RwLockReadGuard<'_, Holder>>, Error> {
        let mut slot = self.0.write().await;
        if slot.is_none() {
            let began = Instant::now();
            let store = Store::open(dir, OpenOptions::new().create(false).wait(Duration::ZERO)).await?;
            *slot = Some(Holder::new(store, Options::default(), Listening::ForAll)?);
            // A task ends it, so that a caller who stops polling keeps nobody out.
            let (visit, stay) = (self.clone(), STAY.0.max(began.elapsed() * STAY.1));
            tokio::spawn(async move {
                sleep(stay).await;
                visit.end(AWAY).await;
            });
        }
        Ok(RwLockReadGuard::try_map(slot.downgrade(), Option::as_ref).ok())
    }

    /// Lets go of the store, and keeps away from it for a time.
    pub(super) async fn end(&self, away: Duration) {
        let mut slot = self.0.write().await;
        if let Some(holder) = slot.take() {
            holder.shutdown(GRACE).await;
            sleep(away).await;
        }
    }
}

/// Changes with each commit to a store, and costs far less to read than the store does to open.
#[derive(PartialEq)]
pub(super) struct Stamp(Option<Vec<u8>>, Option<SystemTime>);

impl Stamp {
    pub(super) fn of(dir: &Path) -> Self {
        let witness = dir.join("witness");
        Self(fs::read(&witness).ok(), witness.metadata().and_then(|it| it.modified()).ok())
    }
}
