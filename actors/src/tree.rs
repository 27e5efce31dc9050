//! Bringing what is running in line with what the state says should be: the members' actors, turns and errands.

use std::sync::{Arc, OnceLock};

use ractor::{Actor, ActorCell, ActorId, ActorRef};
use troupe_rules::{CallId, Conversation, DutyKind, Event, MemberId, Offset, Record, RunId, State, TeamTool};
use troupe_store::{Reader, Term, Writer};

use crate::{
    Context, Lead,
    cell::Cell,
    context::RunScope,
    errand::{Errand, Sent, Source},
    member::{MemberActor, News, Turn, Wake},
    spans::Spans,
};

pub(crate) struct Tree {
    cell: Arc<Cell>,
    /// By member.
    seats: Vec<Seat>,
    /// The members that the last commit concerned.
    touched: Vec<MemberId>,
    run: Option<(RunId, Arc<RunScope>)>,
    spans: Spans,
}

/// What the team's actor knows of one member's.
#[derive(Default)]
struct Seat {
    actor: Option<ActorRef<Wake>>,
    /// Events that its actor has yet to see. With none, the actor must read the whole log.
    news: Option<Vec<(Offset, Event)>>,
    /// The last turn that the actor was sent, and the place of its model in the chain.
    turn: Option<(Offset, usize)>,
    lost_turn: bool,
    touched: bool,
}

impl Tree {
    pub(crate) fn new(cell: Arc<Cell>, state: &State) -> Self {
        let mut tree = Self { cell, seats: Vec::new(), touched: Vec::new(), run: None, spans: Spans::default() };
        for id in 0..state.members().len() as u32 {
            tree.touch(MemberId(id));
        }
        tree
    }

    fn touch(&mut self, id: MemberId) -> &mut Seat {
        if self.seats.len() <= id.index() {
            self.seats.resize_with(id.index() + 1, Seat::default);
        }
        let seat = &mut self.seats[id.index()];
        if !std::mem::replace(&mut seat.touched, true) {
            self.touched.push(id);
        }
        seat
    }

    /// Takes the records of a commit, which is left empty.
    pub(crate) fn take_in(&mut self, state: &State, records: &mut Vec<Record>, is_driving: bool) {
        self.spans.take_in(&self.cell, state, records, is_driving);
        for Record { offset, member, event, .. } in records.drain(..) {
            let seat = self.touch(member);
            match event {
                Event::MemberStarted { .. } => seat.news = Some(Vec::new()),
                Event::AttemptLost { .. } => seat.lost_turn = true,
                event if Conversation::is_changed_by(&event) => {
                    if let Some(news) = &mut seat.news {
                        news.push((offset, event));
                    }
                }
                _ => {}
            }
        }
        records.shrink_to(64);
    }

    pub(crate) fn acted(&mut self) {
        self.touched.drain(..).for_each(|id| self.seats[id.index()].touched = false);
    }

    /// Cancels the errands that are no longer duties, and sends out those that are new.
    pub(crate) fn send_errands(
        &mut self,
        state: &State,
        lead: Option<&Lead>,
        writer: &Writer,
        term: Option<Term>,
        errands: &mut Vec<Option<Sent>>,
    ) {
        errands.resize_with(state.members().len(), || None);
        for place in 0..self.touched.len() {
            let id = self.touched[place];
            let sent = &mut errands[id.index()];
            if sent.as_ref().map(|sent| sent.duty) == state.duty_id(id) {
                continue;
            }
            *sent = None;
            let (Some(duty), Some(kit)) = (state.duty(id), lead.and_then(|lead| lead.kit(state, id))) else { continue };
            let (call, tool) = match &duty.kind {
                DutyKind::Turn { .. } => continue,
                DutyKind::Tool { call, tool, .. } | DutyKind::Screen { call, tool, .. } => (*call, &**tool),
                DutyKind::SetUp => (CallId::default(), "set_up"),
                DutyKind::HandOver => (CallId::default(), "hand_over"),
            };
            let source = match state[id].found_tools().iter().find(|found| *found.spec.name == *tool) {
                Some(found) => Source::Equipment(Box::new(found.clone())),
                None if tool == TeamTool::ReadOutput.name() => {
                    Source::Log(Box::new(writer.committed().clone()), state.context_tokens(id))
                }
                None => Source::Kit,
            };
            let mut context = self.context(state, id, call);
            if kit.tools.get(tool).is_some_and(|(tool, _)| tool.sees_children) {
                let children = state[id].children().iter().map(|child| &state[*child]);
                let members = children.filter(|child| !child.role().is_sub_agent());
                context.children = members.map(|child| (child.name().clone(), child.is_busy())).collect();
            }
            let span = self.spans.errand(state, id, &duty);
            *sent = Some(
                Errand { cell: self.cell.clone(), member: id, duty, kit: kit.clone(), context, source, term }
                    .send(span),
            );
        }
    }

