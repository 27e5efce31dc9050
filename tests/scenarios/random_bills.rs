//! Random trees, prices, budgets and crashes on the real runtime, checked against the provider's own bill.
//!
//! A seed fixes the team and the odds, but not how threads interleave. `TROUPE_BILLS=5000` runs more seeds.

use std::{collections::BTreeSet, sync::Arc};

use fastrand::Rng;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::harness::*;

const AGENTS: [&str; 3] = ["lead", "manager", "worker"];

/// One request as the provider bills it, whether or not its answer ever arrives.
struct Charge {
    member: String,
    tokens: u64,
    microdollars: u64,
}

/// What the models of one team share.
struct Books {
    rng: Rng,
    lines: Vec<Charge>,
    crashes_left: u32,
    /// Names a member whose request has been billed, and hangs until something is killed.
    hung: mpsc::UnboundedSender<String>,
}

/// A model that acts at random, and counts and prices tokens by itself.
#[derive(Clone)]
struct Provider {
    books: Arc<Mutex<Books>>,
    /// Microdollars for a token of input, of cached input and of output.
    rates: [u64; 3],
    bytes_per_token: usize,
    output_cap: u64,
    window: Option<u64>,
}

impl Provider {
    fn bill(&self, books: &mut Books, request: &Request) -> Tokens {
        let messages = request.messages().iter().map(Message::bytes).sum::<usize>();
        let bytes = request.instructions().len() + json!(request.tools()).to_string().len() + messages;
        let (input, cap) = ((bytes / self.bytes_per_token) as u64, request.max_output_tokens());
        let (cached_input, output) = (books.rng.u64(0..=input), books.rng.u64(1..cap * 2).min(cap));
        let counts = [input - cached_input, cached_input, output];
        let microdollars = counts.iter().zip(self.rates).map(|(count, rate)| count * rate).sum();
        books.lines.push(Charge { member: request.member().into(), tokens: input + output, microdollars });
        Tokens { input, cached_input, output }
    }

    fn choose(&self, request: &Request) -> Line {
        let books = &mut *self.books.lock();
        let (tokens, rng) = (self.bill(books, request), &mut books.rng);
        let reply = match rng.u32(0..20) {
            0..3 if books.crashes_left > 0 => {
                books.crashes_left -= 1;
                books.hung.send(request.member().into()).unwrap();
                return Line::hang();
            }
            3 => {
                let cost = if rng.bool() { Cost::Unknown } else { Cost::Counted(tokens) };
                return ModelError::new(ModelErrorKind::Slip, "garbled").costing(cost).into();
            }
            _ if request.purpose() == Purpose::Summary => say("The gist."),
            4..10 => {
                together((0..rng.u32(1..4)).map(|_| start_on(AGENTS[rng.usize(1..3)], &"t".repeat(rng.usize(1..900)))))
            }
            10..14 => call("read", json!({ "bytes": rng.usize(1..3000) })),
            _ => say("a".repeat(rng.usize(1..600))),
        };
        reply.using(tokens).into()
    }

    fn model(self) -> Scripted {
        let [input, cached, output] = self.rates.map(|rate| rate as f64);
        let mut info = ModelInfo::new("provider");
        (info.context_tokens, info.max_output_tokens) = (self.window, self.output_cap);
        info.price = Some(Price::per_million(input, output).cached_input(cached));
        Scripted::with(move |request| self.choose(request)).described(info)
    }
}

fn random_budget(rng: &mut Rng, turns: u64) -> Budget {
    let mut budget = Budget::new();
    budget.turns = rng.bool().then(|| rng.u64(1..=turns));
    budget.tokens = rng.bool().then(|| rng.u64(2000..turns * 5000));
    budget.usd = rng.bool().then(|| Usd::from_dollars(rng.u64(20_000..turns * 50_000) as f64 / 1e6));
    budget
}

/// The first of `budgets` is the run's, and the others are those of the agents under the lead.
fn random_lead(rng: &mut Rng, books: &Arc<Mutex<Books>>, budgets: [Budget; 3]) -> Lead {
    let read = Tool::with_schema("read", "Reads.", json!({ "type": "object" }), |_, arguments: Text| async move {
        Ok("r".repeat(serde_json::from_str::<Value>(&arguments)?["bytes"].as_u64().unwrap() as usize))
    });
    let [lead, others @ ..] = [0, 1, 2].map(|place| {
        let provider = Provider {
            books: books.clone(),
            rates: [(); 3].map(|()| rng.u64(0..20)),
            bytes_per_token: rng.usize(1..=4),
            output_cap: rng.u64(50..2000),
            window: rng.bool().then(|| rng.u64(6000..12_000)),
        };
        let agent =
            Agent::new(AGENTS[place], &provider.model()).tool(read.clone().repeatable()).starts(["manager", "worker"]);
        if place == 0 { agent } else { agent.budget(budgets[place]) }
    });
    let limits = Limits::new().max_depth(rng.u32(1..5)).max_instances(rng.u32(2..20)).max_concurrent(rng.u32(1..9));
    Lead::new(lead).agents(others).limits(limits).budget(budgets[0])
}

