//! Reading teams: their state, their feed, and live deltas. Reading never loads or drives a team.

mod member;

use std::{
    fmt,
    ops::ControlFlow::{self, Break, Continue},
    str::FromStr,
};

use futures_util::Stream;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast::error::RecvError;
use troupe_rules::{Event, MemberId, Millis, Offset, Record, RunId, State, Text};
use troupe_store::{self as store, Folded, Head, Reader, StoreError};

use crate::{
    Error, Host, TeamKey,
    log::{self, Rebuilt, Stored},
};

/// A page of the feed ends after this many items, or this many stored bytes.
const PAGE: (usize, usize) = (1000, 1 << 20);

/// How many items, and stored bytes, a page has so far.
#[derive(Default)]
struct Filling(usize, usize);

impl Filling {
    /// Counts an item, and breaks if it is the page's last.
    fn add(&mut self, bytes: usize) -> ControlFlow<()> {
        *self = Self(self.0 + 1, self.1 + bytes);
        if self.0 >= PAGE.0 || self.1 >= PAGE.1 { Break(()) } else { Continue(()) }
    }
}

/// A place in a team's feed, written `<epoch>:<offset>`. Reading after it has no gap and no repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(inline, extend("pattern" = "^[0-9]+:[0-9]+$"), example = &"1:7")]
pub struct Cursor {
    /// Rises when the team's log is replaced.
    pub epoch: u32,
    /// How many items there are up to here.
    pub offset: u64,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.epoch, self.offset)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parsed = text
            .trim()
            .split_once(':')
            .and_then(|(epoch, offset)| Some(Self { epoch: epoch.parse().ok()?, offset: offset.parse().ok()? }));
        parsed.ok_or_else(|| Error::Invalid(format!("{text:.40?} is not a cursor; one looks like 1:42")))
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

impl TryFrom<String> for Cursor {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

/// One item of a team's feed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Item {
    /// Its place.
    pub cursor: Cursor,
    /// When it happened, in milliseconds since 1970.
    pub at: Millis,
    /// Its run, or the last before it.
    pub run: RunId,
    /// Whose log it is in. What concerns the whole team is in the lead's.
    pub member: Text,
    /// That member's parent.
    pub parent: Option<Text>,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
    /// Whether it is the first item that one command caused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub opens_step: bool,
}

impl Item {
    /// A record of the team whose state, at that record or later, is `state`.
    pub(crate) fn of(epoch: u32, state: &State, record: &Record) -> Self {
        let &Record { offset, at, run, member, opens_step, ref event } = record;
        let (cursor, member) = (Cursor { epoch, offset: offset.0 + 1 }, &state[member]);
        let parent = member.parent().map(|parent| state[parent].name().clone());
        Self { cursor, at, run, member: member.name().clone(), parent, event: event.clone(), opens_step }
    }

    fn decode(epoch: u32, record: store::Record<'_>) -> Result<Self, String> {
        let Stored { at, run, opens_step, member, parent, event } = log::decode(record)?;
        let (cursor, parent) =
            (Cursor { epoch, offset: record.offset + 1 }, (!parent.is_empty()).then(|| parent.into()));
        Ok(Self { cursor, at, run, member: member.into(), parent, event, opens_step })
    }
}

/// Consecutive items of a feed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Page {
    /// The items.
    pub items: Vec<Item>,
    /// Where to read on from.
    pub cursor: Cursor,
    /// Whether there was nothing after it when it was read.
    pub at_end: bool,
    /// Whether there never will be, because the team has closed.
    pub closed: bool,
}

/// A piece of an answer as it is written. Deltas are not stored, and those of a failed attempt come to nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Delta {
    /// More text.
    Text {
        /// Who writes.
        member: Text,
        /// Names the attempt. It is one less than the offset in the cursor of the attempt's `turn_started`.
        attempt: Offset,
        /// The text.
        text: Text,
    },
    /// The reader fell behind, and missed some.
    Lagged {
        /// How many.
        missed: u64,
    },
}

impl Host {
    /// What `look` finds in a team's durable state.
    pub async fn look<T>(&self, key: &TeamKey, look: impl FnOnce(&State) -> T) -> Result<T, Error> {
        Ok(look(&self.0.recent.state(&self.reader(key).await?).await?.rebuilt.0))
    }

