//! A team's records in the store: their encoding, and what is rebuilt from them.

use std::ops::ControlFlow::{Break, Continue};

use serde::{Deserialize, Serialize};
use troupe_rules::{Conversation, Event, MemberId, Millis, Offset, Record, RunId, RunStatus, State};
use troupe_store::{self as store, Fold, Reader, StoreError, Writer, codec};

use crate::Listed;

/// A record as it is stored. It names its member and that member's parent, so the feed can be read without any state.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stored<'a, E> {
    pub(crate) at: Millis,
    pub(crate) run: RunId,
    pub(crate) opens_step: bool,
    pub(crate) member: &'a str,
    /// Empty for the lead.
    pub(crate) parent: &'a str,
    pub(crate) event: E,
}

pub(crate) fn decode<'a>(mut record: store::Record<'a>) -> Result<Stored<'a, Event>, String> {
    codec::decode(&mut record.bytes)
}

pub(crate) fn record(stored: store::Record<'_>) -> Result<Record, String> {
    let Stored { at, run, opens_step, event, .. } = decode(stored)?;
    Ok(Record { offset: Offset(stored.offset), at, run, member: MemberId(stored.stream), opens_step, event })
}

/// Gathers `records` for a commit, and returns their size. `state` is the state after them.
pub(crate) fn write(writer: &mut Writer, state: &State, records: &[Record]) -> Result<usize, StoreError> {
    let (mut relabel, mut size) = (false, 0);
    for &Record { at, run, member: id, opens_step, ref event, .. } in records {
        let (member, parent) = (state[id].name(), state[id].parent().map_or("", |parent| state[parent].name()));
        size +=
            writer.push(id.0, |bytes| codec::encode(&Stored { at, run, opens_step, member, parent, event }, bytes))?;
        relabel |= matches!(
            event,
            Event::TeamCreated { .. }
                | Event::RunStarted { .. }
                | Event::RunStopped { .. }
                | Event::RunResumed { .. }
                | Event::RunEnded { .. }
                | Event::TeamClosed {}
                | Event::ApprovalAsked { .. }
                | Event::ApprovalDecided { .. }
                | Event::MemberEnded { .. }
        );
    }
    if let (true, Some(last)) = (relabel, records.last()) {
        let mut label = Vec::new();
        codec::encode(&Listed::of(state, last.at), &mut label);
        writer.label(label, (state.run().1 == RunStatus::Running).then(|| state[MemberId::LEAD].name().clone()));
    }
    writer.offer_checkpoint(|bytes| codec::encode(&(State::LAYOUT, state), bytes));
    Ok(size)
}

/// A state that is being rebuilt.
#[derive(Clone, Default)]
pub(crate) struct Rebuilt(pub(crate) State);

impl Fold for Rebuilt {
    fn restore(&mut self, mut checkpoint: &[u8]) -> bool {
        codec::decode::<&str>(&mut checkpoint).is_ok_and(|layout| layout == State::LAYOUT)
            && codec::decode(&mut checkpoint).map(|state| self.0 = state).is_ok()
    }

    fn apply(&mut self, stored: store::Record<'_>) -> Result<(), String> {
        self.0.apply(&record(stored)?).map_err(|broken| broken.to_string())
    }
}

/// A member's conversation, as of one of its records.
#[derive(Clone, Default)]
pub(crate) struct Heard {
    pub(crate) conversation: Conversation,
    pub(crate) until: Option<Offset>,
}

impl Heard {
    pub(crate) fn apply(&mut self, at: Offset, event: &Event) {
        // A conversation that a panic leaves half changed is as of no record, so nothing goes on from it.
        self.until = None;
        self.conversation.apply(at, event);
        self.until = Some(at);
    }

    /// Goes on to the member's record at `last`. It reads back no further than it has heard, or the last summary needs.
    pub(crate) async fn catch_up(&mut self, reader: &Reader, last: u64) -> Result<(), StoreError> {
        let (mut records, mut needed, mut joined) = (Vec::new(), None, false);
        let visit = |stored: store::Record<'_>| {
            joined = Some(Offset(stored.offset)) == self.until;
            if joined || needed.is_some_and(|from| Offset(stored.offset) < from) {
                return Ok(Break(()));
            }
            let record = record(stored)?;
            if let Event::Compacted { summary, .. } = &record.event {
                needed.get_or_insert(summary.read_from);
            }
            records.push(record);
            Ok(Continue(()))
        };
        reader.scan_back(last, visit).await?;
        if !joined {
            *self = Self::default();
        }
        records.iter().rev().for_each(|record| self.apply(record.offset, &record.event));
        Ok(())
    }
}

/// The event at `offset`, if it is in this member's log.
pub(crate) async fn event_of(reader: &Reader, member: MemberId, offset: Offset) -> Result<Option<Event>, StoreError> {
    let mut found = None;
    let visit = |stored: store::Record<'_>| {
        found = Some(record(stored)?).filter(|record| record.member == member).map(|record| record.event);
        Ok(Break(()))
    };
    reader.scan_back(offset.0, visit).await?;
    Ok(found)
}
