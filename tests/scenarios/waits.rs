//! The modes and timeouts of `wait`, and `monitor`.

use crate::harness::*;

fn names(reports: &Value) -> Vec<&str> {
    reports.as_array().unwrap().iter().map(|report| report["name"].as_str().unwrap()).collect()
}

#[apply(scenario!)]
async fn a_wait_ends_when_its_mode_is_met_and_the_other_reports_come_as_mail() {
    let members = ["a-1", "b-1", "c-1"];
    for (mode, need) in [(json!("any"), 1), (json!(2), 2), (json!("2"), 2), (json!("all"), 3), (json!(null), 3)] {
        let gates = members.map(|_| Gate::new());
        let agents = [0, 1, 2].map(|n| Agent::new(&members[n][..1], &script![after(&gates[n], say("FOUND"))]));
        let starts = together(["a", "b", "c"].map(start));
        let lead = script![starts.and_call("wait", json!({ "members": members, "mode": mode })), end()];
        let mut stage = Stage::begin(Agent::new("lead", &lead).starts(agents)).await;
        for (member, gate) in members.iter().zip(&gates) {
            stage.until_is("lead", Status::Waiting).await;
            stage.crash_every_way().await;
            gate.open();
            stage.until_is(member, Status::Idle).await;
        }

        stage.completes().await;
        let waited = lead.last().result();
        assert_eq!((names(&waited["finished"]), &waited["pending"]), (members[..need].into(), &json!(members[need..])));
        assert_eq!(lead.last().times("FOUND"), 3);
    }
}

#[apply(scenario!)]
async fn a_wait_that_times_out_returns_what_has_finished_and_lists_the_rest() {
    for (own, limits) in [(json!(60_000), Limits::new()), (json!(null), Limits::new().wait_timeout(MINUTE))] {
        let parked =
            Agent::new("parked", &script![use_tool("deploy")]).tool(Probe::new().tool("deploy").needs_approval());
        let waiting = json!({ "members": ["quick-1", "parked-1", "stuck-1"], "timeout_ms": own });
        let stop = together(["parked-1", "stuck-1"].map(cancel));
        let lead = script![together(["quick", "parked", "stuck"].map(start)).and_call("wait", waiting), stop, end()];
        let agent = Agent::new("lead", &lead).starts([saying("quick", "FOUND"), parked, stuck("stuck")]);
        let mut stage = Stage::begin(Lead::new(agent).limits(limits)).await;
        stage.until_is("parked-1", Status::Parked).await;
        stage.until_is("quick-1", Status::Idle).await;
        stage.crash_every_way().await;
        stage.advance(MINUTE);

        stage.completes().await;
        let waited = &lead.last().results()[3];
        assert_eq!((names(&waited["finished"]), lead.last().times("FOUND")), (vec!["quick-1"], 1));
        assert_eq!(
            json!([waited["parked"], waited["pending"], waited["timed_out"]]),
            json!([["parked-1"], ["stuck-1"], true])
        );
    }
}

#[apply(scenario!)]
async fn an_ask_and_a_wait_in_one_reply_time_out_together() {
    let both = start("stuck")
        .and_call("ask", json!({ "to": "stuck-1", "question": "Well?", "timeout_ms": 1000 }))
        .and_call("wait", json!({ "members": ["stuck-1"], "timeout_ms": 1000 }));
    let lead = script![both, cancel("stuck-1"), end()];
    let stage = Stage::begin(Agent::new("lead", &lead).starts([stuck("stuck")])).await;
    stage.until_is("lead", Status::Waiting).await;
    stage.advance(SECOND);

    stage.completes().await;
    assert_eq!(lead.last().codes(), ["started", "timed_out", "waited", "cancel_requested"]);
}

#[apply(scenario!)]
async fn a_wait_gives_way_to_the_operator_but_not_to_a_members_message() {
    let lead = script![delegate(&["chatty"]), cancel("chatty-1"), end()];
    let chatty = Agent::new("chatty", &script![send("lead", "NOTE"), Line::hang()]);
    let stage = Stage::begin(Agent::new("lead", &lead).starts([chatty])).await;
    assert_eq!(stage.until(|view| view.members[0].mailbox == 1).await.statuses(["lead"]), [Status::Waiting]);
    stage.team.send("lead", "STOP").await.accepted();

    stage.completes().await;
    let woken = lead.requests().remove(1);
    assert_eq!(
        (woken.result()["pending"].take(), woken.times("NOTE"), woken.times("STOP")),
        (json!(["chatty-1"]), 1, 1)
    );
}

