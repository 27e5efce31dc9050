//! A holder and its callers, on a store in a real folder.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

use std::{fs, os::unix::fs::PermissionsExt, path::Path, pin::pin, time::Duration};

use futures_util::{StreamExt, TryStreamExt, future::try_join_all};
use tempfile::tempdir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    place,
    server::CONNECTIONS,
    wire::{FRAME_BYTES, Frame, Request, Wire},
};
use crate::{
    Agent, Code, Cursor, Delta, Error, Item, Model, ModelError, ModelInfo, OpenOptions, Reply, Runtime, Store,
    StoreError, Team,
    api::Operation,
    testing::{self, Gate, Line, Scripted},
};

async fn in_time(test: impl Future<Output = ()>) {
    tokio::time::timeout(Duration::from_secs(25), test).await.expect("the test hung");
}

async fn hold(dir: &Path, step: impl Into<Line>) -> (Runtime, Team) {
    let lead = Agent::new("lead", &Scripted::new([step.into()]));
    let runtime = Runtime::builder().lead(lead).socket().open(dir).await.unwrap();
    let team = runtime.team("lead", "t").await.unwrap();
    (runtime, team)
}

async fn feed(team: &Team) -> Vec<Item> {
    team.events(None).try_collect().await.unwrap()
}

#[tokio::test]
async fn calls_and_their_typed_errors_cross_a_private_socket_on_a_long_path() {
    in_time(async {
        let root = tempdir().unwrap();
        let dir = root.path().join("long".repeat(50));
        let (_holder, local) = hold(&dir, Reply::say("Done.")).await;
        assert_eq!(dir.join("socket").metadata().unwrap().permissions().mode() & 0o777, 0o700);
        let remote = Runtime::connect(&dir).await.unwrap();
        let team = remote.team("lead", "t").await.unwrap();

        assert_eq!(team.run("Go.").await.unwrap(), local.view().await.unwrap());
        assert_eq!(feed(&team).await, feed(&local).await);
        assert_eq!(team.cursor().await.unwrap(), feed(&local).await.pop().unwrap().cursor);
        assert!(team.is_served().await.unwrap());
        assert_eq!(team.send("ghost", "Hi.").await.unwrap().unwrap_err().code, Code::UnknownMember);
        assert!(matches!(remote.existing("u").cursor().await, Err(Error::UnknownTeam(name)) if &*name == "u"));
        assert!(matches!(team.log("ghost").await, Err(Error::Refused(it)) if it.code == Code::UnknownMember));
        let future = team.events(Some(Cursor { epoch: 1, offset: 999 })).try_collect::<Vec<_>>().await;
        assert!(matches!(future, Err(Error::Invalid(_))));
    })
    .await;
}

#[tokio::test]
async fn a_killed_holder_leaves_a_write_unknown_and_a_follower_goes_on_with_the_next() {
    in_time(async {
        let (dir, gate) = (tempdir().unwrap(), Gate::new());
        let (holder, _) = hold(dir.path(), Line::after(&gate, Reply::say("Lost."))).await;
        let team = Runtime::connect(dir.path()).await.unwrap().team("lead", "t").await.unwrap();
        let keyed = team.with_key("once");
        let (lost, (follower, ())) = tokio::join!(keyed.run("Go."), async {
            gate.reached(1).await;
            let mut items = Box::pin(team.follow(None));
            let first = items.next().await.unwrap();
            let follower = tokio::spawn(futures_util::stream::iter([first]).chain(items).try_collect::<Vec<_>>());
            (follower, testing::kill_process(&holder).await)
        });
        assert!(matches!(lost, Err(Error::Refused(it)) if it.code == Code::OutcomeUnknown));

        let (holder, _) = hold(dir.path(), Reply::say("Done.")).await;
        let view = keyed.run("Go.").await.unwrap();
        assert_eq!((view.text(), view.run.0), ("Done.", 1));
        holder.shutdown().await;
        team.close().await.unwrap().unwrap();
        assert_eq!(follower.await.unwrap().unwrap(), feed(&team).await);
    })
    .await;
}

