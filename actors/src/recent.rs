//! A cache of fixed size for what has lately been rebuilt from long logs.
//!
//! With it, a team or a member that comes back reads only what has been added since. An entry is a committed prefix of
//! one epoch of a log, which never changes, so it can be behind but never wrong.

use std::sync::Arc;

use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync::Cache};
use troupe_rules::{Member, MemberId, State, Text};
use troupe_store::{Folded, Reader, StoreError, Writer};

use crate::log::{Heard, Rebuilt};

const CACHE_BYTES: u64 = 64 << 20;
/// Anything smaller is read again about as fast as it would be found here.
const WORTH_KEEPING_BYTES: usize = 16 << 10;

/// A team's state, and how much of its log that covers.
#[derive(Clone, Default)]
pub(crate) struct Known {
    pub(crate) rebuilt: Rebuilt,
    pub(crate) folded: Folded,
}

/// A log, its epoch, and a member or the whole team.
type Key = (Text, u32, Option<MemberId>);

#[derive(Clone)]
enum Entry {
    State(Arc<Known>),
    Conversation(Arc<Heard>),
}

#[derive(Clone)]
struct Size;

impl Weighter<Key, Entry> for Size {
    fn weight(&self, _: &Key, entry: &Entry) -> u64 {
        (match entry {
            // A state holds no more text than was read to make it.
            Entry::State(known) => known.folded.bytes() + known.rebuilt.0.members().len() * size_of::<Member>(),
            Entry::Conversation(heard) => heard.conversation.bytes(),
        }) as u64
    }
}

pub(crate) struct Recent(Cache<Key, Entry, Size>);

impl Default for Recent {
    fn default() -> Self {
        // One shard, so that one large team can have all of it.
        let options =
            OptionsBuilder::new().shards(1).estimated_items_capacity(256).weight_capacity(CACHE_BYTES).build();
        let options = options.expect("the options are complete");
        Self(Cache::with_options(options, Size, DefaultHashBuilder::default(), Default::default()))
    }
}

fn key(reader: &Reader, member: Option<MemberId>) -> Key {
    (reader.name().clone(), reader.head().epoch, member)
}

impl Recent {
    /// The state at the reader's head.
    pub(crate) async fn state(&self, reader: &Reader) -> Result<Arc<Known>, StoreError> {
        let mut known = match self.0.get(&key(reader, None)) {
            Some(Entry::State(known)) if known.folded.records() == reader.head().len => return Ok(known),
            found => {
                drop(found);
                self.take_state(reader)
            }
        };
        reader.fold(&mut known.rebuilt, &mut known.folded).await?;
        let known = Arc::new(known);
        if known.folded.bytes() >= WORTH_KEEPING_BYTES {
            self.0.insert(key(reader, None), Entry::State(known.clone()));
        }
        Ok(known)
    }

    /// A state at or before the reader's head, which is the empty one if no other is at hand.
    pub(crate) fn take_state(&self, reader: &Reader) -> Known {
        match self.0.remove(&key(reader, None)) {
            Some((_, Entry::State(known))) if known.folded.records() <= reader.head().len => {
                Arc::unwrap_or_clone(known)
            }
            _ => Known::default(),
        }
    }

    /// Keeps the state of a team that is being unloaded, unless it has records that were never committed.
    pub(crate) fn keep_state(&self, writer: &Writer, state: State) {
        let (reader, folded) = (writer.committed(), writer.folded());
        if state.next_offset().0 == reader.head().len && folded.bytes() >= WORTH_KEEPING_BYTES {
            let known = Known { rebuilt: Rebuilt(state), folded: folded.clone() };
            self.0.insert(key(reader, None), Entry::State(Arc::new(known)));
        }
    }

    /// The start of a member's conversation, which is empty if none is at hand.
    pub(crate) fn take_conversation(&self, reader: &Reader, member: MemberId) -> Heard {
        match self.0.remove(&key(reader, Some(member))) {
            Some((_, Entry::Conversation(heard))) => Arc::unwrap_or_clone(heard),
            _ => Heard::default(),
        }
    }

    pub(crate) fn keep_conversation(&self, log: &Text, epoch: u32, member: MemberId, heard: Heard) {
        if heard.conversation.bytes() >= WORTH_KEEPING_BYTES {
            self.0.insert((log.clone(), epoch, Some(member)), Entry::Conversation(Arc::new(heard)));
        }
    }

    /// Frees what is kept of a log with this many members, which is being deleted or replaced.
    pub(crate) fn forget(&self, reader: &Reader, members: usize) {
        for member in (0..members as u32).map(|id| Some(MemberId(id))).chain([None]) {
            self.0.remove(&key(reader, member));
        }
    }
}
