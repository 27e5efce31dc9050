//! What every back end must do, and what the folder on disk must do besides.

use std::{fs, ops::ControlFlow, sync::Arc, time::Duration};

use crate::{Fold, Folded, Head, OpenOptions, Reader, Record, Store, StoreError, Writer};

type Log = Vec<(u32, Vec<u8>)>;

/// Counts records, and how many of them it had to read.
#[derive(Default)]
struct Count {
    records: u64,
    read: u64,
}

impl Fold for Count {
    fn restore(&mut self, checkpoint: &[u8]) -> bool {
        checkpoint.first_chunk().map(|count| self.records = u64::from_le_bytes(*count)).is_some()
    }

    fn apply(&mut self, _: Record<'_>) -> Result<(), String> {
        (self.records, self.read) = (self.records + 1, self.read + 1);
        Ok(())
    }
}

async fn own(store: &Store, name: &str) -> Writer {
    let mut writer = store.own(&name.into()).await.unwrap();
    writer.recover(&mut Count::default(), Folded::default()).await.unwrap();
    writer
}

async fn read(store: &Store, name: &str) -> Reader {
    store.read(&name.into()).await.unwrap()
}

async fn append(writer: &mut Writer, records: &[(u32, Vec<u8>)]) -> Result<(), StoreError> {
    for (stream, bytes) in records {
        writer.push(*stream, |out| out.extend(bytes))?;
    }
    writer.commit().await
}

async fn all(reader: &Reader, from: u64) -> Result<Log, StoreError> {
    let mut log = Vec::new();
    let visit = |record: Record<'_>| {
        log.push((record.stream, record.bytes.to_vec()));
        Ok(ControlFlow::Continue(()))
    };
    reader.scan(from, visit).await.map(|()| log)
}

fn one(text: &str) -> Log {
    vec![(0, text.into())]
}

fn random_log(seed: u64, len: usize) -> Log {
    let mut random = fastrand::Rng::with_seed(seed);
    let sizes = [0, 1, 300, 300, 300, 9000, (64 << 10) - 12, 200_000];
    (0..len).map(|_| (random.u32(..5), vec![random.u8(..); random.choice(sizes).unwrap()])).collect()
}

async fn records_come_back_in_order_from_any_offset_and_by_stream(store: Store) {
    let (log, mut writer) = (random_log(1, 120), own(&store, "a").await);
    for commit in log.chunks(7) {
        append(&mut writer, commit).await.unwrap();
    }
    let reader = read(&store, "a").await;
    for from in [0, 1, 7, 60, 119, 120] {
        assert!(all(&reader, from as u64).await.unwrap() == log[from..], "from {from}");
    }
    let mut streams = Folded::default();
    reader.fold(&mut Count::default(), &mut streams).await.unwrap();
    for stream in 0..5 {
        let mut found = Vec::new();
        let visit = |record: Record<'_>| {
            found.push((record.stream, record.bytes.to_vec()));
            Ok(ControlFlow::Continue(()))
        };
        reader.scan_back(streams.last(stream).unwrap(), visit).await.unwrap();
        assert!(found.iter().rev().eq(log.iter().filter(|(each, _)| *each == stream)), "stream {stream}");
    }
}

async fn a_former_owner_cannot_append(store: Store) {
    let mut former = own(&store, "a").await;
    append(&mut former, &one("kept")).await.unwrap();
    let mut next = own(&store, "a").await;
    assert!(matches!(append(&mut former, &one("lost")).await, Err(StoreError::Fenced(_))));
    former.release().await;
    append(&mut next, &one("next")).await.unwrap();
    next.release().await;
    assert!(matches!(append(&mut next, &one("late")).await, Err(StoreError::Fenced(_))));
    assert_eq!(all(&read(&store, "a").await, 0).await.unwrap(), [one("kept"), one("next")].concat());
}

async fn a_reader_stops_at_its_head(store: Store) {
    let mut writer = own(&store, "a").await;
    append(&mut writer, &one("first")).await.unwrap();
    let reader = read(&store, "a").await;
    append(&mut writer, &one("second")).await.unwrap();
    assert_eq!(all(&reader, 0).await.unwrap(), one("first"));
}

