//! The operator's calls, and waiting for what comes of them.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{sync::oneshot, time::Instant};
use troupe_rules::{
    Accepted, Answer, Call, Code, Command, Event, MemberId, Message, Offset, Refusal, RunId, RunStatus, State,
    TeamView, Text, WaitMode, Waited,
};
use troupe_store::StoreError;

use crate::{
    Error, Host, TeamKey,
    afar::Request,
    cell::{Cell, Decision, Input, Pending, Ticket, Watcher, watcher},
    log,
};

/// A team that takes no call for this long is busy.
const REACH: Duration = Duration::from_secs(5);

/// How a team is made, if a call finds that it does not exist.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Founding {
    /// Its lead. A team that exists must have the same.
    pub lead: Text,
    /// The lead's earlier messages.
    pub history: Arc<[Message]>,
}

/// A run that has come to rest: as the team stands, and where its end is if a later run has begun since.
type Rested = (TeamView, Option<(RunId, Offset)>);

impl Host {
    /// Gives an order, and returns once it is on disk.
    pub async fn call(
        &self,
        key: &TeamKey,
        founding: Option<&Founding>,
        call: Call,
    ) -> Result<Result<Accepted, Refusal>, Error> {
        self.submit(&self.0.cell(key), founding, call, Arc::default(), None).await
    }

