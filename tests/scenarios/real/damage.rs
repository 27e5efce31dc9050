//! A page of one team's log that is not what was written.

use std::path::Path;

use futures_util::TryStreamExt;

use super::sized;
use crate::harness::*;

#[derive(Clone, Copy, Debug)]
enum Damage {
    FlippedBit,
    CutShort,
    Missing,
    AnotherPage,
}

/// Damages one page of the team `hurt`, behind the store's back.
fn inflict(dir: &Path, damage: Damage, random: &mut fastrand::Rng) {
    let config = sled::Config::new().path(dir.join("sled")).segment_size(8 << 20).flush_every_ms(None);
    // sled's lock can outlast a store that has closed, for a moment.
    std::fs::File::open(dir.join("sled/db")).unwrap().lock().unwrap();
    let db = config.open().unwrap();
    let pages: Vec<_> = db.scan_prefix("plocal/hurt\0").map(Result::unwrap).collect();
    // The last page's key says where the log ends, so a log without it is just a shorter one.
    let place = random.usize(..pages.len() - usize::from(matches!(damage, Damage::Missing)));
    let (key, mut bytes) = (&pages[place].0, pages[place].1.to_vec());
    let at = random.usize(..bytes.len());
    match damage {
        // A bit that is flipped in the compressed form may leave the content as it was.
        Damage::FlippedBit => {
            let mut page = lz4_flex::decompress_size_prepended(&bytes).unwrap();
            let at = random.usize(..page.len());
            page[at] ^= 1 << random.u8(..8);
            bytes = lz4_flex::compress_prepend_size(&page);
        }
        Damage::CutShort => bytes.truncate(at),
        Damage::AnotherPage => bytes = pages[(place + 1) % pages.len()].1.to_vec(),
        Damage::Missing => {}
    }
    if matches!(damage, Damage::Missing) { db.remove(key) } else { db.insert(key, bytes) }.unwrap();
    db.flush().unwrap();
}

async fn damage_one_team_of_three(damage: Damage, seed: u64) {
    let (folder, gate) = (tempfile::tempdir().unwrap(), Gate::new());
    let model = script![use_tool("note"), use_tool("note"), after(&gate, end())];
    let open = || Runtime::builder().lead(Agent::new("lead", &model).tool(Probe::new().tool("note"))).open(&folder);
    let names = ["first", "hurt", "last"];
    let runtime = open().await.unwrap();
    for name in names {
        runtime.team("lead", name).await.unwrap().submit("Go.").await.accepted();
    }
    gate.holds(3).await;
    kill_process(&runtime).await;
    inflict(folder.path(), damage, &mut fastrand::Rng::with_seed(seed));
    gate.open();

    let runtime = open().await.unwrap();
    let resumed = runtime.resume_all().await.unwrap();
    assert_eq!(resumed.iter().map(Team::name).collect::<Vec<_>>(), ["first", "last"], "{damage:?}, seed {seed}");
    for team in resumed {
        assert_eq!(team.outcome(None).await.unwrap().text(), "End.");
    }
    let hurt = runtime.team("lead", "hurt").await.unwrap();
    for error in [
        hurt.view().await.err(),
        hurt.resume().await.err(),
        hurt.submit("More.").await.err(),
        hurt.log("lead").await.err(),
        hurt.events(None).try_collect::<Vec<_>>().await.err(),
    ] {
        assert_has(error.expect("damage was read as data"), &["local/hurt is damaged", "at record", "backup"]);
    }
    let listed = async || Vec::from_iter(runtime.list(None, 9).await.unwrap().iter().map(|it| it.team.to_string()));
    assert_eq!(listed().await, names);

    hurt.delete().await.unwrap();
    assert_eq!(listed().await, ["first", "last"]);
    assert_eq!(hurt.run("Go.").await.unwrap().text(), "End.");
    runtime.shutdown().await;
}

#[test]
fn a_damaged_record_stops_only_its_own_team_which_can_be_listed_and_deleted() {
    for seed in 0..sized(1, 25) {
        for damage in [Damage::FlippedBit, Damage::CutShort, Damage::Missing, Damage::AnotherPage] {
            perform(Box::pin(damage_one_team_of_three(damage, seed)));
        }
    }
}
