//! A real store of format 1, which every later version must open, read the same and resume.
//!
//! `TROUPE_REWRITE=all cargo test --test scenarios fixtures` writes everything in `tests/fixtures` anew. Once a format
//! has been released, its store is never written again: `TROUPE_REWRITE=layouts` leaves it alone.

mod layouts;
mod teams;

use std::{fs, ops::ControlFlow::Continue, path::PathBuf, process::Command};

use futures_util::TryStreamExt;
use tempfile::TempDir;
use tokio::sync::OnceCell;
use troupe_rules::{MemberId, Offset, Record, State};
use troupe_store::{Fold, Reader, codec};

use self::teams::{PADDING, Unended};
use crate::{harness::*, sweeps::teams::drive};

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "fixtures", name].iter().collect()
}

fn rewriting(part: &str) -> bool {
    std::env::var("TROUPE_REWRITE").is_ok_and(|wanted| wanted == "all" || wanted == part)
}

fn tar(flags: &str, dir: &TempDir) {
    let mut tar = Command::new("tar");
    assert!(
        tar.arg(flags)
            .arg(path("format-1/store.tar.gz"))
            .arg("-C")
            .arg(dir.path())
            .arg(".")
            .status()
            .unwrap()
            .success()
    );
}

async fn rewrite() {
    let dir = TempDir::new().unwrap();
    let store = Store::open(&dir, OpenOptions::default()).await.unwrap();
    teams::write(&store).await;
    let _ = fs::remove_dir_all(path("format-1"));
    fs::create_dir_all(path("format-1/feeds")).unwrap();
    for (name, lines) in read(&store).await {
        fs::write(path(&name), lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    }
    store.close().await;
    tar("-czf", &dir);
}

/// A copy of the store.
async fn unpacked() -> (Store, TempDir) {
    static REWRITTEN: OnceCell<()> = OnceCell::const_new();
    if rewriting("all") {
        REWRITTEN.get_or_init(rewrite).await;
    }
    let dir = TempDir::new().unwrap();
    tar("-xzf", &dir);
    (Store::open(&dir, OpenOptions::new().create(false)).await.unwrap(), dir)
}

/// The store's listing and feeds, by the files that they are kept in.
async fn read(store: &Store) -> Vec<(String, Vec<Value>)> {
    let runtime = Runtime::builder().on(store.clone()).unwrap();
    let listed = runtime.list(None, 100).await.unwrap();
    let mut files = vec![("format-1/teams.jsonl".into(), listed.iter().map(|team| json!(team)).collect())];
    let padding = PADDING.0.repeat(PADDING.1);
    for Listed { team, .. } in listed {
        let short = |item| json!(item).to_string().replace(&padding, "(padding)").parse::<Value>().unwrap();
        let feed = runtime.existing(&team).events(None).map_ok(short).try_collect().await.unwrap();
        files.push((format!("format-1/feeds/{team}.jsonl"), feed));
    }
    files
}

/// Each log, with its records.
async fn logs(store: &Store) -> Vec<(Reader, Vec<Record>)> {
    let mut logs = Vec::new();
    for entry in store.list("local/", "", 100).await.unwrap() {
        let (reader, mut records) = (store.read(&entry.name.into()).await.unwrap(), Vec::new());
        let visit = |mut stored: troupe_store::Record<'_>| {
            let (at, run, opens_step, _member, _parent, event): (_, _, _, &str, &str, _) =
                codec::decode(&mut stored.bytes)?;
            assert!(stored.bytes.is_empty(), "{event:?} has lost a field");
            records.push(Record {
                offset: Offset(stored.offset),
                at,
                run,
                member: MemberId(stored.stream),
                opens_step,
                event,
            });
            Ok(Continue(()))
        };
        reader.scan(0, visit).await.unwrap();
        logs.push((reader, records));
    }
    logs
}

#[tokio::test]
async fn the_listing_and_every_feed_read_as_they_did_when_they_were_written() {
    let (store, _dir) = unpacked().await;
    let files = read(&store).await;
    for (name, lines) in &files {
        let kept = fs::read_to_string(path(name)).unwrap();
        assert_eq!(lines.len(), kept.lines().count(), "{name}");
        for (line, kept) in lines.iter().zip(kept.lines()) {
            assert_eq!(*line, kept.parse::<Value>().unwrap(), "{name}");
        }
    }
    assert!(files.iter().any(|(_, lines)| lines[0]["cursor"] == "2:1"), "no team has a raised epoch");
}

#[tokio::test]
async fn unfinished_parked_and_stopped_teams_resume_and_repeat_nothing() {
    let ((store, _dir), unended) = (unpacked().await, Unended::with(Probe::new));
    let mut harness = unended.harness(&store);
    for (name, status) in
        [("unfinished", RunStatus::Running), ("parked", RunStatus::Parked), ("stopped", RunStatus::BudgetExhausted)]
    {
        assert_eq!(harness.runtime().existing(name).view().await.unwrap().status, status);
    }
    harness.restart().await.unwrap();
    for name in Unended::NAMES {
        // The prompt's key is the stored one, so it must find the first run again.
        let outcome = drive(harness.runtime().existing(name)).await.unwrap();
        assert_eq!((outcome.status, outcome.text(), outcome.run), (RunStatus::Completed, "End.", RunId(1)), "{name}");
    }
    assert_eq!([&unended.read, &unended.write, &unended.deploy].map(Probe::runs), [1, 0, 1]);
    harness.check().await.unwrap();
}

#[tokio::test]
async fn the_stored_key_of_a_delete_spares_the_team_that_has_its_name_now() {
    let (store, _dir) = unpacked().await;
    let team = Runtime::builder().on(store).unwrap().existing("parked");
    team.with_key("delete").delete().await.unwrap();
    assert_eq!(team.view().await.unwrap().status, RunStatus::Parked);
}

/// A log's checkpoint, and how many records follow it.
#[derive(Default)]
struct Checkpoint(Option<Vec<u8>>, usize);

impl Fold for Checkpoint {
    fn restore(&mut self, bytes: &[u8]) -> bool {
        self.0.replace(bytes.into()).is_none()
    }

    fn apply(&mut self, _: troupe_store::Record<'_>) -> Result<(), String> {
        self.1 += 1;
        Ok(())
    }
}

#[tokio::test]
async fn a_checkpoint_of_the_present_layout_gives_the_state_that_its_records_do() {
    let ((store, _dir), mut found) = (unpacked().await, 0);
    for (reader, records) in logs(&store).await {
        let (mut checkpoint, mut state) = (Checkpoint::default(), State::default());
        reader.fold(&mut checkpoint, &mut Default::default()).await.unwrap();
        let Some(mut bytes) = checkpoint.0.as_deref() else { continue };
        found += 1;
        if codec::decode(&mut bytes) == Ok(State::LAYOUT) {
            records[..records.len() - checkpoint.1].iter().for_each(|record| state.apply(record).unwrap());
            assert!(codec::decode(&mut bytes) == Ok(state), "`State` or its meaning changed: raise `State::LAYOUT`");
        }
    }
    assert!(found > 0, "the store holds no checkpoint");
}
