//! Followers, member logs and listings that race the writer on sled.

use std::{path::PathBuf, pin::pin};

use futures_util::{StreamExt, TryStreamExt};
use tokio::task::JoinSet;

use super::sized;
use crate::harness::*;

/// Follows a team until it closes, dropping the stream every few items and going on from its cursor.
async fn follow(team: Team, stride: usize) -> Vec<Item> {
    let mut items = Vec::<Item>::new();
    while !items.last().is_some_and(|item| matches!(item.event, Event::TeamClosed {})) {
        let mut some = pin!(team.follow(items.last().map(|item| item.cursor)).take(stride));
        while let Some(item) = some.try_next().await.unwrap() {
            items.push(item);
        }
    }
    items
}

/// Reads the lead's log again and again until the team closes. Each reading must begin with the one before.
async fn reread(team: Team) -> Vec<Item> {
    let mut log = Vec::<Item>::new();
    while !log.last().is_some_and(|item| matches!(item.event, Event::TeamClosed {})) {
        let longer = team.log("lead").await.unwrap();
        assert!(longer.starts_with(&log), "the log of {} changed", team.name());
        log = longer;
    }
    log
}

async fn write(team: Team) {
    for run in 0..sized(2, 8) {
        // Above one value's limit, so that readers meet pages that are in parts.
        let prompt = Prompt::new("Go.").data("x".repeat(run % 2 * (150 << 10)).into());
        team.start(Start::new("worker", "Work.")).await.accepted();
        assert_eq!(team.run(prompt).await.unwrap().text(), "End.");
    }
    team.close().await.accepted();
}

/// Runs a team with its readers, and returns how many items they read.
async fn race(team: Team) -> usize {
    let readers = (tokio::spawn(follow(team.clone(), usize::MAX)), tokio::spawn(follow(team.clone(), 7)));
    let log = tokio::spawn(reread(team.clone()));
    write(team.clone()).await;
    let (steady, fitful, log) = (readers.0.await.unwrap(), readers.1.await.unwrap(), log.await.unwrap());
    let feed: Vec<_> = team.events(None).try_collect().await.unwrap();
    assert!(feed.iter().map(|item| item.cursor.offset).eq(1..=feed.len() as u64));
    assert!(steady == feed && fitful == feed, "a follower of {} had a gap or a repeat", team.name());
    assert!(log.iter().eq(feed.iter().filter(|item| &*item.member == "lead")));
    steady.len() + fitful.len() + log.len()
}

async fn round(dir: PathBuf, round: usize) {
    let lead = Agent::new("lead", &script![end()]).starts([saying("worker", "Worked.")]);
    let runtime = Runtime::builder().lead(lead).open(dir).await.unwrap().tenant(&format!("round-{round}"));
    let names: Vec<_> = (0..sized(4, 16)).map(|number| format!("team-{number:02}")).collect();
    let mut races = JoinSet::new();
    for name in &names {
        let team = runtime.team("lead", name).await.unwrap();
        team.submit("Go.").await.accepted();
        races.spawn(race(team));
    }
    let (mut items, mut listings) = (0, 0);
    while !races.is_empty() {
        let listed = runtime.list(None, usize::MAX).await.unwrap();
        assert!(listed.iter().map(|team| &*team.team).eq(&names), "{listed:?}");
        listings += 1;
        items += races.try_join_next().map_or(0, Result::unwrap);
    }
    println!("{} teams, {items} items read, {listings} listings", names.len());
    runtime.shutdown().await;
}

#[test]
fn readers_beside_the_writer_meet_no_deadlock_gap_or_repeat() {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..sized(1, 10) {
        perform(Box::pin(round(folder.path().into(), number)));
    }
}
