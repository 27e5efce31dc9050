//! Asks and waits that would close a cycle, and those that only seem to.

use crate::harness::*;

/// Lets `a-1`, `b-1` and so on each make one of these replies, in this order, and returns the codes that each got.
async fn in_turn(replies: Vec<Reply>) -> Vec<String> {
    let names = &["a", "b", "c"][..replies.len()];
    let (gates, last): (Vec<_>, _) = (names.iter().map(|_| Gate::new()).collect(), Gate::new());
    let models: Vec<_> =
        gates.iter().zip(replies).map(|(gate, it)| script![after(gate, it), after(&last, end())]).collect();
    let agents = names.iter().zip(&models).map(|(name, model)| Agent::new(name, model));
    let mut stage = Stage::begin(Agent::new("lead", &script![delegate(names), end()]).starts(agents)).await;
    for (replied, gate) in (2..).zip(&gates) {
        gate.open();
        stage.until_logged(replied, "replied").await;
    }
    stage.crash_every_way().await;
    last.open();
    stage.completes().await;
    models.iter().map(|model| model.last().codes().join(" ")).collect()
}

fn asks(to: &str) -> Reply {
    ask(to, "You first?")
}

#[apply(scenario!)]
async fn the_call_that_would_close_a_cycle_is_refused_at_once() {
    for (replies, codes) in [
        (vec![asks("b-1"), asks("a-1")], vec!["answered", "would_deadlock"]),
        (vec![asks("b-1"), asks("c-1"), asks("a-1")], vec!["answered", "answered", "would_deadlock"]),
        (vec![wait(&["b-1"]), wait(&["a-1"])], vec!["waited", "would_deadlock"]),
        (vec![wait(&["b-1"]), wait(&["c-1"]), wait(&["a-1"])], vec!["waited", "waited", "would_deadlock"]),
        (vec![wait(&["lead"])], vec!["would_deadlock"]),
    ] {
        assert_eq!(in_turn(replies).await, codes);
    }
}

#[apply(scenario!)]
async fn a_call_that_something_could_still_end_is_not_refused() {
    let any = call("wait", json!({ "members": ["a-1", "c-1"], "mode": "any" }));
    for (replies, codes) in [
        (vec![wait(&["b-1"]), asks("a-1")], vec!["waited", "answered"]),
        (vec![asks("b-1"), wait(&["a-1"])], vec!["answered", "waited"]),
        (vec![wait(&["b-1"]), any, send("lead", "Hi.")], vec!["waited", "waited", "sent"]),
    ] {
        assert_eq!(in_turn(replies).await, codes);
    }
}

#[apply(scenario!)]
async fn a_wait_for_a_member_that_has_read_ones_question_is_refused() {
    let lead = script![delegate(&["worker"]), wait(&["worker-1"]), end()];
    completes(Agent::new("lead", &lead).starts([Agent::new("worker", &script![asks("lead"), end()])])).await;

    assert_eq!(lead.last().codes(), ["started", "waited", "would_deadlock"]);
}

#[apply(scenario!)]
async fn a_wait_that_is_about_to_give_way_is_part_of_no_cycle() {
    let codes = in_turn(vec![wait(&["b-1"]), together([asks("a-1"), wait(&["a-1"])])]).await;
    assert_eq!(codes, ["waited", "answered waited"]);
}
