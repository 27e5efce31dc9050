//! The database stops, or can't be reached, for a long while.

use futures_util::future::join_all;
use troupe_store::{Answer, Append, Backend, Tap};

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn runs_and_followers_wait_out_an_outage_and_keep_the_results_of_running_tools() {
    let _alone = SERVER.write();
    perform(Box::pin(outage()));
}

async fn outage() {
    let (database, probe, lease) = (Database::new().await, Probe::held(), 2 * SHORT_LEASE);
    let (proxy, model) = (Proxy::to(&database).await, script![use_tool("write"), end()]);
    let lead = || led_by(Agent::new("lead", &model).tool(probe.tool("write")));
    let owner = worker_on(&open(&proxy.url, lease).await, lead()).await;
    let other = database.heir(lead()).await;
    // One tool ends during the outage, and the other after it.
    let mut followers = Vec::new();
    for (number, name) in (1..).zip(["during", "after"]) {
        owner.team("lead", name).await.unwrap().submit("Go.").await.accepted();
        probe.gate.reached(number).await;
        followers.extend([&owner, &other].map(|at| (name, tokio::spawn(follow_until(at.existing(name), ends_run)))));
    }

    server("stop").await;
    proxy.cut();
    probe.gate.admit(1);
    // It waits for five seconds, which is longer than any lease here.
    let refused = other.team("lead", "refused").await.unwrap().submit("Go.").await;
    server("start").await;
    assert_eq!(refused.refused(), Code::Busy);

    // A worker that knows nothing of the outage is the first to see that the owner's lease has run out.
    let _newcomer = worker_on(&open(&database.url, lease).await, lead()).await;
    proxy.mend();
    probe.gate.open();
    for (name, follower) in followers {
        assert_eq!(follower.await.unwrap(), feed(&other.existing(name)).await);
    }
    let results: Vec<_> =
        model.requests().iter().filter(|it| it.replies() == 1).map(|it| it.times("write ran")).collect();
    assert!(results.len() >= 2 && results.iter().all(|times| *times == 1), "a result was lost: {results:?}");
    assert_eq!((probe.runs(), other.list(None, 9).await.unwrap().len()), (2, 2));
    database.audit().await;
}

#[apply(on_postgres!)]
async fn connections_that_went_silent_while_idle_are_replaced_and_no_write_fails() {
    let database = Database::new().await;
    let proxy = Proxy::to(&database).await;
    let runtime = led_by(saying("lead", "End.")).on(open(&proxy.url, LONG_LEASE).await).unwrap();
    let team = team(&runtime).await;
    team.run("Go.").await.unwrap();
    quiet(&runtime).await;
    proxy.silence();
    let idle = "SELECT count(*) FROM troupe_workers WHERE expires - lasts < now() - interval '4 seconds'";
    until(async || database.number(idle).await == 1).await;
    // A read gives up after a few seconds, which may be too few to try every connection in the pool.

    until(async || join_all([(); 6].map(|()| team.view())).await.iter().all(Result::is_ok)).await;
    team.delete().await.unwrap();
    assert_eq!(team.run("Again.").await.unwrap().text(), "End.");
}

#[apply(on_postgres!)]
async fn a_call_whose_commit_waits_for_the_database_has_an_unknown_outcome_and_is_recorded_once() {
    let (database, clock) = (Database::new().await, Clock::manual());
    let team = team(&database.runtime(led_by(stuck("lead")).clock(&clock)).await).await;
    team.submit("Go.").await.accepted();
    let mut lock = database.pool.begin().await.unwrap();
    lock.execute("SELECT FROM troupe_logs FOR UPDATE").await.unwrap();
    let send = async || team.with_key("once").send("lead", "Hello.").await;
    let blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted AND transactionid IN \
        (SELECT xmax FROM troupe_logs)";
    let time_passes = async {
        until(async || database.number(blocked).await > 0).await;
        until(async || {
            clock.advance(SECOND);
            false
        })
        .await;
    };
    tokio::select! {
        sent = send() => assert_eq!(sent.refused(), Code::OutcomeUnknown),
        () = time_passes => {}
    }
    lock.rollback().await.unwrap();
    send().await.accepted();
    assert_eq!(team.view().await.unwrap().members[0].mailbox, 1);
}

/// Cuts the link once the first commit has been confirmed.
struct CutsAfterOne(parking_lot::Mutex<Option<Proxy>>);

impl Tap for CutsAfterOne {
    fn append<'a>(&'a self, backend: &'a dyn Backend, append: Append) -> Answer<'a, ()> {
        Box::pin(async { backend.append(append).await.inspect(|()| drop(self.0.lock().take().inspect(Proxy::cut))) })
    }
}

#[apply(on_postgres!)]
async fn a_team_goes_on_after_its_member_could_not_read_its_conversation_back() {
    let database = Database::new().await;
    let first = database.runtime(led_by(stuck("lead"))).await;
    team(&first).await.submit("Go.").await.accepted();
    kill_process(&first).await;

    let (proxy, model) = (Proxy::to(&database).await, script![end()]);
    let store = open(&proxy.url, LONG_LEASE).await.tapped(CutsAfterOne(Some(proxy.clone()).into()));
    let team = team(&worker_on(&store, led_by(Agent::new("lead", &model))).await).await;
    // The member's read gives up as the first of these does.
    for _ in 0..2 {
        assert!(matches!(team.view().await, Err(Error::Store(StoreError::Unreachable(_)))));
    }
    assert_eq!(model.calls(), 0);
    proxy.mend();
    assert_eq!(team.outcome(None).await.unwrap().text(), "End.");
}
