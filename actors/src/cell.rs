//! A team's cell: what outlives its actors. It exists while the team is loaded or somebody is waiting on it.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;
use ractor::{ActorId, ActorRef};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, broadcast, oneshot};
use troupe_rules::{Accepted, Command, Offset, Refusal, State, Text};

use crate::{Delta, Error, Founding, TeamKey, carried::Carried, host::Shared, keeper, tail::Tail};

/// How many operator calls may wait in a team's inbox. Everything else in it is bounded by the number of members.
const CALLS: usize = 1024;
/// How many deltas a slow reader may fall behind before it misses some.
const DELTAS: usize = 1024;

pub(crate) struct Cell {
    pub(crate) key: TeamKey,
    pub(crate) shared: Arc<Shared>,
    inbox: Mutex<Inbox>,
    /// Tells the keeper of input while there is no actor.
    pub(crate) knock: Notify,
    pub(crate) room: Arc<Semaphore>,
    /// Whoever holds this lock is the team's only writer in this process.
    pub(crate) carried: Arc<tokio::sync::Mutex<Carried>>,
    pub(crate) tail: Tail,
    deltas: OnceLock<broadcast::Sender<Delta>>,
}

#[derive(Default)]
struct Inbox {
    inputs: Vec<Input>,
    actor: Option<ActorRef<()>>,
    /// Whether the actor has a wake-up that it has not yet acted on, so that it never has two.
    woken: bool,
    kept: bool,
}

pub(crate) enum Input {
    Call(Box<Pending>),
    Command(Command),
    Watch(Watcher),
    /// A member's actor died.
    Died(ActorId),
    /// A test wants this member's actor killed.
    Kill(Text, oneshot::Sender<bool>),
    Fail(Error),
    /// Other workers may have sent letters, or taken the team.
    Post,
}

pub(crate) type Decision = Result<Result<Accepted, Refusal>, Error>;

/// An operator's call on its way.
pub(crate) struct Pending {
    pub(crate) command: Command,
    pub(crate) founding: Option<Founding>,
    pub(crate) ticket: Arc<Ticket>,
    /// Held back until it is durable.
    pub(crate) decision: Option<Decision>,
    pub(crate) respond: oneshot::Sender<Decision>,
    pub(crate) _room: OwnedSemaphorePermit,
}

/// What a call's sender and the team's actor share.
#[derive(Default)]
pub(crate) struct Ticket {
    claimed: AtomicBool,
    pub(crate) accepted: OnceLock<Accepted>,
}

impl Ticket {
    /// The actor claims a call to decide it, and the sender to give up on it. Only the first succeeds.
    pub(crate) fn claim(&self) -> bool {
        !self.claimed.swap(true, Ordering::AcqRel)
    }
}

/// Looks at the durable state after each commit, until it returns `true`. An error is its last call.
pub(crate) type Watcher = Box<dyn FnMut(Result<&State, &Error>) -> bool + Send>;

/// A watcher that sends the first thing that `look` finds.
pub(crate) fn watcher<T: Send + 'static>(
    mut look: impl FnMut(&State) -> Option<T> + Send + 'static,
) -> (Watcher, impl Future<Output = Result<T, Error>>) {
    let (send, receive) = oneshot::channel();
    let mut send = Some(send);
    let watcher: Watcher = Box::new(move |state| {
        if let Some(found) = state.map(&mut look).map_err(Error::clone).transpose() {
            send.take().map(|send| send.send(found));
        }
        send.as_ref().is_none_or(oneshot::Sender::is_closed)
    });
    (watcher, async { receive.await.unwrap_or(Err(Error::ShutDown)) })
}

impl Cell {
    pub(crate) fn new(key: TeamKey, shared: Arc<Shared>) -> Self {
        let (inbox, knock, carried, tail, deltas) = Default::default();
        Self { key, shared, inbox, knock, room: Arc::new(Semaphore::new(CALLS)), carried, tail, deltas }
    }

    /// Queues a word from one of the team's own tasks. If the team has been unloaded, it is stale.
    pub(crate) fn push(&self, input: Input) {
        let mut inbox = self.inbox.lock();
        if inbox.kept {
            inbox.inputs.push(input);
            self.wake_locked(inbox);
        }
    }

    /// Queues inputs from outside, and loads the team if it is not loaded.
    pub(crate) fn submit(self: &Arc<Self>, inputs: impl IntoIterator<Item = Input>) {
        let mut inbox = self.inbox.lock();
        inbox.inputs.extend(inputs);
        if std::mem::replace(&mut inbox.kept, true) {
            return self.wake_locked(inbox);
        }
        drop(inbox);
        self.shared.tasks.spawn_on(keeper::keep(self.clone()), &self.shared.tokio);
    }

    pub(crate) fn wake(&self) {
        self.wake_locked(self.inbox.lock());
    }

    fn wake_locked(&self, mut inbox: parking_lot::MutexGuard<'_, Inbox>) {
        if std::mem::replace(&mut inbox.woken, true) {
            return;
        }
        match &inbox.actor {
            Some(actor) => drop(actor.cast(())),
            None => self.knock.notify_one(),
        }
    }

    /// Moves the inbox to the end of `batch`.
    pub(crate) fn take(&self, batch: &mut Vec<Input>) {
        let mut inbox = self.inbox.lock();
        inbox.woken = false;
        if batch.is_empty() { std::mem::swap(batch, &mut inbox.inputs) } else { batch.append(&mut inbox.inputs) }
    }

    pub(crate) fn has_input(&self) -> bool {
        !self.inbox.lock().inputs.is_empty()
    }

    /// Notes the team's actor, and wakes it; or notes that there is none.
    pub(crate) fn attach(&self, actor: Option<ActorRef<()>>) {
        let mut inbox = self.inbox.lock();
        inbox.woken = actor.as_ref().is_some_and(|actor| actor.cast(()).is_ok());
        inbox.actor = actor;
    }

    /// Lets the keeper go, unless more input has come. One lock covers both, so no wake-up is lost.
    pub(crate) fn release(&self) -> bool {
        let mut inbox = self.inbox.lock();
        inbox.kept = !inbox.inputs.is_empty();
        !inbox.kept
    }

    pub(crate) fn has_actor(&self) -> bool {
        self.inbox.lock().actor.is_some()
    }

    pub(crate) fn is_kept(&self) -> bool {
        self.inbox.lock().kept
    }

    /// Kills the team's actor, and says whether it had one.
    pub(crate) fn kill(&self) -> bool {
        self.inbox.lock().actor.as_ref().map(|actor| actor.kill()).is_some()
    }

    pub(crate) fn subscribe(&self) -> broadcast::Receiver<Delta> {
        self.deltas.get_or_init(|| broadcast::Sender::new(DELTAS)).subscribe()
    }

    pub(crate) fn stream(&self, member: &Text, attempt: Offset, text: &str) {
        if let Some(deltas) = self.deltas.get().filter(|deltas| deltas.receiver_count() > 0) {
            let _ = deltas.send(Delta::Text { member: member.clone(), attempt, text: text.into() });
        }
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        self.shared.forget(&self.key);
    }
}
