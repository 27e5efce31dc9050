//! One seed's world: a team, its log, a clock, and a provider that keeps its own bill.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use fastrand::Rng;
use troupe_rules::{
    Audit, Budget, Command, Cost, Definitions, DutyKind, Event, MemberId, Message, Millis, Offset, Order, Outcome,
    Prompt, Purpose, Record, RunStatus, State, Status, Team, Tokens, briefing, replay,
};
use troupe_store::codec;

use super::{
    definitions::{self, one_in},
    model, operator,
};

pub(super) struct World {
    random: Rng,
    verbose: bool,
    now: Millis,
    team: Team,
    definitions: Arc<Definitions>,
    /// Whether anything but a budget or a limit was edited, which a replay would rightly notice.
    edited: bool,
    log: Vec<Record>,
    audit: Audit,
    /// What the provider counts for each attempt in flight. It is as hungry as a tokeniser can be.
    in_flight: BTreeMap<Offset, Tokens>,
    billed: u64,
}

impl World {
    pub(super) fn new(seed: u64, verbose: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let (definitions, team) = (Arc::new(definitions::team(&mut random)), Team::new(State::default(), true));
        let (log, audit, in_flight) = Default::default();
        Self {
            random,
            verbose,
            now: Millis(1 << 40),
            team,
            definitions,
            edited: false,
            log,
            audit,
            in_flight,
            billed: 0,
        }
    }

    fn state(&self) -> &State {
        self.team.state()
    }

    /// Returns the kinds of event that arose.
    pub(super) fn simulate(mut self) -> BTreeSet<String> {
        let history = if one_in(&mut self.random, 5) {
            vec![Message::user("Before."), Message::assistant("Yes.")]
        } else {
            Vec::new()
        };
        self.decide(&Command::Create { uid: "0123456789".into(), definitions: self.definitions.clone(), history });
        self.decide(&operator::command(Order::Run(Prompt::new("Go.")), None));
        for _ in 0..self.random.u32(20..250) {
            self.storm();
        }
        if !self.edited {
            let replayed = replay(&self.log, &self.definitions);
            assert_eq!(replayed.difference, None, "a replay under the same definitions differs");
        }
        self.calm();

        assert_eq!(self.audit.state(), self.state(), "the state that the log gives is not the live state");
        assert_eq!(&round_trip(self.state()), self.state(), "a checkpoint does not give the state back");
        let (view, mut own) = (self.state().view("t".into()), troupe_rules::Usage::default());
        view.members.iter().for_each(|member| own += member.usage);
        assert_eq!(own, view.usage, "the members' usage does not add up to the team's");
        assert!(self.billed <= view.usage.tokens(), "the provider billed more than was charged");
        let kinds: BTreeMap<_, _> = self
            .log
            .iter()
            .map(|record| (format!("{:?}", std::mem::discriminant(&record.event)), &record.event))
            .collect();
        let named = kinds.into_values().map(|event| {
            let json = serde_json::to_value(event).unwrap();
            assert_eq!(
                &serde_json::from_value::<Event>(json.clone()).unwrap(),
                event,
                "JSON does not give the event back"
            );
            assert_eq!(&round_trip(event), event);
            json["type"].as_str().unwrap().to_owned()
        });
        named.collect()
    }

    fn decide(&mut self, command: &Command) {
        let mut records = Vec::new();
        let refused = self.team.decide(command, self.now, &mut records).is_err();
        assert!(!refused || records.is_empty(), "a refusal changed something");
        for record in &records {
            if self.verbose {
                println!(
                    "{} {:?} {:?} {:.300}",
                    record.offset,
                    record.at,
                    record.member,
                    serde_json::to_string(&record.event).unwrap()
                );
            }
        }
        self.audit.check(&records).unwrap_or_else(|violation| panic!("{violation}"));
        for record in &records {
            if let (Event::TurnStarted { reserved, .. }, Some(duty)) = (&record.event, self.state().duty(record.member))
            {
                let tokens = self.count(record.member, &duty.kind);
                assert!(
                    duty.id != record.offset || tokens.input <= reserved.input_tokens,
                    "{tokens:?} is above its reservation"
                );
                self.in_flight.insert(duty.id, tokens);
            }
        }
        self.log.extend(records);
    }

    /// The tokens of a turn, at one for each byte of input.
    fn count(&mut self, id: MemberId, duty: &DutyKind) -> Tokens {
        let &DutyKind::Turn { purpose, context_tokens, max_output_tokens, .. } = duty else { return Tokens::default() };
        let (state, conversation) = (self.team.state(), self.audit.conversation(id));
        let instructions = briefing::instructions(state, id).len() + briefing::introduction(state, id).len();
        let rest = match purpose {
            Purpose::Summary => {
                conversation.summary_request(context_tokens.unwrap(), max_output_tokens, instructions).0.bytes()
            }
            Purpose::Work => {
                let tools = briefing::tools(state, id)
                    .into_iter()
                    .map(|tool| tool.description.len() + tool.parameters.as_str().len());
                tools.chain(conversation.messages().iter().map(Message::bytes)).sum()
            }
        };
        let input = (instructions + rest) as u64;
        Tokens { input, cached_input: self.random.u64(..=input), output: self.random.u64(1..=max_output_tokens) }
    }

    fn members(&self) -> impl Iterator<Item = MemberId> + use<> {
        (0..self.state().members().len() as u32).map(MemberId)
    }