async fn replacing_a_log_raises_its_epoch(store: Store) {
    let mut writer = own(&store, "a").await;
    append(&mut writer, &random_log(2, 9)).await.unwrap();
    let old = read(&store, "a").await;
    writer.replace();
    writer.commit().await.unwrap();
    writer.release().await;
    assert_eq!(read(&store, "a").await.head(), Head { epoch: 2, len: 0 });
    assert_eq!(store.list("", "", 9).await.unwrap(), []);
    assert!(matches!(all(&old, 0).await, Err(StoreError::Replaced(_))));
    append(&mut own(&store, "a").await, &one("new")).await.unwrap();
    let new = read(&store, "a").await;
    assert_eq!((new.head().epoch, all(&new, 0).await.unwrap()), (2, one("new")));
}

async fn listings_are_paged_and_keep_to_their_prefix(store: Store) {
    for name in ["x/b", "x/a", "xy/a", "x/c", "w/a"] {
        let mut writer = own(&store, name).await;
        writer.label(name.to_uppercase().into(), None);
        append(&mut writer, &one("1")).await.unwrap();
        append(&mut writer, &one("2")).await.unwrap();
    }
    own(&store, "x/empty").await;
    let first = store.list("x/", "", 2).await.unwrap();
    let rest = store.list("x/", &first[1].name, 9).await.unwrap();
    let listed: Vec<_> = first.iter().chain(&rest).map(|entry| (&*entry.name, &entry.label[..])).collect();
    assert_eq!(listed, [("x/a", &b"X/A"[..]), ("x/b", b"X/B"), ("x/c", b"X/C")]);
}

async fn a_checkpoint_spares_the_records_before_it(store: Store) {
    let mut writer = own(&store, "a").await;
    for count in 1..=100u64 {
        writer.push(count as u32 % 50, |out| out.resize(10_000, 7)).unwrap();
        writer.offer_checkpoint(|out| out.extend(count.to_le_bytes()));
        writer.commit().await.unwrap();
    }
    let mut count = Count::default();
    let mut streams = Folded::default();
    read(&store, "a").await.fold(&mut count, &mut streams).await.unwrap();
    assert_eq!((count.records, streams.last(1)), (100, Some(50)));
    assert!(count.read < 30, "read {}", count.read);
}

async fn logs_written_at_once_stay_apart(store: Store) {
    let each = |n: u64| {
        let store = store.clone();
        tokio::spawn(async move {
            let (name, log) = (format!("log-{n}"), vec![(0, n.to_string().into_bytes()); 10]);
            let mut writer = own(&store, &name).await;
            for written in 1..=log.len() {
                append(&mut writer, &log[..1]).await.unwrap();
                assert_eq!(all(&read(&store, &name).await, 0).await.unwrap(), log[..written]);
            }
        })
    };
    futures_util::future::try_join_all((0..40).map(each)).await.unwrap();
}

macro_rules! on_every_back_end {
    ($($test:ident),* $(,)?) => {
        mod memory {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                super::$test(crate::Store::memory()).await;
            })*
        }
        #[cfg(feature = "postgres")]
        mod postgres {
            $(#[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL"]
            async fn $test() {
                super::$test(super::in_a_new_schema().await).await;
            })*
        }
        mod sled {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                let dir = tempfile::tempdir().unwrap();
                super::$test(super::open(&dir).await.unwrap()).await;
            })*
        }
    };
}

on_every_back_end!(
    records_come_back_in_order_from_any_offset_and_by_stream,
    a_former_owner_cannot_append,
    a_reader_stops_at_its_head,
    replacing_a_log_raises_its_epoch,
    listings_are_paged_and_keep_to_their_prefix,
    a_checkpoint_spares_the_records_before_it,
    logs_written_at_once_stay_apart,
);

#[cfg(feature = "postgres")]
async fn in_a_new_schema() -> Store {
    use sqlx::{Connection, Executor};
    let url = std::env::var("TROUPE_TEST_POSTGRES").expect("run this under .ci/postgres");
    let schema = format!("test_{:x}", fastrand::u64(..));
    let create = sqlx::AssertSqlSafe(format!("CREATE SCHEMA {schema}"));
    sqlx::PgConnection::connect(&url).await.unwrap().execute(create).await.unwrap();
    Store::open(format!("{url}?options=-csearch_path%3D{schema}"), OpenOptions::new()).await.unwrap()
}

async fn open(dir: &tempfile::TempDir) -> Result<Store, StoreError> {
    Store::open(dir, OpenOptions::default()).await
}

/// Bytes that do not compress.
pub(crate) fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

