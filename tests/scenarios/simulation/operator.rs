//! An operator who does anything.

use fastrand::Rng;
use troupe_rules::{Budget, Call, Command, Millis, Order, Prompt, Start, State};

use super::{
    definitions::{AGENTS, budget, one_in},
    model::{name, text},
};

pub(super) fn command(order: Order, key: Option<String>) -> Command {
    Command::Operator(Box::new(Call { principal: "tester".into(), key: key.map(Into::into), order }))
}

pub(super) fn any(random: &mut Rng, state: &State) -> Command {
    let own_budget = if one_in(random, 3) { budget(random) } else { Budget::new() };
    let (member, pending) = (name(random, state).into(), state.view("t".into()).pending);
    let order = match (random.u8(..40), random.choice(pending)) {
        (..20, Some(approval)) => Order::Decide { id: approval.id, approved: !one_in(random, 4), reason: None },
        (..8, _) => Order::Run(Prompt::new(text(random)).budget(own_budget)),
        (..22, _) => Order::Resume(own_budget),
        (..26, _) => Order::Start(Start::new(random.choice(AGENTS).unwrap(), text(random))),
        (..30, _) => Order::Send { to: member, text: text(random).into() },
        (..34, _) => {
            Order::Ask { to: member, question: text(random).into(), timeout_ms: random.bool().then_some(Millis(5000)) }
        }
        (..37, _) => Order::Cancel { member: (!one_in(random, 4)).then_some(member) },
        _ if one_in(random, 12) => Order::Close { member: None },
        _ if *member == *"lead" => Order::Decide { id: "unknown".into(), approved: true, reason: None },
        _ => Order::Close { member: Some(member) },
    };
    command(order, one_in(random, 5).then(|| format!("key-{}", random.u8(..8))))
}