    /// A team's state, rebuilt from the store alone.
    pub async fn rebuild(&self, key: &TeamKey) -> Result<State, Error> {
        let mut rebuilt = Rebuilt::default();
        self.reader(key).await?.fold(&mut rebuilt, &mut Folded::default()).await?;
        Ok(rebuilt.0)
    }

    pub(crate) async fn reader(&self, key: &TeamKey) -> Result<Reader, Error> {
        let reader = self.0.store.read(key.log()).await?;
        if reader.head().len == 0 { Err(Error::UnknownTeam(key.team().clone())) } else { Ok(reader) }
    }

    /// The next page of the feed after a cursor, or from its start. If `follow`, it waits until there is something.
    pub async fn events(&self, key: &TeamKey, after: Option<Cursor>, follow: bool) -> Result<Page, Error> {
        let cell = self.0.cell(key);
        if follow {
            cell.tail.follow();
        }
        loop {
            // Made before the read, so that a commit between the read and the wait is not missed.
            let changed = cell.tail.changed();
            let read = match after.filter(|_| follow).and_then(|after| cell.tail.page(after)) {
                Some(page) => Ok(page),
                None => self.page(key, after).await,
            };
            match read {
                Ok(page) if follow && page.items.is_empty() && !page.closed => {}
                Err(Error::Store(StoreError::Replaced(_))) => continue,
                // Each read tries for a while before it says so.
                Err(Error::Store(StoreError::Unreachable(_))) if follow && !self.is_halted() => continue,
                page => return page,
            }
            self.0.halted.run_until_cancelled(changed).await.ok_or(Error::ShutDown)?;
        }
    }

    async fn page(&self, key: &TeamKey, after: Option<Cursor>) -> Result<Page, Error> {
        let reader = self.0.store.read(key.log()).await?;
        let Head { epoch, len } = reader.head();
        if len == 0 && (after.is_none() || epoch == 1) {
            return Err(Error::UnknownTeam(key.team().clone()));
        }
        let (mut cursor, restarted) = self.reading_from(reader.head(), after)?;
        let (mut items, mut filling) = (Vec::from_iter(restarted), Filling::default());
        let visit = |record: store::Record<'_>| {
            items.push(Item::decode(epoch, record)?);
            Ok(filling.add(record.bytes.len()))
        };
        reader.scan(cursor.offset, visit).await?;
        let closed = match items.last() {
            Some(last) => matches!(last.event, Event::TeamClosed {}),
            None => matches!(
                log::event_of(&reader, MemberId::LEAD, Offset(len.wrapping_sub(1))).await?,
                Some(Event::TeamClosed {})
            ),
        };
        cursor = items.last().map_or(cursor, |last| last.cursor);
        Ok(Page { items, cursor, at_end: cursor.offset == len, closed })
    }

    /// Where a reader goes on from, and the item that tells it so if its epoch is over.
    fn reading_from(&self, Head { epoch, len }: Head, after: Option<Cursor>) -> Result<(Cursor, Option<Item>), Error> {
        let (start, end) = (Cursor { epoch, offset: 0 }, Cursor { epoch, offset: len });
        match after.unwrap_or(start) {
            cursor if cursor > end => {
                Err(Error::Invalid(format!("the cursor {cursor} is from the future: the feed ends at {end}")))
            }
            cursor if cursor >= start => Ok((cursor, None)),
            _ => {
                let (at, run, event) = (self.0.clock.now(), RunId::default(), Event::EpochRestarted {});
                let member = Text::default();
                Ok((start, Some(Item { cursor: start, at, run, member, parent: None, event, opens_step: false })))
            }
        }
    }

    /// The text of every member's answers, from now on, as it is written.
    pub fn deltas(&self, key: &TeamKey) -> impl Stream<Item = Delta> + Send + use<> {
        let cell = self.0.cell(key);
        futures_util::stream::unfold((cell.subscribe(), cell), |(mut deltas, cell)| async move {
            let delta = match cell.shared.halted.run_until_cancelled(deltas.recv()).await? {
                Ok(delta) => delta,
                Err(RecvError::Lagged(missed)) => Delta::Lagged { missed },
                Err(RecvError::Closed) => return None,
            };
            Some((delta, (deltas, cell)))
        })
    }
}
