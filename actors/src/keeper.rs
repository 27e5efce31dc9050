//! The keeper: the task that supervises a team's actor, from when the team is loaded until it is unloaded.

use std::{sync::Arc, time::Duration};

use ractor::Actor;
use troupe_store::StoreError;

use crate::{Error, cell::Cell, team::TeamActor};

/// Why a team's actor stopped by itself.
pub(crate) enum Exit {
    /// Nothing can happen until somebody calls.
    Quiet,
    /// It has work, but the runtime has its fill of loaded teams.
    Crowded,
    /// The store left something in doubt.
    Reload,
    Failed(Error),
}

pub(crate) async fn keep(cell: Arc<Cell>) {
    let shared = &cell.shared;
    // It keeps its place in the queue while calls are recorded without it, so that a full runtime still takes prompts.
    let mut queued = std::pin::pin!(shared.loaded_teams.acquire(&cell.key));
    let (mut permit, mut crowded, mut reloads) = (None, false, 0u32);
    loop {
        while permit.is_none() {
            tokio::select! {
                biased;
                granted = &mut queued => permit = Some(granted),
                () = std::future::ready(()), if !crowded || cell.has_input() => break,
                () = shared.draining.cancelled() => break,
                () = cell.knock.notified() => {}
            }
        }
        let exit = incarnate(&cell, permit.is_some()).await;
        shared.count_exit(exit.as_ref());
        crowded = matches!(exit, Some(Exit::Crowded));
        if matches!(exit, Some(Exit::Quiet | Exit::Crowded))
            && shared.store.cluster().is_some()
            && !shared.is_draining()
        {
            // Any worker may be the next to have it, so those who wait must now watch the store.
            cell.carried.lock().await.fail(&StoreError::Elsewhere(cell.key.log().clone()).into());
        }
        let error = match exit {
            Some(Exit::Failed(error)) => Some(error),
            Some(Exit::Quiet | Exit::Crowded) if shared.is_draining() => Some(Error::ShutDown),
            Some(Exit::Quiet) => None,
            Some(Exit::Reload) => {
                let since = std::mem::take(&mut cell.carried.lock().await.progressed);
                reloads = if since { 0 } else { reloads + 1 };
                let pause = Duration::from_millis(5 * u64::from(reloads.min(20).pow(2)));
                shared.halted.run_until_cancelled(tokio::time::sleep(pause)).await;
                continue;
            }
            Some(Exit::Crowded) | None => continue,
        };
        if let Some(error) = error {
            if !matches!(error, Error::ShutDown | Error::Store(StoreError::Elsewhere(_))) {
                tracing::error!(tenant = %cell.key.tenant(), team = %cell.key.team(), %error, "the team stopped");
            }
            let mut carried = cell.carried.lock().await;
            cell.take(&mut carried.batch);
            carried.errands.clear();
            carried.fail(&error);
        }
        if cell.release() {
            return;
        }
    }
}

/// Runs one incarnation of the team's actor. Returns why it stopped, or nothing if it was killed.
async fn incarnate(cell: &Arc<Cell>, has_room: bool) -> Option<Exit> {
    let halted = &cell.shared.halted;
    if halted.is_cancelled() {
        return Some(Exit::Failed(Error::ShutDown));
    }
    let carried = cell.carried.clone().lock_owned().await;
    let (actor, mut stopped) = Actor::spawn(None, TeamActor, (cell.clone(), carried, has_room)).await.ok()?;
    cell.attach(Some(actor.clone()));
    if halted.run_until_cancelled(&mut stopped).await.is_none() {
        actor.kill();
        let _ = stopped.await;
    }
    cell.attach(None);
    cell.tail.reset();
    cell.carried.lock().await.exit.take()
}
