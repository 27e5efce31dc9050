//! A connection breaks in the middle of a commit.

use super::{proxy::Cut, *};

/// No part of it repeats, so it is stored as it is.
const MARK: &str = "Qz7#kW2%";

fn marked(feed: &[Item]) -> usize {
    feed.iter().filter(|item| matches!(&item.event, Event::MailQueued { text, .. } if text.contains(MARK))).count()
}

/// A worker behind a proxy, whose team waits for its model.
async fn busy_worker(database: &Database, lease: Duration) -> (Proxy, Runtime) {
    let (proxy, gate) = (Proxy::to(database).await, Gate::new());
    let lead = Agent::new("lead", &script![after(&gate, end())]);
    let worker = worker_on(&open(&proxy.url, lease).await, led_by(lead)).await;
    team(&worker).await.submit("Go.").await.accepted();
    gate.reached(1).await;
    (proxy, worker)
}

#[apply(on_postgres!)]
async fn a_call_whose_commit_is_cut_off_is_acknowledged_and_recorded_once_without_a_key() {
    for cut in [Cut::Request, Cut::Reply] {
        let database = Database::new().await;
        let ((proxy, worker), reader) =
            (busy_worker(&database, LONG_LEASE).await, database.runtime(Runtime::builder()).await);
        let (was_cut, team) = (proxy.cut_at(cut, MARK), team(&worker).await);
        let (sent, ()) = tokio::join!(team.send("lead", MARK), async {
            was_cut.await;
            assert_eq!(marked(&feed(&reader.existing("t")).await), usize::from(cut == Cut::Reply));
            proxy.mend();
        });
        sent.accepted();
        assert_eq!(marked(&feed(&team).await), 1, "{cut:?}");
    }
}

#[apply(on_postgres!)]
async fn a_tool_whose_intent_or_result_is_cut_off_runs_once_and_is_not_interrupted() {
    for (cut, text) in [Cut::Request, Cut::Reply].into_iter().flat_map(|cut| [(cut, MARK), (cut, " ran")]) {
        let (database, probe) = (Database::new().await, Probe::new());
        let (proxy, model) = (Proxy::to(&database).await, script![call("write", json!({ "text": MARK })), end()]);
        let lead = Agent::new("lead", &model).tool(probe.tool("write"));
        let worker = worker_on(&open(&proxy.url, LONG_LEASE).await, led_by(lead)).await;
        let was_cut = proxy.cut_at(cut, text);
        team(&worker).await.submit("Go.").await.accepted();
        was_cut.await;
        proxy.mend();
        assert_eq!(team(&worker).await.outcome(None).await.unwrap().text(), "End.");
        assert_eq!((probe.runs(), model.last().times("write ran")), (1, 1), "{cut:?} at {text}");
        database.audit().await;
    }
}

#[apply(on_postgres!)]
async fn a_call_in_doubt_when_another_worker_has_written_is_unknown_and_its_key_records_it_once() {
    let cases =
        [Cut::Request, Cut::Reply].into_iter().flat_map(|cut| [(cut, stuck("lead")), (cut, saying("lead", "End."))]);
    let case = async |(cut, heirs_lead): (Cut, Agent)| {
        let database = Database::new().await;
        let (proxy, worker) = busy_worker(&database, SHORT_LEASE).await;
        let (was_cut, keyed) = (proxy.cut_at(cut, MARK), team(&worker).await.with_key("once"));
        let (sent, _heir) = tokio::join!(keyed.send("lead", MARK), async {
            was_cut.await;
            let heir = database.heir(led_by(heirs_lead)).await;
            follow_until(team(&heir).await, |event| matches!(event, Event::Recovered {})).await;
            proxy.mend();
            heir
        });
        assert_eq!(sent.refused(), Code::OutcomeUnknown, "{cut:?}");
        assert_eq!(marked(&feed(&keyed).await), usize::from(cut == Cut::Reply));
        // Each pooled connection that the cut broke can lose one letter.
        until(async || keyed.send("lead", MARK).await.unwrap().is_ok()).await;
        let feed = feed(&keyed).await;
        assert_eq!((marked(&feed), calls_with_key(&feed, "once")), (1, 1), "{cut:?}");
    };
    futures_util::future::join_all(cases.map(case)).await;
}

#[apply(on_postgres!)]
async fn a_commit_in_doubt_is_not_mistaken_for_another_workers_of_the_same_length() {
    let database = Database::new().await;
    let (proxy, other) = (Proxy::to(&database).await, database.heir(Runtime::builder()).await);
    let lead =
        Agent::new("lead", &script![use_tool("deploy"), end()]).tool(Probe::new().tool("deploy").needs_approval());
    let worker = worker_on(&open(&proxy.url, SHORT_LEASE).await, led_by(lead)).await;
    let team = team(&worker).await;
    assert_eq!(team.run("Go.").await.unwrap().status, RunStatus::Parked);
    let was_cut = proxy.cut_at(Cut::Request, MARK);
    let (sent, ()) = tokio::join!(team.send("lead", MARK), async {
        was_cut.await;
        until(async || other.existing("t").send("lead", "Another.").await.unwrap().is_ok()).await;
        proxy.mend();
    });
    assert_eq!((sent.refused(), marked(&feed(&team).await)), (Code::OutcomeUnknown, 0));
}
