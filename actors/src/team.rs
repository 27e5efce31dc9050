//! The team's actor. It takes all the input that is waiting, decides it, commits once, and only then acts.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Instant};

use futures_util::FutureExt;
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio::sync::OwnedMutexGuard;
use tokio_util::task::AbortOnDropHandle;
use troupe_rules::{Code, Command, MemberId, Millis, Order, Record, RunStatus, State, Team};
use troupe_store::{StoreError, Writer};

use crate::{
    Error, Injection, Lead,
    cell::{Carried, Cell, Decision, Input, Pending},
    error::panic_message,
    history::new_uid,
    keeper::Exit,
    log::{self, Rebuilt},
    member::report_death,
    recent::Known,
    tree::Tree,
};

pub(crate) struct TeamActor;

pub(crate) struct Incarnation {
    cell: Arc<Cell>,
    carried: OwnedMutexGuard<Carried>,
    /// Whether the runtime has room to run this team, and not only to record its calls.
    has_room: bool,
    loaded: Option<Box<Loaded>>,
}

struct Loaded {
    writer: Writer,
    team: Team,
    lead: Option<Arc<Lead>>,
    tree: Tree,
    /// Decided, and not yet acted on.
    records: Vec<Record>,
    timer: Option<(Millis, AbortOnDropHandle<()>)>,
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
            Ok(Err(Error::Store(StoreError::Unknown(_)))) => Exit::Reload,
            Ok(Err(error)) => Exit::Failed(error),
            Err(panic) => {
                Exit::Failed(Error::Broken { team: team.cell.key.team().clone(), cause: panic_message(&*panic).into() })
            }
        };
        if let Some(loaded) = team.loaded.take() {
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
        let loaded = match loaded {
            Some(loaded) => {
                cell.take(&mut carried.batch);
                loaded
            }
            None => loaded.insert(Box::pin(Loaded::load(cell, carried, *has_room)).await?),
        };
        if cell.shared.is_draining() {
            loaded.team.set_driving(false);
        }
        let mut kills = loaded.decide(cell, carried, *has_room)?;
        if loaded.lead.is_none() && carried.only_refuses() {
            // The recovery is left to whoever runs the team, so that a refused call records nothing.
            carried.acknowledge();
            return Ok(Some(Exit::Quiet));
        }

        if !loaded.records.is_empty() {
            let before = loaded.writer.head();
            let bytes = log::write(&mut loaded.writer, loaded.team.state(), &loaded.records)?;
            carried.in_doubt = Some((before, loaded.writer.head()));
            let timed = cell.shared.meter.as_deref().map(|meter| (meter, Instant::now()));
            loaded.writer.commit().await?;
            timed.inspect(|(meter, began)| meter.committed(loaded.team.state(), &loaded.records, began.elapsed()));
            carried.progressed = true;
            cell.tail.extend(before.epoch, loaded.team.state(), &loaded.records, bytes);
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

        // Nothing is awaited from the commit until its errands are out, so a kill finds them all sent, or none.
        let Loaded { writer, team, lead, tree, records, .. } = &mut **loaded;
        let state = team.state();
        carried.acknowledge();
        carried.unsent = None;
        tree.take_in(state, records, team.is_driving());
        tree.send_errands(state, lead.as_deref(), writer, &mut carried.errands);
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

impl Loaded {
    async fn load(cell: &Arc<Cell>, carried: &mut Carried, has_room: bool) -> Result<Box<Self>, Error> {
        let mut writer = cell.shared.store.own(cell.key.log()).await?;
        let Known { mut rebuilt, folded } = cell.shared.recent.take_state(writer.committed());
        if let Err(error) = writer.recover(&mut rebuilt, folded).await {
            writer.release().await;
            return Err(error.into());
        }
        let Rebuilt(state) = rebuilt;

        // The head says what became of a commit that the last incarnation never heard back about.
        match carried.in_doubt.take() {
            Some((before, after)) if writer.head() == after => {
                carried.unsent.get_or_insert(before.len);
                cell.tail.reset();
                carried.acknowledge();
            }
            Some((before, _)) if writer.head() != before => {
                carried.unsent = None;
                for input in &mut carried.batch {
                    if let Input::Call(call) = input {
                        call.decision = Some(Ok(Err(Code::OutcomeUnknown.because("another owner took the team over"))));
                    }
                }
                carried.acknowledge();
            }
            _ => {}
        }
        cell.take(&mut carried.batch);

        let lead = state.members().first().and_then(|lead| cell.shared.leads.get(lead.name())).cloned();
        let duties = (0..state.members().len() as u32).filter_map(|id| state.duty_id(MemberId(id)));
        let done = carried.batch.iter().filter_map(|input| match input {
            Input::Command(Command::Done { duty, .. }) => Some(*duty),
            _ => None,
        });
        let running = carried.errands.iter().flatten().map(|errand| errand.duty);
        let alive = duties
            .filter(|duty| carried.unsent.is_some_and(|unsent| duty.0 >= unsent))
            .chain(done)
            .chain(running)
            .collect();

        let (tree, exists) = (Tree::new(cell.clone(), &state), state.exists());
        let mut team = Team::new(state, lead.is_some() && has_room && !cell.shared.is_draining());
        let mut records = Vec::new();
        if exists {
            let definitions = lead.as_ref().map(|lead| lead.definitions.clone());
            team.decide(&Command::Recover { alive, definitions }, cell.shared.clock.now(), &mut records)?;
        }
        Ok(Box::new(Self { writer, team, lead, tree, records, timer: None }))
    }

    /// Decides every input of the batch. They stay in it until their commit is durable. Returns whom to kill.
    fn decide(&mut self, cell: &Arc<Cell>, carried: &mut Carried, has_room: bool) -> Result<Vec<MemberId>, Error> {
        let (now, mut kills) = (cell.shared.clock.now(), Vec::new());
        for input in &mut carried.batch {
            match input {
                Input::Call(call) => {
                    // A call that an earlier incarnation decided, but never committed, is still claimed.
                    if call.decision.is_some() || call.ticket.claim() {
                        call.decision = Some(self.call(cell, call, has_room, now));
                    }
                }
                Input::Command(command) if self.team.state().exists() => {
                    drop(self.team.decide(command, now, &mut self.records))
                }
                Input::Command(_) => {}
                Input::Died(actor) => {
                    if let Some(member) = self.tree.bury(*actor, self.team.state()) {
                        self.team.decide(&Command::Crashed(member), now, &mut self.records)?;
                    }
                }
                Input::Fail(error) => return Err(error.clone()),
                Input::Watch(_) | Input::Kill(..) => match std::mem::replace(input, Input::Command(Command::Tick)) {
                    Input::Watch(watcher) => carried.watchers.push(watcher),
                    Input::Kill(name, respond) => {
                        let member = self.team.state().find(&name).ok().filter(|member| self.tree.has_actor(*member));
                        let _ = respond.send(member.is_some());
                        kills.extend(member);
                    }
                    _ => {}
                },
            }
        }
        Ok(kills)
    }

    fn call(&mut self, cell: &Arc<Cell>, call: &Pending, has_room: bool, now: Millis) -> Decision {
        let Command::Operator(operator) = &call.command else { unreachable!("a pending call is an operator's") };
        let Some(led_by) = self.team.state().members().first().map(|lead| lead.name()) else {
            let opens = matches!(operator.order, Order::Run(_) | Order::Start(_) | Order::Send { .. });
            let origin =
                call.origin.as_ref().filter(|_| opens).ok_or_else(|| Error::UnknownTeam(cell.key.team().clone()))?;
            let lead = cell.shared.leads.get(&origin.lead).ok_or_else(|| Error::UnknownLead(origin.lead.clone()))?;

            let create = Command::Create {
                uid: new_uid(),
                definitions: lead.definitions.clone(),
                history: origin.history.to_vec(),
            };
            let (mut team, mut records) =
                (Team::new(State::default(), has_room && !cell.shared.is_draining()), Vec::new());
            team.decide(&create, now, &mut records)?;
            // A first call that is refused leaves no team behind.
            return Ok(team.decide(&call.command, now, &mut records).inspect(|_| {
                (self.team, self.records, self.lead) = (team, records, Some(lead.clone()));
            }));
        };
        if let Some(origin) = call.origin.as_ref().filter(|origin| origin.lead != *led_by) {
            let (team, wanted) = (cell.key.team(), &origin.lead);
            return Err(Error::Invalid(format!(
                "the team `{team}` is led by `{led_by}`, not `{wanted}`; use another team name"
            )));
        }
        if self.lead.is_none() && matches!(operator.order, Order::Run(_) | Order::Resume(_)) {
            return Err(Error::UnknownLead(led_by.clone()));
        }
        Ok(self.team.decide(&call.command, now, &mut self.records))
    }

    /// All of a team's timers are one. A timer that fires early costs only a step that finds nothing due.
    fn set_timer(&mut self, cell: &Arc<Cell>) {
        let Some(deadline) = self.team.next_deadline() else { return };
        if self.timer.as_ref().is_none_or(|(set_for, _)| deadline < *set_for || *set_for <= cell.shared.clock.now()) {
            let cell = cell.clone();
            let timer = tokio::spawn(async move {
                cell.shared.clock.until(deadline).await;
                cell.push(Input::Command(Command::Tick));
            });
            self.timer = Some((deadline, AbortOnDropHandle::new(timer)));
        }
    }

    /// Why the team should be unloaded now, if it should.
    fn exit(&self, carried: &mut Carried) -> Option<Exit> {
        let state = self.team.state();
        match (state.run().1 == RunStatus::Running, &self.lead) {
            _ if state.has_duties() => None,
            (false, _) => Some(Exit::Quiet),
            (true, Some(_)) => (!self.team.is_driving()).then_some(Exit::Crowded),
            (true, None) => {
                carried.fail(&Error::UnknownLead(state[MemberId::LEAD].name().clone()));
                Some(Exit::Quiet)
            }
        }
    }
}
