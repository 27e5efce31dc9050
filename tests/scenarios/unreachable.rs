//! What an operator is told when the store is slow, or loses an acknowledgement.

use std::sync::Arc;

use parking_lot::Mutex;
use troupe_store::{Append, Backend, Tap};

use crate::harness::*;

/// The next append is written, waits at this gate, and then gives this result.
type Trap = Arc<Mutex<Option<(Gate, Result<(), StoreError>)>>>;

struct Trapped(Trap);

impl Tap for Trapped {
    fn append<'a>(&'a self, backend: &'a dyn Backend, append: Append) -> troupe_store::Answer<'a, ()> {
        Box::pin(async {
            backend.append(append).await?;
            let Some((gate, result)) = self.0.lock().take() else { return Ok(()) };
            gate.pass().await;
            result
        })
    }
}

/// Sends the lead a keyed message, whose commit gives `result` once `meanwhile` is over.
async fn send_during(
    result: Result<(), StoreError>,
    meanwhile: impl AsyncFnOnce(&Stage),
) -> (Stage, Decided<event::Offset>) {
    let (trap, gate) = (Trap::default(), Gate::new());
    let stage = Stage::on(Store::memory().tapped(Trapped(trap.clone())), stuck("lead")).await;
    stage.team.submit("Go.").await.accepted();
    *trap.lock() = Some((gate.clone(), result));
    let held = async {
        gate.reached(1).await;
        meanwhile(&stage).await;
        gate.open();
    };
    let (sent, ()) = tokio::join!(retry(&stage), held);
    (stage, sent)
}

async fn retry(stage: &Stage) -> Decided<event::Offset> {
    stage.team.with_key("once").send("lead", "Hello.").await
}

async fn messages(stage: &Stage) -> usize {
    stage.logged("mail_queued").await.iter().filter(|mail| mail["kind"] == "message").count()
}

fn lost() -> Result<(), StoreError> {
    Err(StoreError::Unknown("the connection broke".into()))
}

#[apply(scenario!)]
async fn a_call_that_a_stalled_team_does_not_take_in_five_seconds_is_busy_and_never_recorded() {
    let (stage, first) = send_during(Ok(()), async |stage| {
        let (second, ()) =
            tokio::join!(biased; stage.team.send("lead", "Too late."), async { stage.advance(5 * SECOND) });
        assert_eq!(second.refused(), Code::Busy);
    })
    .await;

    assert_eq!((retry(&stage).await.accepted(), messages(&stage).await), (first.accepted(), 1));
}

#[apply(scenario!)]
async fn a_lost_acknowledgement_is_settled_from_the_log() {
    let (stage, first) = send_during(lost(), async |_| ()).await;

    assert_eq!((retry(&stage).await.accepted(), messages(&stage).await), (first.accepted(), 1));
}

#[apply(scenario!)]
async fn one_that_the_log_can_not_settle_is_outcome_unknown_and_safe_to_retry() {
    let (stage, first) = send_during(lost(), async |stage| {
        let other = Stage::on(stage.store.clone(), stuck("lead")).await;
        other.team.send("lead", "From another owner.").await.accepted();
        kill_process(&other.runtime).await;
    })
    .await;
    assert_eq!(first.refused(), Code::OutcomeUnknown);

    retry(&stage).await.accepted();
    assert_eq!(messages(&stage).await, 2);
}

#[apply(scenario!)]
async fn a_keyed_delete_that_lost_a_race_to_another_spares_the_next_team_when_it_is_retried() {
    let (gate, store) = (Gate::new(), Store::memory());
    let runtime = Runtime::builder().lead(saying("lead", "End.")).on(store.tapped(Before(gate.clone()))).unwrap();
    let team = runtime.team("lead", "t").await.unwrap();
    team.run("Go.").await.unwrap();
    quiet(&runtime).await;
    let (first, second) = (team.with_key("first"), team.with_key("second"));
    let late = async {
        gate.reached(1).await;
        tokio::join!(biased; second.delete(), async { gate.open() }).0
    };
    let (won, lost) = tokio::join!(first.delete(), late);
    won.and(lost).unwrap();

    team.run("Again.").await.unwrap();
    second.delete().await.unwrap();
    assert_eq!(team.view().await.unwrap().text(), "End.");
}

/// Holds each deletion at this gate, before it is written.
struct Before(Gate);

impl Tap for Before {
    fn append<'a>(&'a self, backend: &'a dyn Backend, append: Append) -> troupe_store::Answer<'a, ()> {
        Box::pin(async {
            if append.head.len == 0 {
                self.0.pass().await;
            }
            backend.append(append).await
        })
    }
}