#[apply(scenario!)]
async fn a_wait_or_a_monitor_that_makes_no_sense_is_refused() {
    let with = |key: &str, value: Value| call("wait", json!({ "members": ["worker-1"], key: value }));
    let (calls, codes): (Vec<_>, Vec<_>) = [
        (wait(&["worker-1", "ghost"]), "unknown_member"),
        (wait(&["worker-1", "lead"]), "self"),
        (wait(&[]), "invalid_request"),
        (with("mode", json!("most")), "invalid_request"),
        (with("mode", json!(0)), "invalid_request"),
        (with("mode", json!(2)), "invalid_request"),
        (with("timeout_ms", json!(0)), "invalid_request"),
        (with("timeout_ms", json!(-1)), "invalid_request"),
        (with("timeout_ms", json!(u64::MAX)), "waited"),
        (wait(&["worker-1", "worker-1"]), "waited"),
        (monitor("ghost"), "unknown_member"),
        (monitor("lead"), "self"),
    ]
    .into_iter()
    .unzip();
    let lead = script![start("worker"), together(calls), end()];
    completes(Agent::new("lead", &lead).starts([saying("worker", "Done.")])).await;

    assert_eq!(lead.last().codes()[1..], codes);
}

#[apply(scenario!)]
async fn a_monitor_brings_one_notice_however_the_member_ends_and_whatever_crashes() {
    for (ending, status) in [(Line::from(say("NEWS")), "completed"), (rejected("NEWS").into(), "failed")] {
        let gate = Gate::new();
        let watcher = script![together([monitor("builder-1"), monitor("builder-1")]), end()];
        let agents = [Agent::new("builder", &script![after(&gate, ending)]), Agent::new("watcher", &watcher)];
        let mut stage =
            Stage::begin(Agent::new("lead", &script![delegate(&["builder", "watcher"]), end()]).starts(agents)).await;
        stage.until_is("watcher-1", Status::Idle).await;
        stage.crash_every_way().await;
        gate.open();
        stage.completes().await;
        // The monitor is spent, so more work brings no more notices.
        let _ = stage.team.send("builder-1", "Again.").await.unwrap();

        stage.completes().await;
        assert_eq!((watcher.last().codes(), watcher.last().times("NEWS")), (vec!["monitoring".into(); 2], 1));
        assert_has(watcher.last().heard(), &[&format!(r#"from="builder-1" kind="notice" status="{status}""#)]);
    }
}

#[apply(scenario!)]
async fn a_parent_that_monitors_its_child_hears_of_its_work_once() {
    let lead = script![together([start("worker"), monitor("worker-1")]), end()];
    completes(Agent::new("lead", &lead).starts([saying("worker", "FOUND")])).await;

    assert_eq!(lead.last().times("FOUND"), 1);
}

#[apply(scenario!)]
async fn monitoring_an_ended_member_gives_its_report() {
    let lead = script![together([start("stuck"), cancel("stuck-1"), monitor("stuck-1")]), end()];
    completes(Agent::new("lead", &lead).starts([stuck("stuck")])).await;

    assert_eq!(
        (&*lead.last().codes()[2], lead.last().result()["result"]["status"].take()),
        ("ended", json!("cancelled"))
    );
    assert_eq!(lead.last().times("<message"), 0);
}

#[apply(scenario!)]
async fn a_parent_that_monitors_its_child_is_told_when_the_operator_closes_it() {
    let gate = Gate::new();
    let lead = script![delegate(&["worker"]), monitor("worker-1"), after(&gate, end())];
    let stage = Stage::begin(Agent::new("lead", &lead).starts([saying("worker", "Done.")])).await;
    gate.reached(1).await;
    stage.team.close_member("worker-1").await.accepted();
    gate.open();

    stage.completes().await;
    assert_eq!(lead.last().times(r#"from="worker-1" kind="notice" status="closed""#), 1);
}

#[apply(scenario!)]
async fn a_wait_outlasts_the_report_that_revives_its_member() {
    for cancelled in [false, true] {
        let gate = Gate::new();
        let lead = script![delegate(&["manager"]), together([send("worker-1", "More."), wait(&["manager-1"])]), end()];
        let worker = Agent::new("worker", &script![end(), after(&gate, end())]);
        let manager =
            Agent::new("manager", &script![delegate(&["worker"]), say("STALE"), say("FRESH")]).starts([worker]);
        let stage = Stage::begin(Agent::new("lead", &lead).starts([manager])).await;
        gate.reached(1).await;
        if cancelled {
            stage.team.cancel_member("worker-1").await.accepted()
        } else {
            gate.open()
        }

        stage.completes().await;
        assert_eq!((lead.last().result()["finished"][0]["output"].take(), lead.calls()), (json!("FRESH"), 3));
    }
}