    /// Finishes one duty, if there is one.
    fn work(&mut self, calm: bool) -> bool {
        let duties: Vec<_> = self.members().filter_map(|id| Some((id, self.state().duty(id)?))).collect();
        let Some((member, duty)) = self.random.choice(duties) else { return false };
        let (outcome, rulings) = match duty.kind {
            DutyKind::Turn { purpose, context_tokens, max_output_tokens, .. } => {
                let (tokens, conversation) =
                    (self.in_flight.remove(&duty.id).unwrap(), self.audit.conversation(member));
                let outcome = if !calm && one_in(&mut self.random, 8) {
                    Outcome::AttemptFailed(Box::new(model::error(&mut self.random, tokens)))
                } else if purpose == Purpose::Summary {
                    let (_, mut summary) = conversation.summary_request(context_tokens.unwrap(), max_output_tokens, 0);
                    summary.text = "So far.".into();
                    Outcome::Summarised(Box::new(summary), Some(tokens))
                } else if calm {
                    Outcome::Replied(Arc::new(model::calm_reply(self.team.state(), member).using(tokens)))
                } else {
                    let heard = conversation.messages().last().unwrap().text();
                    Outcome::Replied(Arc::new(
                        model::reply(&mut self.random, self.team.state(), member, heard).using(tokens),
                    ))
                };
                if !matches!(&outcome, Outcome::AttemptFailed(error) if error.cost == Cost::Nothing) {
                    self.billed += tokens.input + tokens.output;
                }
                (outcome, Vec::new())
            }
            ref errand => model::errand(&mut self.random, errand, calm),
        };
        let done = Command::Done { member, duty: duty.id, rulings, outcome };
        self.decide(&done);
        let records = self.log.len();
        if self.team.next_deadline().is_none_or(|deadline| deadline > self.now) {
            self.decide(&done);
            assert_eq!(self.log.len(), records, "a late outcome was not dropped");
        }
        true
    }

    /// Does one thing that may be a fault.
    fn storm(&mut self) {
        self.now = self.now + Millis(self.random.u64(..50));
        match self.random.u8(..100) {
            ..3 => {
                self.now = self.now + Millis(self.random.u64(..200_000));
                self.decide(&Command::Tick);
            }
            3..7 => {
                let member = self.random.choice(self.members().collect::<Vec<_>>()).unwrap();
                self.decide(&Command::Crashed(member));
            }
            7..10 => {
                if one_in(&mut self.random, 6) {
                    (self.definitions, self.edited) =
                        (Arc::new(definitions::edited(&mut self.random, (*self.definitions).clone())), true);
                }
                self.restart(false);
            }
            10..88 if self.work(false) => {}
            _ if !self.team.is_driving() && self.random.bool() => self.restart(true),
            _ if one_in(&mut self.random, 150) && !self.state().is_closed() => {
                self.decide(&Command::Fork { uid: "fedcba9876".into() })
            }
            _ => match self.team.next_deadline().filter(|_| !self.state().has_duties() && self.random.bool()) {
                Some(deadline) => self.tick_at(deadline),
                None => {
                    let command = operator::any(&mut self.random, self.team.state());
                    self.decide(&command);
                }
            },
        }
    }

    fn tick_at(&mut self, deadline: Millis) {
        self.now = self.now.max(deadline);
        self.decide(&Command::Tick);
    }

    /// Loses the team's actor, or the whole process, and loads the team from a checkpoint or from its log.
    fn restart(&mut self, driving: bool) {
        let state = if self.random.bool() { round_trip(self.state()) } else { self.audit.state().clone() };
        let tools =
            self.members().filter_map(|id| state.duty(id)).filter(|duty| matches!(duty.kind, DutyKind::Tool { .. }));
        let alive = if self.random.bool() { tools.map(|duty| duty.id).collect() } else { Vec::new() };
        self.team = Team::new(state, driving || !one_in(&mut self.random, 5));
        self.now = self.now + Millis(self.random.u64(..1_000_000));
        self.decide(&Command::Recover { alive, definitions: Some(self.definitions.clone()) });
    }

    /// Stops the faults, lifts the budgets, approves everything, and requires every run to end.
    fn calm(&mut self) {
        self.definitions = Arc::new(definitions::unbounded((*self.definitions).clone()));
        self.restart(true);
        let plenty = Budget::new().turns(u64::MAX).tokens(u64::MAX).usd(1e6).time(Duration::MAX);
        for _ in 0..5000 {
            match self.state().run().1 {
                RunStatus::Completed | RunStatus::Cancelled => return self.bill_what_was_lost(),
                RunStatus::Failed | RunStatus::BudgetExhausted => {
                    self.decide(&operator::command(Order::Resume(plenty), None))
                }
                RunStatus::Parked => self.approve_one(),
                RunStatus::Running if self.work(true) => {}
                RunStatus::Running => {
                    // Only a retry may need the clock. Anything else that waits for a timeout is a deadlock.
                    let view = self.state().view("t".into());
                    let retrying = view.members.iter().any(|member| member.step.as_deref() == Some("retry"));
                    let statuses: Vec<_> = view
                        .members
                        .iter()
                        .filter(|member| member.status == Status::Waiting)
                        .map(|member| (&member.name, &member.step))
                        .collect();
                    assert!(retrying, "nothing can move: {statuses:?}");
                    self.tick_at(self.team.next_deadline().unwrap());
                }
            }
        }
        panic!("the run does not end");
    }

    fn approve_one(&mut self) {
        let id = self.state().view("t".into()).pending.remove(0).id;
        self.decide(&operator::command(Order::Decide { id, approved: true, reason: None }, None));
    }

    /// The provider bills every attempt that it was sent, heard back from or not.
    fn bill_what_was_lost(&mut self) {
        self.billed += self.in_flight.values().map(|tokens| tokens.input + tokens.output).sum::<u64>();
    }
}

fn round_trip<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    let mut bytes = Vec::new();
    codec::encode(value, &mut bytes);
    codec::decode(&mut &bytes[..]).unwrap()
}