#[tokio::test]
async fn a_long_poll_keeps_no_dropped_runtime_alive_and_ends_with_its_caller() {
    in_time(async {
        let dir = tempdir().unwrap();
        let (holder, team) = hold(dir.path(), Reply::say("Done.")).await;
        team.run("Go.").await.unwrap();
        let poll = Operation::Events { after: Some(team.cursor().await.unwrap()), follow: true };
        let mut last = None;
        // Were abandoned polls kept, they would take every seat, and the last caller would not be greeted.
        for _ in 0..=CONNECTIONS {
            let mut wire = Wire::new(place::connect(dir.path()).await.unwrap());
            wire.receive::<String>().await.unwrap().unwrap();
            wire.send(Frame::of(&Request::Perform(&team.address, &poll)).unwrap()).await.unwrap();
            last = Some(wire);
        }
        drop((holder, team));
        assert!(last.unwrap().receive::<()>().await.is_none());
        Store::open(dir.path(), OpenOptions::default()).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_frame_past_the_limit_ends_only_its_connection() {
    in_time(async {
        let dir = tempdir().unwrap();
        let _holder = hold(dir.path(), Reply::say("Done.")).await;
        let mut stream = place::connect(dir.path()).await.unwrap();
        stream.write_u32(FRAME_BYTES as u32 + 1).await.unwrap();
        stream.read_to_end(&mut Vec::new()).await.unwrap();
        Runtime::connect(dir.path()).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_holder_that_cannot_be_asked_is_named() {
    let dir = tempdir().unwrap();
    let _store = Store::open(dir.path(), OpenOptions::default()).await.unwrap();
    let holder = async || match Runtime::connect_within(dir.path(), Duration::ZERO).await {
        Err(Error::Store(StoreError::Busy { holder, .. })) => holder,
        other => panic!("{other:?}"),
    };
    assert_eq!(holder().await, format!("process {}", std::process::id()));

    let listener = place::bind(dir.path()).unwrap();
    let greet = async { Wire::new(listener.accept().await.unwrap().0).send(Frame::of(&"99.0.0").unwrap()).await };
    assert!(tokio::join!(holder(), greet).0.starts_with("Troupe 99.0.0, which"));
}

#[tokio::test(flavor = "multi_thread")]
async fn visitors_at_once_each_record_their_write_once_and_run_nothing() {
    in_time(async {
        let dir = tempdir().unwrap();
        let (holder, team) = hold(dir.path(), Reply::say("Done.")).await;
        team.run("Go.").await.unwrap();
        holder.shutdown().await;
        assert_eq!(fs::read_dir(dir.path().join("socket")).unwrap().count(), 0);

        let visits = (0..8).map(async |_| {
            let runtime = Runtime::connect(dir.path()).await?;
            runtime.existing("t").send("lead", "Hi.").await??;
            runtime.shutdown().await;
            Ok::<_, Error>(())
        });
        try_join_all(visits).await.unwrap();
        let team = Runtime::connect(dir.path()).await.unwrap().existing("t");
        let view = team.view().await.unwrap();
        assert_eq!((view.members[0].mailbox, view.usage.turns, team.is_served().await.unwrap()), (8, 1, false));
    })
    .await;
}

#[tokio::test]
async fn deltas_cross_the_socket_and_end_with_the_holder() {
    #[derive(Clone)]
    struct Endless;
    impl Model for Endless {
        fn info(&self) -> ModelInfo {
            ModelInfo::new("endless")
        }
        async fn call(&self, request: crate::Request) -> Result<Reply, ModelError> {
            loop {
                request.stream("la");
                tokio::task::yield_now().await;
            }
        }
    }
    in_time(async {
        let dir = tempdir().unwrap();
        let holder = Runtime::builder().lead(Agent::new("lead", &Endless)).socket().open(dir.path()).await.unwrap();
        let team = Runtime::connect(dir.path()).await.unwrap().team("lead", "t").await.unwrap();
        team.submit("Go.").await.unwrap().unwrap();
        let mut deltas = pin!(team.deltas().unwrap().filter(|it| std::future::ready(matches!(it, Delta::Text { .. }))));
        assert!(matches!(deltas.next().await, Some(Delta::Text { text, .. }) if &*text == "la"));
        // The reader takes no more until the holder has gone, and that must not hold it up.
        holder.shutdown_within(Duration::ZERO).await;
        deltas.count().await;
    })
    .await;
}