    /// Gives an order that opens or resumes a run, and returns once that run has ended, parked or stopped.
    pub async fn run(
        &self,
        key: &TeamKey,
        founding: Option<&Founding>,
        call: Call,
    ) -> Result<Result<TeamView, Refusal>, Error> {
        let team = key.team().clone();
        let look = move |state: &State, accepted: &Accepted| match accepted {
            Accepted::Run(run) => rested(state, &team, *run),
            _ => rested(state, &team, state.run().0),
        };
        match self.call_and_watch(key, founding, call, look).await? {
            Ok(rested) => self.outcome_of(key, rested).await.map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// Returns once a run, or with none the last one, has ended, parked or stopped.
    pub async fn outcome(&self, key: &TeamKey, run: Option<RunId>) -> Result<TeamView, Error> {
        if let Some(RunId(run)) = run {
            let RunId(last) = self.look(key, |state| state.last_prompted_run()).await?;
            if !(1..=last).contains(&run) {
                return Err(Error::Invalid(format!("the team has no run {run}; its runs are 1 to {last}")));
            }
        }
        let team = key.team().clone();
        let rested =
            self.watch(key, move |state| rested(state, &team, run.unwrap_or(state.last_prompted_run()))).await?;
        self.outcome_of(key, rested).await
    }

    /// Gives an order that asks a question, and returns once that is settled, or its run has parked or stopped.
    pub async fn ask(
        &self,
        key: &TeamKey,
        founding: Option<&Founding>,
        call: Call,
    ) -> Result<Result<Answer, Refusal>, Error> {
        self.call_and_watch(key, founding, call, |state, accepted| {
            let Accepted::Asked(ask) = accepted else { return None };
            state.answer(*ask).ok().filter(|answer| answer.status.is_some() || state.run().1 != RunStatus::Running)
        })
        .await
    }

    /// Returns once enough of `members` have no work left, or `timeout` has passed.
    pub async fn wait(
        &self,
        key: &TeamKey,
        members: &[Text],
        mode: WaitMode,
        timeout: Option<Duration>,
    ) -> Result<Result<Waited, Refusal>, Error> {
        if timeout == Some(Duration::ZERO) {
            return Ok(Err(Code::InvalidRequest.because("a timeout must be positive")));
        }
        let look = |last: bool| {
            let (names, mut targets) = (members.to_vec(), None);
            move |state: &State| match targets.get_or_insert_with(|| state.wait_targets(&names, mode)) {
                Ok((members, need)) => {
                    let done = members.iter().filter(|id| !state[**id].is_busy()).count() >= *need as usize;
                    (done || last).then(|| Ok(state.waited(members, !done)))
                }
                Err(refusal) => Some(Err(refusal.clone())),
            }
        };
        match self.0.clock.timeout(timeout.unwrap_or(Duration::MAX), self.watch(key, look(false))).await {
            Some(waited) => waited,
            None => self.watch(key, look(true)).await,
        }
    }

    /// Loads a team, which goes on with any unfinished run.
    pub async fn take_up(&self, key: &TeamKey) -> Result<(), Error> {
        self.watch(key, |_| Some(())).await
    }

    /// Loads the team, and returns the first thing that `look` finds in its durable state.
    async fn watch<T: Send + 'static>(
        &self,
        key: &TeamKey,
        look: impl FnMut(&State) -> Option<T> + Clone + Send + 'static,
    ) -> Result<T, Error> {
        let mut here = look.clone();
        let (watcher, found) = watcher(move |state| if state.exists() { here(state).map(Some) } else { Some(None) });
        let cell = self.0.cell(key);
        cell.submit([Input::Watch(watcher)]);
        let found = async { found.await?.ok_or_else(|| Error::UnknownTeam(key.team().clone())) };
        self.0.halted.run_until_cancelled(self.or_afar(key, found, look)).await.ok_or(Error::ShutDown)?
    }

    /// The watcher goes in with the call, so that a quick run is not unloaded and loaded again between the two.
    async fn call_and_watch<T: Send + 'static>(
        &self,
        key: &TeamKey,
        founding: Option<&Founding>,
        call: Call,
        look: impl Fn(&State, &Accepted) -> Option<T> + Clone + Send + 'static,
    ) -> Result<Result<T, Refusal>, Error> {
        let (cell, ticket) = (self.0.cell(key), Arc::<Ticket>::default());
        let (seen, here) = (ticket.clone(), look.clone());
        let (watcher, found) = watcher(move |state| here(state, seen.accepted.get()?));
        match self.submit(&cell, founding, call, ticket, Some(watcher)).await? {
            Ok(accepted) => self.or_afar(key, found, move |state| look(state, &accepted)).await.map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// What a watcher finds or, once the team has left this worker, what `look` finds in the store.
    async fn or_afar<T>(
        &self,
        key: &TeamKey,
        found: impl Future<Output = Result<T, Error>>,
        look: impl FnMut(&State) -> Option<T>,
    ) -> Result<T, Error> {
        match found.await {
            Err(Error::Store(StoreError::Elsewhere(_))) => {
                Box::pin(self.0.halted.run_until_cancelled(self.watch_afar(key, look))).await.ok_or(Error::ShutDown)?
            }
            found => found,
        }
    }

    /// Gives a call to the team, here or by letter.
    async fn submit(
        &self,
        cell: &Arc<Cell>,
        founding: Option<&Founding>,
        call: Call,
        mut ticket: Arc<Ticket>,
        mut watcher: Option<Watcher>,
    ) -> Decision {
        let Some(cluster) = self.0.store.cluster() else {
            return self.submit_here(cell, founding, call, ticket, watcher).await;
        };
        let (began, request) = (Instant::now(), Request { founding: founding.cloned(), call });
        let anywhere = async {
            loop {
                match self
                    .submit_here(cell, founding, request.call.clone(), std::mem::take(&mut ticket), watcher.take())
                    .await
                {
                    Err(Error::Store(StoreError::Elsewhere(_))) => {}
                    decision => return decision,
                }
                if let Some(decision) =
                    request.relay(&**cluster, &cell.key, REACH.saturating_sub(began.elapsed())).await
                {
                    return decision;
                }
            }
        };
        Box::pin(anywhere).await
    }

    async fn submit_here(
        &self,
        cell: &Arc<Cell>,
        founding: Option<&Founding>,
        call: Call,
        ticket: Arc<Ticket>,
        watcher: Option<Watcher>,
    ) -> Decision {
        if self.0.is_draining() {
            return Err(Error::ShutDown);
        }
        let (respond, mut decided) = oneshot::channel();
        let reach = async {
            let _room = cell.room.clone().acquire_owned().await.ok()?;
            let (command, founding, ticket) = (Command::Operator(Box::new(call)), founding.cloned(), ticket.clone());
            let pending = Pending { command, founding, ticket, decision: None, respond, _room };
            cell.submit([Input::Call(Box::new(pending))].into_iter().chain(watcher.map(Input::Watch)));
            (&mut decided).await.ok()
        };
        let decision = match self.0.clock.timeout(REACH, reach).await {
            Some(decision) => decision,
            None if ticket.claim() => Some(busy()),
            // A database that is down may stay so. A folder's commit always ends.
            None if self.0.store.cluster().is_some() => self.0.clock.timeout(REACH, decided).await.and_then(Result::ok),
            None => decided.await.ok(),
        };
        decision.unwrap_or_else(lost)
    }

    async fn outcome_of(&self, key: &TeamKey, (mut view, earlier): Rested) -> Result<TeamView, Error> {
        if let Some((run, end)) = earlier
            && let Some(Event::RunEnded { status, output, usage }) =
                log::event_of(&self.0.store.read(key.log()).await?, MemberId::LEAD, end).await?
        {
            (view.run, view.status, view.output, view.run_usage, view.error) = (run, status, output, usage, None);
        }
        Ok(view)
    }
}

pub(crate) fn busy() -> Decision {
    Ok(Err(Code::Busy.because(format!("the team took no call for {REACH:?}; nothing was recorded"))))
}

pub(crate) fn lost() -> Decision {
    Ok(Err(Code::OutcomeUnknown.because("the call's outcome was lost; retry it with the same key")))
}

/// A run is at rest once it has ended, or once it or the run that it is queued behind has parked or stopped.
fn rested(state: &State, team: &Text, run: RunId) -> Option<Rested> {
    let (current, status) = state.run();
    let earlier = state.end_of(run).filter(|_| run < current).map(|end| (run, end));
    (earlier.is_some() || status != RunStatus::Running).then(|| (state.view(team.clone()), earlier))
}
