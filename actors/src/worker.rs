//! A host's part as one of several workers on a shared store.
//!
//! It claims teams that need running, tells its teams of letters, wakes the followers of teams that run elsewhere, and
//! checks now and then that it and the store agree on which teams are its own.

use std::{sync::Arc, time::Duration};

use foldhash::HashSet;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use troupe_rules::Command;
use troupe_store::{Cluster, StoreError};

use crate::{
    Error, Host, TeamKey,
    cell::{Input, watcher},
    host::Shared,
};

/// How often it looks for teams and for letters, if no hint comes.
const POLL: Duration = Duration::from_millis(500);
/// How often it looks at the teams that are followed here and run elsewhere.
const FOLLOW: Duration = Duration::from_millis(50);
/// How many teams it claims at once. Few, so that a dead worker's teams are spread over the others.
const CLAIM: usize = 32;

/// Runs until the host halts. A failure only skips a round, since the store says when it is down.
pub(crate) async fn work(shared: Arc<Shared>, cluster: Arc<dyn Cluster>) {
    let claiming = async {
        shared.claiming.cancelled().await;
        loop {
            let _ = claim(&shared, &*cluster).await;
            let _ = timeout(POLL.min(cluster.lease() / 10), cluster.work_hinted()).await;
        }
    };
    let reading = async {
        loop {
            let _ = timeout(POLL, cluster.post_hinted()).await;
            let posted = cluster.posted().await.unwrap_or_default();
            posted.iter().filter_map(|log| shared.live_cell(log)).for_each(|cell| cell.push(Input::Post));
        }
    };
    let following = async {
        loop {
            sleep(FOLLOW).await;
            let _ = wake_followers(&shared, &*cluster).await;
        }
    };
    let reconciling = async {
        loop {
            sleep(cluster.lease() / 2).await;
            let _ = reconcile(&shared, &*cluster).await;
        }
    };
    let doubting = async {
        let mut last = cluster.term();
        loop {
            sleep(cluster.lease() / 10).await;
            // Any of its teams may have been elsewhere between two terms, and may even have been claimed back since.
            if cluster.term().is_some_and(|term| last.replace(term) != Some(term)) {
                shared.cells().iter().for_each(|cell| cell.push(Input::Command(Command::Tick)));
            }
        }
    };
    let _: Option<((), (), (), (), ())> = shared
        .halted
        .run_until_cancelled(async { tokio::join!(claiming, reading, following, reconciling, doubting) })
        .await;
}

impl Host {
    /// On a shared store: takes up the unfinished runs that no worker has, returns their teams, and goes on doing so.
    pub async fn claim(&self, cluster: &dyn Cluster) -> Result<Vec<TeamKey>, Error> {
        let claimed = claim(&self.0, cluster).await;
        self.0.claiming.cancel();
        Ok(claimed?)
    }
}

async fn claim(shared: &Arc<Shared>, cluster: &dyn Cluster) -> Result<Vec<TeamKey>, StoreError> {
    let (leads, mut claimed) = (Vec::from_iter(shared.leads.keys().cloned()), Vec::new());
    while !shared.is_draining() && cluster.term().is_some() {
        let logs = cluster.claim(&leads, shared.loaded_teams.room().min(CLAIM)).await?;
        let keys: Vec<_> = logs.iter().filter_map(|log| TeamKey::of_log(log).ok()).collect();
        let loads = keys.iter().map(|key| {
            let (watcher, loaded) = watcher(|_| Some(()));
            shared.cell(key).submit([Input::Watch(watcher)]);
            loaded
        });
        let loads = join_all(loads).await;
        claimed.extend(keys.into_iter().zip(loads).filter_map(|(key, loaded)| loaded.is_ok().then_some(key)));
        if logs.len() < CLAIM {
            break;
        }
    }
    Ok(claimed)
}

/// One query covers them all, which costs the database far less than a notification for every commit would.
async fn wake_followers(shared: &Shared, cluster: &dyn Cluster) -> Result<(), StoreError> {
    let mut cells = shared.cells();
    cells.retain(|cell| cell.tail.is_followed() && !cell.has_actor());
    if !cells.is_empty() {
        let heads = cluster.heads(&Vec::from_iter(cells.iter().map(|cell| cell.key.log().clone()))).await?;
        // A follower of a team that can't be read is woken too, to find that out.
        cells.iter().zip(heads).for_each(|(cell, head)| cell.tail.notice(head.unwrap_or_default()));
    }
    Ok(())
}

/// A reply can be lost, and a lease can lapse while a team is in a long call. Either way the team's actor settles it.
async fn reconcile(shared: &Arc<Shared>, cluster: &dyn Cluster) -> Result<(), StoreError> {
    let held = HashSet::from_iter(cluster.held().await?);
    shared
        .cells()
        .iter()
        .filter(|cell| cell.has_actor() && !held.contains(cell.key.log()))
        .for_each(|cell| cell.push(Input::Post));
    for key in held.iter().filter_map(|log| TeamKey::of_log(log).ok()) {
        let cell = shared.cell(&key);
        if !cell.has_actor() {
            cell.submit([Input::Command(Command::Tick)]);
        }
    }
    Ok(())
}
