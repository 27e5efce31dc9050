//! Every fault at every step, on the real actors, with a second fault during each recovery.
//!
//! The quick form follows each fault with a second only for one team. `TROUPE_LONG=1` does so for all.

pub(crate) mod teams;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use crate::harness::*;

async fn sweep(lead: fn() -> Lead, twice: bool) {
    let sweep = Sweep::driven(lead, teams::drive)
        .expect(|outcome| assert_eq!((outcome.status, outcome.text()), (RunStatus::Completed, "End.")));
    let swept =
        if twice || std::env::var_os("TROUPE_LONG").is_some() { sweep.twice() } else { sweep }.run().await.unwrap();
    println!("{swept:?}");
    assert!(swept.runs >= 5 * swept.steps && swept.steps >= 4, "{swept:?}");
}

#[tokio::test]
async fn a_deep_tree_survives_any_two_faults_in_a_row() {
    sweep(teams::deep_tree, true).await;
}

#[tokio::test]
async fn asks_monitors_and_the_board_survive_any_fault() {
    sweep(teams::conversation, false).await;
}

#[tokio::test]
async fn fan_outs_specialists_and_sub_agents_survive_any_fault() {
    sweep(teams::delegation, false).await;
}

#[tokio::test]
async fn approvals_guardrails_set_ups_and_budgets_survive_any_fault() {
    sweep(teams::control, false).await;
}

#[tokio::test]
async fn compaction_survives_any_fault() {
    sweep(teams::long_conversation, false).await;
}

#[tokio::test]
async fn recovery_from_a_checkpoint_survives_any_fault() {
    sweep(teams::checkpointed, false).await;
}

#[tokio::test]
async fn a_failed_sweep_names_the_fault_that_repeats_it_and_draws_the_tree() {
    // This team wrongly expects that its model is never asked twice.
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let lead = move || {
        let calls = counted.clone();
        calls.store(0, Ordering::SeqCst);
        Agent::new("lead", &Scripted::with(move |_| say(calls.fetch_add(1, Ordering::SeqCst).to_string())))
    };
    let sweep = Sweep::new(lead, "Go.")
        .expect(|outcome| assert_eq!(outcome.text(), "0"))
        .faults(|fault| *fault == Fault::KillProcessBefore);
    let breach = sweep.run().await.unwrap_err();
    assert_eq!(breach.rerun, "sweep.once([(2, Fault::KillProcessBefore)]).await");
    assert!(breach.tree.contains("lead: idle"), "{breach}");
    assert!(sweep.once([(2, Fault::KillProcessBefore)]).await.is_err() && sweep.once([]).await.is_ok());
}

#[tokio::test]
async fn no_fault_short_of_the_death_of_the_process_interrupts_a_tool() {
    let lead = || {
        Agent::new("lead", &script![use_tool("dig"), Line::with(|request| say(request.codes().concat()))])
            .tool(Probe::new().tool("dig"))
    };
    let in_process = |fault: &Fault| !matches!(fault, Fault::KillProcessBefore | Fault::KillProcessAfter);
    Sweep::new(lead, "Go.")
        .faults(in_process)
        .twice()
        .expect(|outcome| assert_eq!(outcome.text(), "dig ran"))
        .run()
        .await
        .unwrap();
}
