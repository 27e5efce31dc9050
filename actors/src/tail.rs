//! The last few commits of a team that is loaded and followed, so that its followers need not each read the store.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::{Notify, futures::Notified};
use troupe_rules::{Event, Record, State};
use troupe_store::Head;

use crate::{Cursor, Item, Page};

/// A follower that is further behind than this many commits, or stored bytes, reads the store.
const MOST: (usize, usize) = (32, 64 << 10);

#[derive(Default)]
pub(crate) struct Tail {
    commits: Mutex<Commits>,
    changed: Notify,
}

#[derive(Default)]
struct Commits {
    followed: bool,
    /// The head that the store last gave, while the team was not here.
    noticed: Option<Head>,
    /// Each with its size. If there are any, the last one is the log's last.
    list: VecDeque<(Vec<Item>, usize)>,
    bytes: usize,
}

impl Tail {
    /// Adds a commit that is durable, and wakes the followers.
    pub(crate) fn extend(&self, epoch: u32, state: &State, records: &[Record], bytes: usize) {
        let mut commits = self.commits.lock();
        if commits.followed {
            let kept = if bytes <= MOST.1 { records } else { &[] };
            commits.list.push_back((kept.iter().map(|record| Item::of(epoch, state, record)).collect(), bytes));
            commits.bytes += bytes;
            while commits.list.len() > MOST.0 || commits.bytes > MOST.1 {
                commits.bytes -= commits.list.pop_front().map_or(0, |(_, bytes)| bytes);
            }
        }
        drop(commits);
        self.changed.notify_waiters();
    }

    /// Sends the followers to the store, because the log may have changed in some other way.
    pub(crate) fn reset(&self) {
        let mut commits = self.commits.lock();
        (commits.list, commits.bytes) = Default::default();
        drop(commits);
        self.changed.notify_waiters();
    }

    pub(crate) fn follow(&self) {
        self.commits.lock().followed = true;
    }

    pub(crate) fn is_followed(&self) -> bool {
        self.commits.lock().followed
    }

    /// Wakes the followers if another worker has moved the head.
    pub(crate) fn notice(&self, head: Head) {
        if self.commits.lock().noticed.replace(head) != Some(head) {
            self.changed.notify_waiters();
        }
    }

    /// Fires at the next change after this call.
    pub(crate) fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    /// Everything after a cursor, if it is all here.
    pub(crate) fn page(&self, after: Cursor) -> Option<Page> {
        let commits = self.commits.lock();
        let (first, last) = (commits.list.front()?.0.first()?.cursor, commits.list.back()?.0.last()?);
        if after.epoch != first.epoch || !(first.offset - 1..=last.cursor.offset).contains(&after.offset) {
            return None;
        }
        let seen = commits.list.partition_point(|(items, _)| items.last().is_some_and(|item| item.cursor <= after));
        let items = commits.list.range(seen..).flat_map(|(items, _)| items).filter(|item| item.cursor > after);
        let closed = matches!(last.event, Event::TeamClosed {});
        Some(Page { items: items.cloned().collect(), cursor: last.cursor, at_end: true, closed })
    }
}
