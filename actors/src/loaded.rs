//! A team in memory: rebuilding it from its log, and putting its input to the rules.

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;
use troupe_rules::{Command, MemberId, Millis, Order, Record, RunStatus, State, Team};
use troupe_store::{Cluster, Term, Writer};

use crate::{
    Error, Founding, Lead,
    afar::Request,
    carried::Carried,
    cell::{Cell, Decision, Input},
    history::new_uid,
    keeper::Exit,
    log::Rebuilt,
    recent::Known,
    tree::Tree,
};

pub(crate) struct Loaded {
    pub(crate) writer: Writer,
    /// On a shared store, the term in which the log was last known to be this writer's.
    pub(crate) term: Option<Term>,
    pub(crate) team: Team,
    pub(crate) lead: Option<Arc<Lead>>,
    /// Whether this host lacks the lead, and another worker has it.
    is_for_others: bool,
    pub(crate) tree: Tree,
    /// Decided, and not yet acted on.
    pub(crate) records: Vec<Record>,
    timer: Option<(Millis, AbortOnDropHandle<()>)>,
}

impl Loaded {
    pub(crate) async fn load(
        cell: &Arc<Cell>,
        carried: &mut Carried,
        has_room: bool,
        term: Option<Term>,
    ) -> Result<Box<Self>, Error> {
        let mut writer = cell.shared.store.own(cell.key.log()).await?;
        let Known { mut rebuilt, folded } = cell.shared.recent.take_state(writer.committed());
        if let Err(error) = writer.recover(&mut rebuilt, folded).await {
            if !error.is_passing() {
                writer.release().await;
            }
            return Err(error.into());
        }
        let Rebuilt(state) = rebuilt;
        cell.tail.reset();

        carried.settle(writer.lease());
        cell.take(&mut carried.batch);
        // What an earlier incarnation's members could not read, this one's will read again.
        carried.batch.retain(|input| !matches!(input, Input::Fail(_)));

        let lead = state.members().first().and_then(|lead| cell.shared.leads.get(lead.name())).cloned();
        let is_for_others = match (cell.shared.store.cluster(), state.members().first(), &lead) {
            (Some(cluster), Some(lead), None) => cluster.is_served(cell.key.log(), lead.name()).await?,
            _ => false,
        };
        let duties = (0..state.members().len() as u32).filter_map(|id| state.duty_id(MemberId(id)));
        let done = carried.batch.iter().filter_map(|input| match input {
            Input::Command(Command::Done { duty, .. }) => Some(*duty),
            _ => None,
        });
        let running = carried.errands.iter().flatten().map(|errand| errand.duty);
        let alive = duties
            .filter(|duty| carried.unsent.as_ref().is_some_and(|unsent| unsent.contains(&duty.0)))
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
        Ok(Box::new(Self { writer, term, team, lead, is_for_others, tree, records, timer: None }))
    }

    /// Decides every input of the batch. They stay in it until their commit is durable. Returns whom to kill.
    pub(crate) fn decide(
        &mut self,
        cell: &Arc<Cell>,
        carried: &mut Carried,
        has_room: bool,
    ) -> Result<Vec<MemberId>, Error> {
        let (now, mut kills) = (cell.shared.clock.now(), Vec::new());
        for input in &mut carried.batch {
            match input {
                Input::Call(call) => {
                    // A call that an earlier incarnation decided, but never committed, is still claimed.
                    if call.decision.is_some() || call.ticket.claim() {
                        call.decision = Some(self.call(cell, &call.command, call.founding.as_ref(), has_room, now));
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
                Input::Watch(_) | Input::Kill(..) | Input::Post => {
                    match std::mem::replace(input, Input::Command(Command::Tick)) {
                        Input::Watch(watcher) => carried.watchers.push(watcher),
                        Input::Kill(name, respond) => {
                            let member =
                                self.team.state().find(&name).ok().filter(|member| self.tree.has_actor(*member));
                            let _ = respond.send(member.is_some());
                            kills.extend(member);
                        }
                        _ => {}
                    }
                }
            }
        }
        Ok(kills)
    }

    /// Decides the calls that other workers have sent. Their answers go into the same commit as their records.
    pub(crate) async fn answer_letters(
        &mut self,
        cell: &Arc<Cell>,
        cluster: &dyn Cluster,
        has_room: bool,
    ) -> Result<(), Error> {
        // A host that lacks the lead is about to let go, and the senders then see to their calls themselves.
        let mut letters = if self.lead.is_some() { cluster.letters(cell.key.log()).await? } else { Vec::new() };
        for letter in &mut letters {
            let decision = Request::read(&letter.bytes).and_then(|Request { founding, call }| {
                self.call(
                    cell,
                    &Command::Operator(Box::new(call)),
                    founding.as_ref(),
                    has_room,
                    cell.shared.clock.now(),
                )
            });
            letter.bytes = serde_json::to_vec(&decision).unwrap_or_default().into();
        }
        self.writer.answer(letters);
        Ok(())
    }

    fn call(
        &mut self,
        cell: &Arc<Cell>,
        command: &Command,
        founding: Option<&Founding>,
        has_room: bool,
        now: Millis,
    ) -> Decision {
        let Command::Operator(operator) = command else { unreachable!("a pending call is an operator's") };
        let Some(led_by) = self.team.state().members().first().map(|lead| lead.name()) else {
            let opens = matches!(operator.order, Order::Run(_) | Order::Start(_) | Order::Send { .. });
            let founding = founding.filter(|_| opens).ok_or_else(|| Error::UnknownTeam(cell.key.team().clone()))?;
            let lead =
                cell.shared.leads.get(&founding.lead).ok_or_else(|| Error::UnknownLead(founding.lead.clone()))?;

            let create = Command::Create {
                uid: new_uid(),
                definitions: lead.definitions.clone(),
                history: founding.history.to_vec(),
            };
            let (mut team, mut records) =
                (Team::new(State::default(), has_room && !cell.shared.is_draining()), Vec::new());
            team.decide(&create, now, &mut records)?;
            // A first call that is refused leaves no team behind.
            return Ok(team.decide(command, now, &mut records).inspect(|_| {
                (self.team, self.records, self.lead) = (team, records, Some(lead.clone()));
            }));
        };
        if let Some(founding) = founding.filter(|founding| founding.lead != *led_by) {
            let (team, wanted) = (cell.key.team(), &founding.lead);
            return Err(Error::Invalid(format!(
                "the team `{team}` is led by `{led_by}`, not `{wanted}`; use another team name"
            )));
        }
        if self.lead.is_none() && !self.is_for_others && matches!(operator.order, Order::Run(_) | Order::Resume(_)) {
            return Err(Error::UnknownLead(led_by.clone()));
        }
        Ok(self.team.decide(command, now, &mut self.records))
    }

    /// All of a team's timers are one. A timer that fires early costs only a step that finds nothing due.
    pub(crate) fn set_timer(&mut self, cell: &Arc<Cell>) {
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
    pub(crate) fn exit(&self, carried: &mut Carried) -> Option<Exit> {
        let state = self.team.state();
        match (state.run().1 == RunStatus::Running, &self.lead) {
            _ if state.has_duties() => None,
            (false, _) => Some(Exit::Quiet),
            (true, Some(_)) => (!self.team.is_driving()).then_some(Exit::Crowded),
            (true, None) if self.is_for_others => Some(Exit::Quiet),
            (true, None) => {
                carried.fail(&Error::UnknownLead(state[MemberId::LEAD].name().clone()));
                Some(Exit::Quiet)
            }
        }
    }
}
