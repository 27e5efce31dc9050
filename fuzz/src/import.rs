//! Any export is refused and leaves nothing behind, or makes a team that can be read, exported and cancelled.
//!
//! An input is an export's items. The target numbers them and adds the header and the trailer, so that a fuzzer's edits
//! reach the audit and are not all stopped by the checksum.

use futures_util::TryStreamExt;
use serde_json::{Value, json};
use troupe::{Error, Export, Runtime, Team};

pub(crate) fn check(input: &[u8]) -> bool {
    let _ = Export::read(input);
    let Ok(export) = Export::read(sealed(input).as_bytes()) else { return false };
    crate::block_on(async {
        let runtime = Runtime::builder().in_memory().unwrap();
        match runtime.import("first", export).await {
            Ok(team) => {
                team.view().await.unwrap();
                let once = exported(&team).await;
                let twice = exported(&runtime.import("second", once.clone()).await.unwrap()).await;
                assert_eq!(once.items(), twice.items(), "a second trip changes the team");
                let _refused_if_it_has_no_run = team.cancel().await.unwrap();
                true
            }
            Err(error) => {
                assert!(matches!(error, Error::Invalid(_)), "{error:?}");
                assert!(runtime.list(None, 1).await.unwrap().is_empty(), "a refused import left a team");
                false
            }
        }
    })
}

async fn exported(team: &Team) -> Export {
    Export::read(&team.export().try_concat().await.unwrap()[..]).unwrap()
}

fn sealed(input: &[u8]) -> String {
    let (mut text, mut items) = (format!("{}\n", json!({ "troupe_export": 1, "team": "fuzzed" })), 0);
    for line in input.split(|byte| *byte == b'\n') {
        if let Ok(mut item @ Value::Object(_)) = serde_json::from_slice(line) {
            items += 1;
            item["cursor"] = format!("1:{items}").into();
            text += &format!("{item}\n");
        }
    }
    format!("{text}{}\n", json!({ "items": items, "crc32": format!("{:08x}", crc32fast::hash(text.as_bytes())) }))
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    crate::feeds().into_iter().map(String::into_bytes).collect()
}
