//! The team's actor. It takes all the input that is waiting, decides it, commits once, and only then acts.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Instant};

use futures_util::FutureExt;
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio::sync::OwnedMutexGuard;
use troupe_store::StoreError;

use crate::{
    Error, Injection,
    carried::Carried,
    cell::{Cell, Input},
    error::panic_message,
    keeper::Exit,
    loaded::Loaded,
    log,
    member::report_death,
};

pub(crate) struct TeamActor;

pub(crate) struct Incarnation {
    cell: Arc<Cell>,
    carried: OwnedMutexGuard<Carried>,
    /// Whether the runtime has room to run this team, and not only to record its calls.
    has_room: bool,
    loaded: Option<Box<Loaded>>,
}

impl Actor for TeamActor {
    type Msg = ();
    type State = Incarnation;
    type Arguments = (Arc<Cell>, OwnedMutexGuard<Carried>, bool);

    async fn pre_start(
        &self,
        _: ActorRef<()>,
        (cell, carried, has_room): Self::Arguments,
    ) -> Result<Incarnation, ActorProcessingErr> {
        Ok(Incarnation { cell, carried, has_room, loaded: None })
    }

    async fn handle(&self, myself: ActorRef<()>, (): (), team: &mut Incarnation) -> Result<(), ActorProcessingErr> {
        let exit = match AssertUnwindSafe(team.step(&myself)).catch_unwind().await {
            Ok(Ok(None)) => return Ok(()),
            Ok(Ok(Some(exit))) => exit,
            // A lease has lapsed, or a letter was taken back. Taking the log again tells whether it has gone elsewhere.
            Ok(Err(Error::Store(StoreError::Fenced(_)))) if team.cell.shared.store.cluster().is_some() => {
                team.carried.in_doubt = None;
                Exit::Reload
            }
            Ok(Err(Error::Store(error))) if error.is_passing() => Exit::Reload,
            Ok(Err(error)) => Exit::Failed(error),
            Err(panic) => {
                Exit::Failed(Error::Broken { team: team.cell.key.team().clone(), cause: panic_message(&*panic).into() })
            }
        };
        // A team that is going to be reloaded keeps its log, so that no other worker takes it from its running tools.
        if let Some(loaded) = team.loaded.take().filter(|_| !matches!(exit, Exit::Reload)) {
            let Loaded { writer, team: rules, .. } = *loaded;
            if matches!(exit, Exit::Quiet | Exit::Crowded) {
                team.cell.shared.recent.keep_state(&writer, rules.into_state());
            }
            writer.release().await;
        }
        team.carried.exit = Some(exit);
        myself.stop(None);
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<()>,
        event: SupervisionEvent,
        team: &mut Incarnation,
    ) -> Result<(), ActorProcessingErr> {
        report_death(&team.cell, event);
        Ok(())
    }
}

impl Incarnation {
    async fn step(&mut self, myself: &ActorCell) -> Result<Option<Exit>, Error> {
        let Self { cell, carried, has_room, loaded } = self;
        let cluster = cell.shared.store.cluster();
        // If this term still lasts when a tool is about to start, nobody has taken the team since the commit.
        let term = cluster.and_then(|cluster| cluster.term());
        let loaded = match loaded {
            Some(loaded) => {
                cell.take(&mut carried.batch);
                loaded
            }
            None => loaded.insert(Box::pin(Loaded::load(cell, carried, *has_room, term)).await?),
        };
        if cell.shared.is_draining() {
            loaded.team.set_driving(false);
        }
        let posted = cluster.filter(|_| carried.batch.iter().any(|input| matches!(input, Input::Post)));
        let mut kills = loaded.decide(cell, carried, *has_room)?;
        if let Some(cluster) = posted {
            Box::pin(loaded.answer_letters(cell, &**cluster, *has_room)).await?;
        } else if cluster.is_some() && (term.is_none() || term != loaded.term) {
            // What is in memory may be stale, so not even a refusal goes out until a commit has shown otherwise.
            loaded.writer.answer(Vec::new());
        }
        if loaded.lead.is_none() && carried.only_refuses() {
            // The recovery is left to whoever runs the team, so that a refused call records nothing.
            carried.acknowledge();
            return Ok(Some(Exit::Quiet));
        }

        if loaded.records.is_empty() {
            loaded.writer.commit().await?;
        } else {
            let before = loaded.writer.lease();
            let bytes = log::write(&mut loaded.writer, loaded.team.state(), &loaded.records)?;
            carried.in_doubt = Some((before, loaded.writer.head()));
            let timed = cell.shared.meter.as_deref().map(|meter| (meter, Instant::now()));
            loaded.writer.commit().await?;
            timed.inspect(|(meter, began)| meter.committed(loaded.team.state(), &loaded.records, began.elapsed()));
            carried.progressed = true;
            cell.tail.extend(before.head.epoch, loaded.team.state(), &loaded.records, bytes);
            match cell.shared.observer.as_ref().map(|it| it.committed(&cell.key, loaded.team.state(), &loaded.records))
            {
                None | Some(Injection::None) => {}
                Some(Injection::KillMembers(members)) => kills.extend(members),
                Some(Injection::KillTeam) => {
                    myself.kill();
                    std::future::pending().await
                }
                Some(Injection::Halt) => {
                    cell.shared.halt();
                    std::future::pending().await
                }
            }
        }

        loaded.term = term;

        // Nothing is awaited from the commit until its errands are out, so a kill finds them all sent, or none.
        let Loaded { writer, team, lead, tree, records, .. } = &mut **loaded;
        let state = team.state();
        carried.acknowledge();
        carried.unsent = None;
        tree.take_in(state, records, team.is_driving());
        tree.send_errands(state, lead.as_deref(), writer, term, &mut carried.errands);
        if let Some(lead) = lead.as_deref().filter(|_| team.is_driving() || state.has_duties()) {
            tree.wake_actors(state, lead, writer, myself).await;
        }
        tree.acted();
        kills.into_iter().for_each(|member| tree.kill(member));
        carried.watchers.retain_mut(|watcher| !watcher(Ok(state)));
        loaded.set_timer(cell);
        Ok(loaded.exit(carried))
    }
}
