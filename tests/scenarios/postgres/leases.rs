//! Workers that freeze, die or can't renew.

use troupe::event::CallEnding;

use super::*;

/// One thread for all of a worker's tasks, timers and connections, so that holding it up freezes them all.
struct Thread(Option<tokio::runtime::Runtime>);

impl Thread {
    fn new() -> Self {
        Self(Some(tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()))
    }

    fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> tokio::task::JoinHandle<T> {
        self.0.as_ref().unwrap().spawn(task)
    }

    /// It thaws when what this returns is dropped.
    async fn freeze(&self) -> impl Sized + use<> {
        let ((thaw, thawed), (froze, frozen)) = (std::sync::mpsc::channel::<()>(), tokio::sync::oneshot::channel());
        self.spawn(async move { froze.send(()).map(|()| thawed.recv()) });
        frozen.await.unwrap();
        thaw
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.0.take().unwrap().shutdown_background();
    }
}

fn endings(feed: &[Item], of: &str) -> Vec<CallEnding> {
    let ending = |item: &Item| match &item.event {
        Event::ToolEnded { tool, ending, .. } if **tool == *of => Some(*ending),
        _ => None,
    };
    feed.iter().filter_map(ending).collect()
}

#[apply(on_postgres!)]
async fn a_frozen_former_owner_writes_nothing_and_starts_no_tool_after_its_thaw() {
    let (database, thread, probe) = (Database::new().await, Thread::new(), Probe::held());
    let member = |name| Agent::new(name, &script![use_tool("write"), end()]).tool(probe.tool("write"));
    let lead = Agent::new("lead", &script![delegate(&["a", "b"]), end()]).starts([member("a"), member("b")]);
    // With room for one call, the other's intent is on disk while it waits to start.
    let (url, narrow) = (database.url.clone(), led_by(lead.clone()).capacity(Capacity::new().tool_calls(1)));
    let old = thread.spawn(async move { worker_on(&open(&url, SHORT_LEASE).await, narrow).await }).await.unwrap();
    let (there, reader) = (team(&old).await, database.runtime(Runtime::builder()).await.existing("t"));
    thread.spawn(async move { there.submit("Go.").await.accepted() }).await.unwrap();
    let is_intent = |item: &Item| matches!(&item.event, Event::ToolStarted { tool, .. } if &**tool == "write");
    until(async || feed(&reader).await.into_iter().filter(is_intent).count() == 2).await;
    probe.gate.reached(1).await;

    let frozen = thread.freeze().await;
    let _heir = database.heir(led_by(lead)).await;
    let before = follow_until(reader.clone(), ends_run).await;
    assert_eq!(endings(&before, "write"), [CallEnding::Interrupted; 2]);
    probe.gate.open();
    drop(frozen);
    quiet(&old).await;
    assert_eq!((probe.runs(), feed(&reader).await), (1, before));
    database.audit().await;
}

#[apply(on_postgres!)]
async fn a_writer_whose_lease_was_taken_is_fenced_though_nobody_has_written() {
    let (database, name) = (Database::new().await, "log".into());
    let (old, new) = (open(&database.url, LONG_LEASE).await, open(&database.url, LONG_LEASE).await);
    let is_fenced = async |mut writer: troupe_store::Writer| {
        writer.push(0, |bytes| bytes.push(1)).unwrap();
        matches!(writer.commit().await, Err(StoreError::Fenced(_)))
    };
    let (first, second) = (old.own(&name).await.unwrap(), old.own(&name).await.unwrap());
    assert!(is_fenced(first).await, "an earlier token of the same worker wrote");
    assert!(matches!(new.own(&name).await, Err(StoreError::Elsewhere(_))));
    database.execute("DELETE FROM troupe_workers WHERE id = (SELECT worker FROM troupe_logs)").await;
    assert!(is_fenced(second).await, "a worker with no lease wrote");
    assert!(!is_fenced(new.own(&name).await.unwrap()).await);
}

#[apply(on_postgres!)]
async fn a_worker_that_can_commit_but_not_renew_starts_no_tool_until_it_can() {
    let (database, probe) = (Database::new().await, Probe::new());
    let (store, model) = (open(&database.url, SHORT_LEASE).await, script![use_tool("write"), end()]);
    let worker = worker_on(&store, led_by(Agent::new("lead", &model).tool(probe.tool("write")))).await;
    let mut lock = database.pool.begin().await.unwrap();
    lock.execute("SELECT FROM troupe_workers FOR NO KEY UPDATE").await.unwrap();
    until(async || cluster(&store).term().is_none()).await;

    team(&worker).await.submit("Go.").await.accepted();
    follow_until(team(&worker).await, |event| matches!(event, Event::ToolStarted { .. })).await;
    // By now another worker could have had the team.
    until(async || database.number("SELECT count(*) FROM troupe_workers WHERE expires < now()").await == 1).await;
    assert_eq!(probe.runs(), 0);

    lock.rollback().await.unwrap();
    let feed = follow_until(team(&worker).await, ends_run).await;
    assert!(feed.iter().any(|item| matches!(item.event, Event::CallDropped {})));
    assert_eq!((probe.runs(), endings(&feed, "write")), (1, vec![CallEnding::Returned]));
}

