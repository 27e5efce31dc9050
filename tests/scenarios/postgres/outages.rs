//! The database stops, or can't be reached, for a long while.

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
