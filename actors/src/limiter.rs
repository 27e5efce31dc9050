//! A cap on how much runs at once across all teams. Tenants take turns, and so do each tenant's teams.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use troupe_rules::Text;

use crate::{Slots, TeamKey};

/// The cap, and those who wait under it.
pub struct Limiter {
    most: usize,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    held: usize,
    waiting: Rotation<Rotation<VecDeque<oneshot::Sender<Permit>>>>,
}

/// A place under the cap, until it is dropped.
pub struct Permit(Option<Arc<Limiter>>);

impl Limiter {
    /// One with `most` places.
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, inner: Mutex::default() })
    }

    pub(crate) fn held(&self) -> usize {
        self.inner.lock().held
    }

    /// Waiters that gave up stay in the queue until their turn, so they are counted here and not as they come and go.
    pub(crate) fn slots(&self) -> Slots {
        let inner = self.inner.lock();
        let waiters = inner.waiting.lanes.values().flat_map(|tenant| tenant.lanes.values()).flatten();
        Slots { capacity: self.most, in_use: inner.held, waiting: waiters.filter(|it| !it.is_closed()).count() }
    }

    pub(crate) fn room(&self) -> usize {
        self.most - self.held()
    }

    /// Waits for this team's turn.
    pub async fn acquire(self: &Arc<Self>, key: &TeamKey) -> Permit {
        let granted = {
            let mut inner = self.inner.lock();
            if inner.held < self.most {
                inner.held += 1;
                return Permit(Some(self.clone()));
            }
            let (grant, granted) = oneshot::channel();
            inner.waiting.lane(key.tenant()).lane(key.team()).push_back(grant);
            granted
        };
        granted.await.unwrap_or(Permit(None))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let Some(limiter) = self.0.take() else { return };
        loop {
            let mut inner = limiter.inner.lock();
            let Some(next) = inner.waiting.pop() else { return inner.held -= 1 };
            drop(inner);
            match next.send(Self(Some(limiter.clone()))) {
                Ok(()) => return,
                // Emptied, so that passing over many waiters that gave up does not recurse.
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
    }
}

trait Queue: Default {
    type Item;
    fn pop(&mut self) -> Option<Self::Item>;
    fn is_empty(&self) -> bool;
}

impl<T> Queue for VecDeque<T> {
    type Item = T;

    fn pop(&mut self) -> Option<T> {
        self.pop_front()
    }

    fn is_empty(&self) -> bool {
        self.is_empty()
    }
}

/// Queues that are served one item each, in turn.
#[derive(Default)]
struct Rotation<Q> {
    lanes: HashMap<Text, Q>,
    order: VecDeque<Text>,
}

impl<Q: Queue> Rotation<Q> {
    fn lane(&mut self, name: &Text) -> &mut Q {
        self.lanes.entry(name.clone()).or_insert_with(|| {
            self.order.push_back(name.clone());
            Q::default()
        })
    }
}

impl<Q: Queue> Queue for Rotation<Q> {
    type Item = Q::Item;

    fn pop(&mut self) -> Option<Q::Item> {
        let name = self.order.pop_front()?;
        let lane = self.lanes.get_mut(&name)?;
        let item = lane.pop();
        if lane.is_empty() {
            self.lanes.remove(&name);
        } else {
            self.order.push_back(name);
        }
        item
    }

    fn is_empty(&self) -> bool {
        self.order.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn tenants_take_turns_and_so_do_their_teams() {
        let keys = [("a", "big"), ("a", "big"), ("a", "big"), ("a", "small"), ("b", "only"), ("b", "gone")];
        let keys = keys.map(|(tenant, team)| TeamKey::new(tenant, team).unwrap());
        let limiter = Limiter::new(1);
        let mut permit = limiter.acquire(&keys[0]).now_or_never();
        let mut waiting: Vec<_> = keys.iter().map(|key| (key.team(), Box::pin(limiter.acquire(key)))).collect();
        waiting.iter_mut().for_each(|(_, acquire)| assert!(acquire.now_or_never().is_none()));
        waiting.pop();
        let mut served = Vec::new();
        while permit.take().is_some() {
            waiting.retain_mut(|(team, acquire)| {
                acquire
                    .now_or_never()
                    .map(|granted| (permit, _) = (Some(granted), served.push(team.to_string())))
                    .is_none()
            });
        }
        assert_eq!((served, limiter.held()), (["big", "only", "small", "big", "big"].map(String::from).to_vec(), 0));
    }
}
