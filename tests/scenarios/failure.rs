//! What a model's errors and unfinished answers do to a member, and to a run.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::harness::*;

/// Fails with each of `errors` in turn, and then answers.
fn failing(errors: impl IntoIterator<Item = ModelError>) -> Line {
    let (errors, attempts) = (Vec::from_iter(errors), AtomicUsize::new(0));
    Line::with(move |_| errors.get(attempts.fetch_add(1, Ordering::SeqCst)).cloned().map_or(end().into(), Line::from))
}

fn with_retries(retries: u32, step: impl Into<Line>) -> Scripted {
    let mut info = ModelInfo::new("flaky");
    info.retries = retries;
    Scripted::new([step]).described(info)
}

/// The report of a member that uses this model.
async fn report_of(model: &Scripted) -> Value {
    let lead = script![delegate(&["worker"]), end()];
    completes(Agent::new("lead", &lead).starts([Agent::new("worker", model)])).await;
    lead.last().result()["finished"][0].take()
}

#[apply(scenario!)]
async fn a_failed_member_reports_why_and_takes_only_its_own_subtree() {
    let mut starting = start("stuck");
    starting.text = "HALF-DONE".into();
    let manager = Agent::new("manager", &script![starting, rejected("NO-SUCH-PARAMETER")]).starts([stuck("stuck")]);
    let lead = script![delegate(&["manager", "fine"]), end()];
    let view = completes(Agent::new("lead", &lead).starts([manager, saying("fine", "Fine.")])).await;

    assert_eq!(view.statuses(["manager-1", "stuck-1", "fine-1"]), [Status::Failed, Status::Cancelled, Status::Idle]);
    let report = &lead.last().result()["finished"][0];
    assert_eq!(report["error"], json!({ "code": "model_error", "message": "NO-SUCH-PARAMETER" }));
    assert_eq!((&report["status"], &report["output"]), (&json!("failed"), &json!("HALF-DONE")));
    assert_eq!(report["usage"], json!(view.member("manager-1").unwrap().total));
}

#[apply(scenario!)]
async fn a_failed_lead_stops_every_member_where_it_is_until_a_resume() {
    let gate = Gate::new();
    let lead = script![start("worker"), failing([rejected("Bad request.")])];
    let worker = Agent::new("worker", &script![after(&gate, say("FOUND"))]);
    let stage = Stage::begin(Agent::new("lead", &lead).starts([worker])).await;
    let view = stage.outcome().await;
    assert_eq!((view.status, view.statuses(["lead", "worker-1"])), (RunStatus::Failed, [Status::Queued; 2]));
    quiet(&stage.runtime).await;
    gate.open();

    assert_eq!(stage.team.resume().await.unwrap().names(), ["lead", "worker-1"]);
    assert_eq!((stage.completes().await.run, lead.last().times("FOUND")), (RunId(1), 1));
}

#[apply(scenario!)]
async fn a_fault_of_the_account_stops_the_run_whichever_member_meets_it() {
    for (error, code) in [
        (ModelError::new(ModelErrorKind::KeyRefused, "Wrong key."), "key_refused"),
        (ModelError::new(ModelErrorKind::QuotaSpent, "No credit."), "quota_spent"),
        (passing("Slow down.").retry_after(6 * MINUTE), "rate_limited"),
    ] {
        let worker = Agent::new("worker", &script![failing([error])]);
        let stage = Stage::begin(Agent::new("lead", &script![delegate(&["worker"]), end()]).starts([worker])).await;
        let view = stage.outcome().await;
        assert_eq!((view.status, &*view.error.unwrap().code), (RunStatus::Failed, code));

        stage.team.resume().await.unwrap();
        assert_eq!(stage.completes().await.statuses(["worker-1"]), [Status::Idle]);
    }
}

/// Checks that the retry after this many failures comes between `earliest` and `latest`, and lets it come.
async fn retries_between(stage: &Stage, failures: usize, earliest: Duration, latest: Duration) {
    stage.until_logged(failures, "attempt_failed").await;
    stage.advance(earliest - Duration::from_millis(1));
    // Any call makes the team look at its clock.
    stage.team.send("lead", "Still there?").await.accepted();
    assert_eq!(stage.logged("turn_started").await.len(), failures);
    stage.advance(latest - earliest + Duration::from_millis(1));
    stage.until_logged(failures + 1, "turn_started").await;
}

#[apply(scenario!)]
async fn retries_back_off_obey_hints_and_are_not_turns() {
    let errors = [passing("One."), passing("Two."), passing("Three.").retry_after(MINUTE)];
    let (gate, step) = (Gate::new(), failing(errors));
    let stage = Stage::begin(Agent::new("lead", &script![after(&gate, step)])).await;
    for (failures, (earliest, latest)) in (1..).zip([(375, 625), (750, 1250), (60_375, 60_625)]) {
        gate.admit(1);
        retries_between(&stage, failures, Duration::from_millis(earliest), Duration::from_millis(latest)).await;
    }
    gate.open();

    assert_eq!((stage.completes().await.usage.turns, gate.arrivals()), (1, 4));
}

#[apply(scenario!)]
async fn the_count_of_retries_and_their_pause_outlive_every_crash() {
    let model = with_retries(1, passing("Overloaded.").retry_after(MINUTE));
    let mut stage = Stage::begin(Agent::new("lead", &model)).await;
    stage.until_logged(1, "attempt_failed").await;
    stage.crash_every_way().await;
    assert_eq!(model.calls(), 1);
    stage.advance(MINUTE + SECOND);

    assert_eq!((&*stage.outcome().await.error.unwrap().message, model.calls()), ("Overloaded.", 2));
}

#[apply(scenario!)]
async fn a_fallback_takes_over_once_the_retries_are_spent() {
    let model = with_retries(0, passing("Down.")).fallback(script![say("SPARE")]);
    assert_eq!((report_of(&model).await["output"].take(), model.calls()), (json!("SPARE"), 1));
}

#[apply(scenario!)]
async fn a_cut_off_answer_is_continued_twice_and_never_counts_as_completed() {
    let cut = |text| say(text).finished(Finish::Length);
    for (model, status, code, output) in [
        (script![cut("a"), cut("b"), say("c")], "completed", None, "abc"),
        (script![cut("a"), cut("b"), cut("c"), say("d")], "failed", Some("output_cut_off"), "abc"),
        (script![say("a").finished(Finish::Filtered)], "failed", Some("content_filtered"), "a"),
    ] {
        let report = report_of(&model).await;
        assert_eq!(json!([report["status"], report["error"]["code"], report["output"]]), json!([status, code, output]));
    }
}
