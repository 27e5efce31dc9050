//! How much work a step gives the store. It is counted, never timed.

use std::sync::atomic::Ordering::Relaxed;

use futures_util::{StreamExt, TryStreamExt, future::join_all};

use crate::harness::*;

fn looping(times: usize) -> Lead {
    let model = Scripted::new(vec![use_tool("look"); times].into_iter().chain([end()]));
    Lead::new(Agent::new("lead", &model).tool(Probe::new().tool("look"))).budget(Budget::new().turns(1000))
}

#[apply(scenario!)]
async fn a_turn_with_a_tool_call_is_two_commits() {
    let (store, counts) = counted();
    Stage::on(store, looping(100)).await.team.run("Go.").await.unwrap();
    assert_eq!(counts.commits.load(Relaxed), 2 * 101);
}

#[apply(scenario!)]
async fn a_long_conversation_that_is_taken_up_again_reads_only_what_is_new_and_sends_all_of_it() {
    let ((store, counts), model) = (counted(), script![say("x".repeat(1000))]);
    let mut stage = Stage::on(store, Agent::new("lead", &model)).await;
    let mut read = Vec::new();
    for run in 0..100 {
        counts.pages_read.store(0, Relaxed);
        stage.team.run(format!("Run {run}.")).await.unwrap();
        quiet(&stage.runtime).await;
        stage.view().await;
        read.push(counts.pages_read.load(Relaxed));
    }
    // An actor hands its conversation over a moment after its team has gone, so a run can come too early for it.
    let cheap = read[50..].iter().filter(|pages| **pages < 20).count();
    assert!(cheap > 25, "pages read by each run: {read:?}");

    let warm = model.last();
    stage.restart().await;
    stage.team.run("Once more.").await.unwrap();
    assert_eq!((warm.messages().len(), &model.last().messages()[..199]), (199, warm.messages()));
}

#[apply(scenario!)]
async fn a_team_that_takes_the_name_of_a_long_one_knows_nothing_of_it() {
    let model = script![say("x".repeat(50_000))];
    let stage = Stage::new(Agent::new("lead", &model)).await;
    for prompt in ["First.", "Second."] {
        stage.team.run(prompt).await.unwrap();
    }
    stage.team.delete().await.unwrap();
    assert_eq!(stage.team.run("Anew.").await.unwrap().usage.turns, 1);
    assert_eq!(model.last().messages(), [Message::user("Anew.")]);
}

#[apply(scenario!)]
async fn followers_that_keep_up_get_what_the_store_holds_without_reading_it() {
    let ((store, counts), gate) = (counted(), Gate::new());
    let stage = Stage::on(store, Agent::new("lead", &script![after(&gate, end())])).await;
    stage.team.submit("Go.").await.accepted();
    let (mut followers, mut seen) = (Vec::new(), Vec::new());
    let from = stage.team.cursor().await.unwrap();
    followers.resize_with(20, || stage.team.follow(Some(from)).boxed());
    for round in 0..10 {
        let next = join_all(followers.iter_mut().map(TryStreamExt::try_next));
        let (items, sent) = tokio::join!(biased; next, stage.team.send("lead", format!("Note {round}.")));
        sent.accepted();
        seen.push(items.into_iter().map(|item| item.unwrap().unwrap()).collect::<Vec<_>>());
        if round == 0 {
            counts.pages_read.store(0, Relaxed);
        }
    }
    assert_eq!(counts.pages_read.load(Relaxed), 0);
    let stored: Vec<_> = stage.team.events(Some(from)).try_collect().await.unwrap();
    assert!(seen.iter().zip(&stored).all(|(items, stored)| items.iter().all(|item| item == stored)));
}

#[apply(scenario!)]
async fn members_that_are_recovered_together_share_the_pages_that_they_read() {
    let ((store, counts), gate) = (counted(), Gate::new());
    let worker = Agent::new("worker", &script![after(&gate, end())]);
    let lead = Agent::new("lead", &script![together(vec![start("worker"); 200]), end()]).starts([worker]);
    let limits = Limits::new().max_instances(201).max_concurrent(201);
    let mut stage = Stage::on(store, Lead::new(lead).limits(limits).budget(Budget::new().turns(1000))).await;
    stage.team.submit("Go.").await.accepted();
    gate.reached(200).await;
    counts.pages_read.store(0, Relaxed);
    stage.restart().await;
    gate.reached(400).await;
    let read = counts.pages_read.load(Relaxed);
    assert!(read < 200, "{read} pages were read");
}
