//! Any bytes are refused or read whole, as a page and as an event, and damage never passes for data.
//!
//! An input is a page without its checksum, which a fuzzer could not guess.

use troupe::Item;
use troupe_rules::{Event, State};
use troupe_store::{Page, codec};

pub(crate) fn check(input: &[u8]) -> bool {
    let sealed = [input, &crc32fast::hash(input).to_le_bytes()].concat();
    let _ = codec::decode::<State>(&mut &input[..]);
    let first = codec::decode::<u64>(&mut &input[..]).unwrap_or(0);
    let pages = (0..=8).map(|count| Page { end: first.wrapping_add(count), bytes: sealed.clone().into() });
    let whole: Vec<_> = pages.filter(|page| page.records().is_ok()).collect();
    assert!(whole.len() <= 1, "a page can be read in two places");
    let Some(page) = whole.first() else { return false };

    let records = page.records().unwrap();
    assert!(records.iter().map(|record| record.offset).eq(first..page.end));
    for mut record in records {
        assert!(record.previous < Some(record.offset), "reading a stream backwards would never end");
        if let Ok(event) = codec::decode::<Event>(&mut record.bytes) {
            let bytes = encoded(&event);
            assert_eq!(encoded(&codec::decode(&mut &bytes[..]).unwrap()), bytes);
            assert!(serde_json::to_value(&event).unwrap()["type"].is_string());
        }
    }

    let (mut flipped, bit) = (sealed.clone(), crc32fast::hash(input) as usize % (8 * sealed.len()));
    flipped[bit / 8] ^= 1 << (bit % 8);
    assert!(Page { end: page.end, bytes: flipped.into() }.records().is_err(), "a flipped bit went unnoticed");
    true
}

fn encoded(event: &Event) -> Vec<u8> {
    let mut bytes = Vec::new();
    codec::encode(event, &mut bytes);
    bytes
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let feeds = crate::feeds().concat();
    let items: Vec<Item> = feeds.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let page = |items: &[Item]| {
        let mut bytes = Vec::new();
        codec::encode(&300u64, &mut bytes);
        items.iter().for_each(|item| codec::encode(&(1u32, 1u64, encoded(&item.event)), &mut bytes));
        bytes
    };
    items.chunks(4).map(page).collect()
}