/// A worker is cut off in a model call that never ends. Another takes its team, parks it and leaves.
///
/// Gives the first worker with its id and its link, and a runtime with no leads.
async fn superseded(database: &Database) -> (Runtime, i64, Proxy, Runtime) {
    let (proxy, hung) = (Proxy::to(database).await, Gate::new());
    let lead = |first: Line| {
        led_by(Agent::new("lead", &script![first, end()]).tool(Probe::new().tool("deploy")).approve(["deploy"]))
    };
    let old = worker_on(&open(&proxy.url, SHORT_LEASE).await, lead(after(&hung, end()))).await;
    team(&old).await.submit("Go.").await.accepted();
    hung.reached(1).await;
    let id = database.number("SELECT id FROM troupe_workers").await;
    proxy.cut();
    let heir = database.heir(lead(use_tool("deploy").into())).await;
    follow_until(team(&heir).await, |event| matches!(event, Event::RunStopped { .. })).await;
    heir.shutdown().await;
    (old, id, proxy, database.runtime(Runtime::builder()).await)
}

#[apply(on_postgres!)]
async fn a_former_owner_refuses_nothing_on_the_strength_of_what_it_remembers() {
    let database = Database::new().await;
    let (old, _, proxy, reader) = superseded(&database).await;
    let (id, there) = (reader.existing("t").view().await.unwrap().pending.remove(0).id, old.existing("t"));
    let (approved, ()) = tokio::join!(biased; there.approve(&id), async { proxy.mend() });
    approved.accepted();
    follow_until(there, ends_run).await;
}

#[apply(on_postgres!)]
async fn a_former_owner_that_has_its_team_back_goes_on_from_the_log() {
    let database = Database::new().await;
    let (_old, id, proxy, reader) = superseded(&database).await;
    let team = reader.existing("t");
    team.approve(&team.view().await.unwrap().pending[0].id).await.accepted();
    quiet(&reader).await;
    // As if it had claimed the team the moment that it came back.
    database
        .execute(&format!(
            "INSERT INTO troupe_workers SELECT {id}, expires, lasts, server FROM troupe_workers LIMIT 1; \
             UPDATE troupe_logs SET worker = {id}, owner = -1"
        ))
        .await;
    proxy.mend();
    follow_until(team, ends_run).await;
    database.audit().await;
}

/// A worker that dies with no farewell when the returned function is called.
async fn mortal(database: &Database, lease: Duration, builder: Builder) -> (Runtime, impl FnOnce()) {
    let proxy = Proxy::to(database).await;
    (worker_on(&open(&proxy.url, lease).await, builder).await, move || proxy.cut())
}

#[apply(on_postgres!)]
async fn a_dead_workers_teams_move_within_its_lease_and_not_while_it_may_start_tools() {
    let (database, gate, lease) = (Database::new().await, Gate::new(), 10 * SECOND);
    let (old, die) = mortal(&database, lease, led_by(stuck("lead"))).await;
    for number in 0..5 {
        old.team("lead", &format!("t{number}")).await.unwrap().submit("Go.").await.accepted();
    }
    let lead = Agent::new("lead", &script![after(&gate, end())]);
    let _heir = worker_on(&open(&database.url, lease).await, led_by(lead)).await;
    let died = Instant::now();
    die();
    let moved = "SELECT count(*) FROM troupe_logs WHERE worker = (SELECT max(id) FROM troupe_workers)";
    until(async || database.number(moved).await == 5).await;
    assert!((lease * 6 / 10..lease).contains(&died.elapsed()), "{:?}", died.elapsed());
    gate.reached(5).await;
}

#[apply(on_postgres!)]
async fn an_asks_timeout_and_a_retrys_backoff_fire_after_their_worker_dies() {
    let (database, clock) = (Database::new().await, Clock::manual());
    let lead = |model: &Scripted| led_by(Agent::new("lead", model).starts([stuck("expert")]));
    // The old worker's clock stands still.
    let (old, die) =
        mortal(&database, SHORT_LEASE, lead(&script![passing("Overloaded.")]).clock(&Clock::manual())).await;
    let there = team(&old).await;
    there.submit("Go.").await.accepted();
    there.start(Start::new("expert", "Work.")).await.accepted();
    there.submit_ask("expert-1", "Well?", Some(MINUTE)).await.accepted();
    follow_until(there, |event| matches!(event, Event::AttemptFailed { retry_at: Some(_), .. })).await;
    die();

    let model = script![end()];
    let heir = database.heir(lead(&model).clock(&clock)).await;
    follow_until(team(&heir).await, |event| matches!(event, Event::Recovered {})).await;
    assert_eq!(model.calls(), 0);
    clock.advance(MINUTE);
    follow_until(team(&heir).await, |event| matches!(event, Event::AskClosed { ending: AskEnding::TimedOut, .. }))
        .await;
    follow_until(team(&heir).await, |event| matches!(event, Event::Replied { .. })).await;
}

#[apply(on_postgres!)]
async fn a_damaged_team_is_tried_twice_a_lease_and_holds_up_no_other() {
    let database = Database::new().await;
    let first = database.runtime(led_by(stuck("lead"))).await;
    for name in ["hurt", "t"] {
        first.team("lead", name).await.unwrap().submit("Go.").await.accepted();
    }
    kill_process(&first).await;
    database
        .execute("UPDATE troupe_pages SET bytes = 'junk' FROM troupe_logs WHERE log = id AND name = 'local/hurt'")
        .await;

    let began = Instant::now();
    let workers = futures_util::future::join_all([(); 2].map(|()| database.heir(led_by(saying("lead", "End."))))).await;
    follow_until(team(&workers[0]).await, ends_run).await;
    // Each try takes a token.
    let tokens = async || database.number("SELECT last_value FROM troupe_tokens").await;
    let before = tokens().await;
    until(async || tokens().await >= before + 3).await;
    assert!(began.elapsed() >= SHORT_LEASE, "three tries took {:?}", began.elapsed());
    assert_has(workers[1].existing("hurt").cancel().await.unwrap_err(), &["local/hurt is damaged"]);
    workers[1].existing("hurt").delete().await.unwrap();
}
