//! Taking in a feed from outside. None of it is trusted: it is audited, and its origins are set aside.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::{Value, json};
use troupe_rules::{Audit, Event, MemberId, Millis, Offset, Record, Team, Text, Violation, size};

use super::{new_uid, part_from_original};
use crate::{Error, Item};

/// Ends the uid of an imported team, and is the key that its earlier origins are kept under.
const IMPORTED: &str = "imported";
/// The end of the year 9999, after which a time can't be written as a date.
const LAST_TIME: Millis = Millis(253_402_300_799_000);

/// The team that `items` make, and its records.
pub(super) fn admit(mut items: Vec<Item>, now: Millis) -> Result<(Team, Vec<Record>), Error> {
    // An origin names files to run and a folder to work in, and whoever wrote the import chose them.
    items.iter_mut().for_each(|item| change_origin(item, |origin| json!({ IMPORTED: origin })));
    let (mut records, mut audit) = (records_of(items)?, Audit::default());
    let violated = |Violation { at, what, .. }| misfit(at, &what);
    audit.check(&records).map_err(violated)?;
    if !audit.state().exists() {
        return Err(Error::Invalid("the import holds no team".into()));
    }
    let (uid, imported) = (format!("{}-{IMPORTED}", new_uid()), records.len());
    let team = part_from_original(audit.state().clone(), uid.into(), now, &mut records)?;
    audit.check(&records[imported..]).map_err(violated)?;
    Ok((team, records))
}

/// Whether this item opens the step that an import added.
pub fn opens_import(item: &Item) -> bool {
    item.cursor.offset > 1 && matches!(&item.event, Event::TeamCreated { uid } if uid.ends_with(IMPORTED))
}

/// An item as it was before any import set its origin aside.
pub fn as_exported(mut item: Item) -> Item {
    change_origin(&mut item, |mut origin| origin.get_mut(IMPORTED).map(Value::take).unwrap_or(origin));
    item
}

fn change_origin(item: &mut Item, change: impl FnOnce(Value) -> Value) {
    if let Event::Defined { definitions } = &mut item.event
        && let Some(origin) = &mut Arc::make_mut(definitions).origin
    {
        *origin = change(origin.to_value()).into();
    }
}

/// The records that a whole feed was read from.
pub fn records_of(items: Vec<Item>) -> Result<Vec<Record>, Error> {
    let mut members = HashMap::<Text, MemberId>::default();
    let record = |(place, Item { cursor, at, run, member, event, opens_step, .. })| {
        let offset = Offset(place);
        if matches!(event, Event::EpochRestarted {}) {
            return Err(misfit(offset, "the team was replaced while its feed was read"));
        } else if cursor.offset != place + 1 {
            return Err(misfit(offset, &format!("its cursor is {cursor}")));
        } else if at > LAST_TIME {
            return Err(misfit(offset, "its time is after the year 9999"));
        }
        let member = match &event {
            // Names go unescaped into envelopes, and tools are given them to name things by.
            Event::MemberStarted { name, .. } if *name != member || !size::is_name(name, size::NAME_BYTES) => {
                return Err(misfit(offset, "no member can have its name"));
            }
            Event::MemberStarted { .. } => {
                let next = MemberId(members.len() as u32);
                *members.entry(member).or_insert(next)
            }
            _ if members.is_empty() => MemberId::LEAD,
            _ => *members.get(&member).ok_or_else(|| misfit(offset, "its member was never started"))?,
        };
        Ok(Record { offset, at, run, member, opens_step, event })
    };
    (0..).zip(items).map(record).collect()
}

fn misfit(Offset(place): Offset, what: &str) -> Error {
    let (item, line) = (place + 1, place + 2);
    Error::Invalid(format!("item {item} (line {line} of an export) can't follow those before it: {what}"))
}
