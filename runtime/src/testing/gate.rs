//! Gates, which hold a model or tool call until the test lets it go.

use std::sync::Arc;

use tokio::sync::watch;

/// Holds whoever [passes](Gate::pass) until it is opened. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Gate(Arc<watch::Sender<Counts>>);

#[derive(Debug, Default)]
struct Counts {
    arrived: usize,
    holding: usize,
    most: usize,
    /// How many more may pass.
    passes: usize,
}

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until the gate lets this caller through.
    pub async fn pass(&self) {
        struct Held<'a>(&'a Gate);
        impl Drop for Held<'_> {
            fn drop(&mut self) {
                self.0.0.send_modify(|counts| counts.holding -= 1);
            }
        }
        self.0.send_modify(|counts| {
            (counts.arrived, counts.holding) = (counts.arrived + 1, counts.holding + 1);
            counts.most = counts.most.max(counts.holding);
        });
        let _held = Held(self);
        let take = |counts: &mut Counts| counts.passes.checked_sub(1).map(|left| counts.passes = left).is_some();
        while !self.0.send_if_modified(take) {
            self.until(|counts| counts.passes > 0).await;
        }
    }

    /// Lets everyone through, now and from now on.
    pub fn open(&self) {
        self.admit(usize::MAX);
    }

    /// Lets `count` more through.
    pub fn admit(&self, count: usize) {
        self.0.send_modify(|counts| counts.passes = counts.passes.saturating_add(count));
    }

    /// Returns once `count` callers have come to the gate, whether or not they are still at it.
    pub async fn reached(&self, count: usize) {
        self.until(|counts| counts.arrived >= count).await;
    }

    /// Returns once exactly `count` callers are at the gate. A call that is dropped leaves it.
    pub async fn holds(&self, count: usize) {
        self.until(|counts| counts.holding == count).await;
    }

    /// How many callers have come to the gate.
    pub fn arrivals(&self) -> usize {
        self.0.borrow().arrived
    }

    /// The most callers that were ever at the gate together.
    pub fn most_at_once(&self) -> usize {
        self.0.borrow().most
    }

    async fn until(&self, condition: impl FnMut(&Counts) -> bool) {
        let _ = self.0.subscribe().wait_for(condition).await;
    }
}