async fn stored(log: &Log) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    let store = open(&dir).await.unwrap();
    let mut writer = own(&store, "a").await;
    for commit in log.chunks(10) {
        append(&mut writer, commit).await.unwrap();
    }
    store.close().await;
    dir
}

#[tokio::test]
async fn large_records_survive_a_reopening_and_never_become_unsynced_blobs() {
    let log = [random_log(3, 60), vec![(1, noise(5 << 20))]].concat();
    let dir = stored(&log).await;
    assert_eq!(fs::read_dir(dir.path().join("sled/blobs")).unwrap().count(), 0);
    assert!(all(&read(&open(&dir).await.unwrap(), "a").await, 0).await.unwrap() == log);
}

#[tokio::test]
async fn a_second_opener_is_told_who_holds_the_store() {
    let dir = tempfile::tempdir().unwrap();
    let _holder = open(&dir).await.unwrap();
    let error = Store::open(&dir, OpenOptions::new().wait(Duration::ZERO)).await.unwrap_err();
    assert!(error.to_string().contains(&format!("process {}", std::process::id())), "{error}");
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let dir = stored(&one("x")).await;
    fs::write(dir.path().join("format"), "2\n").unwrap();
    assert!(matches!(open(&dir).await, Err(StoreError::Newer(2))));
}

#[tokio::test]
async fn damage_is_reported_and_mending_it_gives_everything_back() {
    // Ten records are a batch of several pages, and one is a key by itself.
    damage_and_mend(10).await;
    damage_and_mend(1).await;
}

async fn damage_and_mend(records_in_a_commit: usize) {
    // The reopening leaves a snapshot, so that some segments are older than it and some are newer.
    let (old, new) = (vec![(0, noise(9 << 20))], vec![(0, b"NEWER".repeat(1000)); 40]);
    let dir = stored(&old).await;
    let store = open(&dir).await.unwrap();
    let mut writer = own(&store, "a").await;
    for commit in new.chunks(records_in_a_commit) {
        append(&mut writer, commit).await.unwrap();
    }
    store.close().await;

    let path = dir.path().join("sled/db");
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes.windows(5).position(|window| window == b"NEWER").unwrap();
    bytes[at] ^= 1;
    fs::write(&path, &bytes).unwrap();
    assert!(matches!(open(&dir).await, Err(StoreError::Damaged { .. })));

    let mut bytes = fs::read(&path).unwrap();
    bytes[at] ^= 1;
    fs::write(&path, &bytes).unwrap();
    assert!(all(&read(&open(&dir).await.unwrap(), "a").await, 0).await.unwrap() == [old, new].concat());
}

#[tokio::test]
async fn a_database_that_troupe_did_not_mark_as_unfinished_is_never_removed() {
    for lost in [&["format"][..], &["format", "witness"]] {
        let dir = stored(&one("kept")).await;
        lost.iter().for_each(|name| fs::remove_file(dir.path().join(name)).unwrap());
        assert!(matches!(open(&dir).await, Err(StoreError::Damaged { .. } | StoreError::Foreign(_))));
        fs::write(dir.path().join("format"), "1\n").unwrap();
        assert_eq!(all(&read(&open(&dir).await.unwrap(), "a").await, 0).await.unwrap(), one("kept"));
    }
}

#[tokio::test]
async fn a_folder_of_other_files_is_left_alone_and_a_reader_makes_no_store() {
    let dir = tempfile::tempdir().unwrap();
    let absent = Store::open(dir.path().join("new"), OpenOptions { create: false, ..Default::default() }).await;
    assert!(matches!(absent, Err(StoreError::Missing(_))));
    fs::write(dir.path().join("notes.txt"), "mine").unwrap();
    assert!(matches!(open(&dir).await, Err(StoreError::Foreign(_))));
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
}

#[tokio::test]
async fn every_flipped_or_missing_byte_of_a_page_is_caught() {
    let store = Store::memory();
    append(&mut own(&store, "a").await, &[one("first"), one("second")].concat()).await.unwrap();
    let reader = read(&store, "a").await;
    let page = reader.backend.pages(&Arc::from("a"), 1, 0..2, 0).await.unwrap().remove(0);
    for at in 0..page.bytes.len() {
        let mut flipped = page.bytes.to_vec();
        flipped[at] ^= 1;
        for bytes in [flipped.into(), page.bytes.slice(..at)] {
            assert!(crate::Page { end: page.end, bytes }.records().is_err(), "at {at}");
        }
    }
}
