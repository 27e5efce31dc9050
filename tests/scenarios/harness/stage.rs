//! One team on a runtime that can be killed and started again on the same store.

use std::{pin::pin, time::Duration};

use futures_util::{StreamExt, TryStreamExt};
use troupe::{testing::*, *};

use super::deadline::SHOWN;

/// A team named `team`, on a manual clock.
pub(crate) struct Stage {
    pub(crate) runtime: Runtime,
    pub(crate) team: Team,
    pub(crate) clock: Clock,
    pub(crate) store: Store,
    lead: Lead,
}

/// A way to lose what is in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Crash {
    /// The lead's actor is killed, and so every member's.
    Members,
    /// The team's own actor is killed.
    Team,
    /// The process dies, and another takes up its runs.
    Process,
}

impl Crash {
    pub(crate) const ALL: [Self; 3] = [Self::Members, Self::Team, Self::Process];
}

impl Stage {
    /// A stage on a new store in memory.
    pub(crate) async fn new(lead: impl Into<Lead>) -> Self {
        Self::on(Store::memory(), lead).await
    }

    pub(crate) async fn on(store: Store, lead: impl Into<Lead>) -> Self {
        Self::set(store, Clock::manual(), lead.into()).await
    }

    async fn set(store: Store, clock: Clock, lead: Lead) -> Self {
        let runtime = Runtime::builder().lead(lead.clone()).clock(&clock).on(store.clone()).unwrap();
        let team = runtime.team(lead.name(), "team").await.unwrap();
        SHOWN.set(Some(team.clone()));
        Self { runtime, team, clock, store, lead }
    }

    /// A new stage whose team has been given the prompt `Go.`.
    pub(crate) async fn begin(lead: impl Into<Lead>) -> Self {
        let stage = Self::new(lead).await;
        stage.team.submit("Go.").await.unwrap().unwrap();
        stage
    }

    /// Waits until the last run has completed, parked, stopped or been cancelled.
    pub(crate) async fn outcome(&self) -> TeamView {
        self.team.outcome(None).await.unwrap()
    }

    /// Waits for the last run, which must complete with the answer `End.`.
    pub(crate) async fn completes(&self) -> TeamView {
        let view = self.outcome().await;
        assert_eq!((view.status, view.text(), &view.error), (RunStatus::Completed, "End.", &None));
        view
    }

    pub(crate) async fn view(&self) -> TeamView {
        self.team.view().await.unwrap()
    }

    /// Waits until the team's durable state meets a condition, which must then stay true until the test acts.
    pub(crate) async fn until(&self, condition: impl Fn(&TeamView) -> bool) -> TeamView {
        let mut changes = pin!(self.team.follow(None).ready_chunks(4096));
        loop {
            let view = self.view().await;
            if condition(&view) {
                return view;
            }
            changes.next().await.expect("the team closed");
        }
    }

    /// Waits until a member stands so.
    pub(crate) async fn until_is(&self, member: &str, status: Status) -> TeamView {
        self.until(|view| view.member(member).is_some_and(|member| member.status == status)).await
    }

    /// Waits until the feed holds `count` events of a type, as it is named in JSON.
    pub(crate) async fn until_logged(&self, count: usize, kind: &str) {
        let found = self.team.follow(None).filter(|item| std::future::ready(is(item.as_ref().unwrap(), kind)));
        assert_eq!(found.take(count).count().await, count, "the team closed");
    }

    /// The whole feed.
    pub(crate) async fn feed(&self) -> Vec<Item> {
        self.team.events(None).try_collect().await.unwrap()
    }

    /// The feed's items of one type, as JSON.
    pub(crate) async fn logged(&self, kind: &str) -> Vec<Value> {
        self.feed().await.iter().filter(|item| is(item, kind)).map(|item| json!(item)).collect()
    }

    pub(crate) fn advance(&self, by: Duration) {
        self.clock.advance(by);
    }

    /// Kills the process, and opens the same store with these definitions. Nothing is resumed.
    pub(crate) async fn reopen(&mut self, lead: impl Into<Lead>) {
        kill_process(&self.runtime).await;
        let store = match self.store.dir() {
            Some(dir) => Store::open(dir, OpenOptions::default()).await.unwrap(),
            None => self.store.clone(),
        };
        *self = Self::set(store, self.clock.clone(), lead.into()).await;
    }

    /// Kills the process, and takes up its unfinished run in a new runtime.
    pub(crate) async fn restart(&mut self) {
        self.reopen(self.lead.clone()).await;
        self.runtime.resume_all().await.unwrap();
    }

    /// Kills a member's actor, and waits until the crash is recorded.
    pub(crate) async fn kill(&self, member: &str) {
        let restarts = |view: &TeamView| view.member(member).unwrap().restarts;
        let before = restarts(&self.view().await);
        // An actor is spawned a moment after the commit that gives its member work.
        while !kill_member(&self.team, member).await {
            tokio::task::yield_now().await;
        }
        self.until(|view| restarts(view) > before).await;
    }

    /// Crashes a running team, and waits until the crash is recorded.
    pub(crate) async fn crash(&mut self, crash: Crash) {
        let recoveries = self.logged("recovered").await.len();
        match crash {
            Crash::Members => return self.kill(self.lead.name()).await,
            Crash::Team => assert!(kill_team(&self.team).await, "the team has no actor"),
            Crash::Process => self.restart().await,
        }
        self.until_logged(recoveries + 1, "recovered").await;
    }

    /// Crashes a running team in each way, one after another.
    pub(crate) async fn crash_every_way(&mut self) {
        for crash in Crash::ALL {
            self.crash(crash).await;
        }
    }
}

/// Runs a new team on the prompt `Go.`, which must complete with the answer `End.`.
pub(crate) async fn completes(lead: impl Into<Lead>) -> TeamView {
    Stage::begin(lead).await.completes().await
}

fn is(item: &Item, kind: &str) -> bool {
    json!(item.event)["type"] == kind
}