    /// Gives an actor to each member that needs one, stops the others', and begins the new turns.
    pub(crate) async fn wake_actors(&mut self, state: &State, lead: &Lead, writer: &Writer, team: &ActorCell) {
        self.enter_run(state);
        let reader = OnceLock::new();
        // Children are started after their parents, so going backwards unloads leaves first.
        self.touched.sort_unstable();
        for place in (0..self.touched.len()).rev() {
            for id in state.lineage(self.touched[place]).take_while(|id| !state[*id].is_busy()) {
                let Seat { actor, .. } = self.vacate(id);
                actor.inspect(|actor| actor.stop(None));
            }
        }
        for place in 0..self.touched.len() {
            let id = self.touched[place];
            if state[id].is_busy() && !self.has_actor(id) {
                self.load(state, id, writer.head().epoch, team).await;
            }
            let seat = &mut self.seats[id.index()];
            if let (true, Some(actor)) = (std::mem::take(&mut seat.lost_turn), &seat.actor) {
                let _ = actor.cast(Wake::DropTurn);
            }
            if state.duty_id(id).is_some_and(|duty| seat.turn.is_none_or(|(sent, _)| sent != duty)) {
                let log =
                    || (reader.get_or_init(|| writer.committed().sharing_pages()).clone(), writer.folded().last(id.0));
                self.begin_turn(state, lead, id, log);
            }
        }
    }

    /// Starts a member's actor, and first those of its ancestors that have none.
    async fn load(&mut self, state: &State, id: MemberId, epoch: u32, team: &ActorCell) {
        let missing: Vec<_> = state.lineage(id).take_while(|id| !self.has_actor(*id)).collect();
        for id in missing.into_iter().rev() {
            let member = &state[id];
            let parent = member.parent().and_then(|parent| self.seats[parent.index()].actor.as_ref());
            let supervisor = parent.map_or_else(|| team.clone(), |actor| actor.get_cell());
            // This fails only under a parent that has just died, and the news of that restarts the whole subtree.
            let Ok((actor, _)) =
                Actor::spawn_linked(None, MemberActor, (self.cell.clone(), epoch, id), supervisor).await
            else {
                return;
            };
            self.seats[id.index()].actor = Some(actor);
        }
    }

    /// `log` gives a reader, and where the member's last record is.
    fn begin_turn(&mut self, state: &State, lead: &Lead, id: MemberId, log: impl FnOnce() -> (Reader, Option<u64>)) {
        let (Some(duty), Some(kit)) = (state.duty(id), lead.kit(state, id)) else { return };
        let DutyKind::Turn { purpose, model, fallback, context_tokens, max_output_tokens } = duty.kind else { return };
        let attempt = duty.id;
        let context = (!kit.guardrails.is_empty()).then(|| Box::new(self.context(state, id, CallId::default())));
        let seat = &mut self.seats[id.index()];
        let Some(actor) = &seat.actor else { return };
        let news = match seat.news.replace(Vec::new()) {
            Some(events) => News::Events(events),
            None => {
                let (reader, last) = log();
                News::Log(reader, last.unwrap_or(attempt.0))
            }
        };
        let earlier = seat.turn.replace((attempt, fallback));
        let speaker =
            earlier.is_none_or(|(_, place)| place != fallback).then(|| kit.speaker(&self.cell.key, state, id));
        let (model, kit) = (kit.models[model][fallback].clone(), kit.clone());
        let span = self.spans.turn(state, id, &duty, &model);
        let turn =
            Turn { attempt, news, speaker, kit, model, purpose, context_tokens, max_output_tokens, context, span };
        let _ = actor.cast(Wake::Turn(Box::new(turn)));
    }

    fn enter_run(&mut self, state: &State) -> &Arc<RunScope> {
        let (run, _) = state.run();
        self.run.take_if(|(entered, ..)| *entered != run);
        let entered = self.run.get_or_insert_with(|| {
            let ((principal, data), Cell { key, shared, .. }) = (state.run_origin(), &*self.cell);
            let (tenant, team, uid) = (key.tenant().clone(), key.team().clone(), state.uid().clone());
            let (surroundings, principal, data) = (shared.surroundings.clone(), principal.clone(), data.cloned());
            (run, Arc::new(RunScope { surroundings, tenant, team, uid, principal, data }))
        });
        &entered.1
    }

    fn context(&mut self, state: &State, id: MemberId, call: CallId) -> Context {
        let member = &state[id];
        let owner = member.parent().filter(|_| member.role().is_sub_agent()).map_or(member, |parent| &state[parent]);
        let parent = owner.parent().map(|parent| state[parent].name().clone());
        let (member, owner) = (member.name().clone(), owner.name().clone());
        Context {
            run: self.enter_run(state).clone(),
            member,
            owner,
            parent,
            children: Vec::new(),
            call,
            cancellation: Arc::default(),
        }
    }

    fn vacate(&mut self, id: MemberId) -> Seat {
        let seat = &mut self.seats[id.index()];
        std::mem::replace(seat, Seat { touched: seat.touched, ..Seat::default() })
    }

    pub(crate) fn has_actor(&self, id: MemberId) -> bool {
        self.seats.get(id.index()).is_some_and(|seat| seat.actor.is_some())
    }

    pub(crate) fn kill(&self, id: MemberId) {
        if let Some(Seat { actor: Some(actor), .. }) = self.seats.get(id.index()) {
            actor.kill();
        }
    }

    /// Forgets a dead actor and those under it, so that they are started again. Returns its member, unless it was old.
    pub(crate) fn bury(&mut self, dead: ActorId, state: &State) -> Option<MemberId> {
        let place =
            self.seats.iter().position(|seat| seat.actor.as_ref().is_some_and(|actor| actor.get_id() == dead))?;
        let root = MemberId(place as u32);
        for id in state.subtree(root) {
            self.touch(id);
            // One that was linked while its ancestor was dying may have escaped the kill.
            self.kill(id);
            self.vacate(id);
        }
        Some(root)
    }
}