/// Kills something for each request that hangs, until the run comes to rest.
async fn harass(stage: &mut Stage, rng: &mut Rng, hung: &mut mpsc::UnboundedReceiver<String>) -> TeamView {
    loop {
        let member = tokio::select! {
            view = stage.outcome() => return view,
            member = hung.recv() => member.unwrap(),
        };
        match rng.u32(0..5) {
            0 => stage.restart().await,
            1 => drop(kill_team(&stage.team).await),
            2 => drop(kill_member(&stage.team, "lead").await),
            3 if member != "lead" => drop(stage.team.cancel_member(&member).await.unwrap()),
            _ => drop(kill_member(&stage.team, &member).await),
        }
    }
}

fn is_under(view: &TeamView, member: &str, root: &str) -> bool {
    member == root || view.member(member).unwrap().parent.as_ref().is_some_and(|parent| is_under(view, parent, root))
}

fn check(seed: u64, view: &TeamView, feed: &[Item], lines: &[Charge], budgets: [Budget; 3]) {
    for member in &view.members {
        let (name, total) = (&*member.name, member.total);
        let billed = || lines.iter().filter(|line| is_under(view, &line.member, name));
        let tokens = billed().map(|line| line.tokens).sum();
        let usd = Usd::from_dollars(billed().map(|line| line.microdollars).sum::<u64>() as f64 / 1e6);
        let said = format!("seed {seed}: {name} was billed {tokens} tokens and {usd:?}, and is {member:?}");

        let budget = budgets[AGENTS.iter().position(|agent| **agent == *member.agent).unwrap()];
        assert!(budget.tokens.is_none_or(|most| tokens <= most) && budget.usd.is_none_or(|most| usd <= most), "{said}");
        assert!(budget.covers(total) && tokens <= total.tokens() && usd <= total.usd, "{said}");
        assert!(total.estimated || (tokens, usd) == (total.tokens(), total.usd), "{said}");

        let logged = feed.iter().filter(|item| *item.member == *name).filter_map(|item| match item.event {
            Event::Replied { usage, .. }
            | Event::AttemptFailed { usage, .. }
            | Event::AttemptLost { usage }
            | Event::Compacted { usage, .. } => Some(usage),
            _ => None,
        });
        assert_eq!(logged.fold(Usage::default(), |sum, usage| sum + usage), member.usage, "{said}");
        let children = view.members.iter().filter(|child| child.parent.as_deref() == Some(name));
        assert_eq!(children.fold(member.usage, |sum, child| sum + child.total), total, "{said}");
    }
    assert_eq!((view.usage, view.run_usage), (view.members[0].total, view.members[0].total), "seed {seed}");
}

/// Runs one team, and raises its budget once if it is spent. Notes in `met` what the run came to.
async fn run(seed: u64, met: Arc<Mutex<BTreeSet<String>>>) {
    let (mut rng, (sender, mut hung)) = (Rng::with_seed(seed), mpsc::unbounded_channel());
    let books = Arc::new(Mutex::new(Books { rng: rng.fork(), lines: Vec::new(), crashes_left: 3, hung: sender }));
    let mut budgets = [30, 15, 15].map(|turns| random_budget(&mut rng, turns));
    budgets[0].turns.get_or_insert(30);
    let mut stage = Stage::begin(random_lead(&mut rng, &books, budgets)).await;
    for raise in [true, false] {
        let view = harass(&mut stage, &mut rng, &mut hung).await;
        quiet(&stage.runtime).await;
        let feed = stage.feed().await;
        check(seed, &view, &feed, &books.lock().lines, budgets);
        met.lock().extend(view.members.iter().map(|member| format!("member {}", member.status)));
        met.lock().extend(feed.iter().map(|item| json!(item.event)["type"].as_str().unwrap().to_owned()));
        met.lock().insert(format!("run {}", view.status));
        if !raise || view.status != RunStatus::BudgetExhausted {
            break;
        }
        let more = &mut budgets[0];
        more.turns = more.turns.map(|turns| turns * 2);
        more.tokens = more.tokens.map(|tokens| tokens * 2);
        more.usd = more.usd.map(|usd| Usd::from_dollars(usd.dollars() * 2.0));
        // The call returns only when the run rests, which a hung request would keep it from.
        let resumed = feed.iter().filter(|item| matches!(item.event, Event::RunResumed { .. })).count();
        tokio::select! {
            view = stage.team.resume_with(*more) => drop(view.unwrap()),
            () = stage.until_logged(resumed + 1, "run_resumed") => {}
        }
    }
}

#[test]
fn the_providers_bill_never_passes_a_budget_and_usage_adds_up() {
    let (seeds, met) = (std::env::var("TROUPE_BILLS").map_or(100, |count| count.parse().unwrap()), Arc::default());
    (0..seeds).for_each(|seed| perform(Box::pin(run(seed, Arc::clone(&met)))));

    let met = Vec::from_iter(met.lock().iter().cloned()).join(", ");
    assert_has(&met, &["run completed", "run budget_exhausted", "member budget_exhausted", "member cancelled"]);
    assert_has(&met, &["member_crashed", "recovered", "attempt_lost", "attempt_failed", "compacted", "run_resumed"]);
}
