//! The host: what all of one runtime's teams share, and its shutdown.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use troupe_rules::Text;
use troupe_store::Store;

use crate::{
    Capacity, Clock, Lead, Load, MakeMeter, Meter, Observer, Surroundings, TeamKey,
    cell::{Cell, Input},
    limiter::Limiter,
    recent::Recent,
    worker,
};

/// More members than this reading at once would only crowd each other, and hold all their pages meanwhile.
const CATCHING_UP: usize = 16;

/// What a host is made with, besides its store.
#[derive(Default)]
pub struct Options {
    /// The leads whose teams it can run.
    pub leads: Vec<Lead>,
    /// Its caps.
    pub capacity: Capacity,
    /// Its clock.
    pub clock: Clock,
    /// What its tools are given.
    pub surroundings: Surroundings,
    /// Sees its commits.
    pub observer: Option<Arc<dyn Observer>>,
    /// Makes its meter.
    pub meter: Option<MakeMeter>,
    /// Whether its spans hold what was said.
    pub traces_content: bool,
}

/// Runs teams. Dropping it stops them where they are, as the death of the process would.
pub struct Host(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) store: Store,
    pub(crate) leads: HashMap<Text, Arc<Lead>>,
    pub(crate) recent: Recent,
    pub(crate) clock: Clock,
    pub(crate) surroundings: Arc<Surroundings>,
    pub(crate) observer: Option<Arc<dyn Observer>>,
    pub(crate) meter: Option<Box<dyn Meter>>,
    pub(crate) traces_content: bool,
    pub(crate) model_calls: Arc<Limiter>,
    pub(crate) tool_calls: Arc<Limiter>,
    pub(crate) loaded_teams: Arc<Limiter>,
    /// Members that are reading their conversations back.
    pub(crate) catching_up: Arc<Limiter>,
    pub(crate) tokio: tokio::runtime::Handle,
    /// The keepers and the errands.
    pub(crate) tasks: TaskTracker,
    /// On a shared store, it takes up runs that no worker has.
    pub(crate) claiming: CancellationToken,
    /// Nothing new begins.
    pub(crate) draining: CancellationToken,
    /// The same as a flag, since asking a token takes a lock.
    is_draining: AtomicBool,
    /// Everything stops.
    pub(crate) halted: CancellationToken,
    cells: Mutex<HashMap<Text, Weak<Cell>>>,
}

impl Shared {
    pub(crate) fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Acquire)
    }

    fn drain(&self) {
        self.is_draining.store(true, Ordering::Release);
        self.draining.cancel();
    }

    pub(crate) fn halt(&self) {
        self.halted.cancel();
        self.drain();
    }

    pub(crate) fn cell(self: &Arc<Self>, key: &TeamKey) -> Arc<Cell> {
        let mut cells = self.cells.lock();
        let entry = cells.entry(key.log().clone()).or_default();
        entry.upgrade().unwrap_or_else(|| {
            let cell = Arc::new(Cell::new(key.clone(), self.clone()));
            *entry = Arc::downgrade(&cell);
            cell
        })
    }

    /// A cell has been dropped. A new one may already have taken its place.
    pub(crate) fn forget(&self, key: &TeamKey) {
        let mut cells = self.cells.lock();
        if cells.get(key.log()).is_some_and(|cell| cell.strong_count() == 0) {
            cells.remove(key.log());
        }
    }

    pub(crate) fn live_cell(&self, log: &str) -> Option<Arc<Cell>> {
        self.cells.lock().get(log)?.upgrade()
    }

    pub(crate) fn cells(&self) -> Vec<Arc<Cell>> {
        self.cells.lock().values().filter_map(Weak::upgrade).collect()
    }
}

impl Host {
    /// A host on `store`. It runs nothing until it is asked to.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn new(store: Store, options: Options) -> Self {
        let Options { leads, capacity, clock, mut surroundings, observer, meter, traces_content } = options;
        surroundings.store_dir = store.dir().map(Into::into);
        let named = |lead: Lead| Some((lead.definitions.agents.first()?.name.clone(), Arc::new(lead)));
        let tasks = TaskTracker::new();
        tasks.close();
        let shared = Arc::new(Shared {
            store,
            meter: meter.map(|make| make(&leads)),
            traces_content,
            leads: leads.into_iter().filter_map(named).collect(),
            recent: Recent::default(),
            clock,
            surroundings: Arc::new(surroundings),
            observer,
            model_calls: Limiter::new(capacity.model_calls),
            tool_calls: Limiter::new(capacity.tool_calls),
            loaded_teams: Limiter::new(capacity.loaded_teams),
            catching_up: Limiter::new(CATCHING_UP),
            tokio: tokio::runtime::Handle::current(),
            tasks,
            claiming: CancellationToken::new(),
            draining: CancellationToken::new(),
            is_draining: AtomicBool::new(false),
            halted: CancellationToken::new(),
            cells: Mutex::default(),
        });
        if let Some(cluster) = shared.store.cluster() {
            tokio::spawn(worker::work(shared.clone(), cluster.clone()));
        }
        Self(shared)
    }

    /// Its store.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// The registered lead with this name.
    pub fn lead(&self, name: &str) -> Option<&Arc<Lead>> {
        self.0.leads.get(name)
    }

    /// The names of the registered leads, in order.
    pub fn leads(&self) -> Vec<Text> {
        let mut names: Vec<_> = self.0.leads.keys().cloned().collect();
        names.sort_unstable();
        names
    }

    /// Whether it has begun to shut down.
    pub fn is_draining(&self) -> bool {
        self.0.is_draining()
    }

    /// How much is going on now.
    pub fn load(&self) -> Load {
        let Shared { model_calls, tool_calls, loaded_teams, .. } = &*self.0;
        Load { model_calls: model_calls.held(), tool_calls: tool_calls.held(), loaded_teams: loaded_teams.held() }
    }

    /// Returns once no team is loaded and no tool is running.
    pub async fn quiet(&self) {
        self.0.tasks.wait().await;
    }

    /// Begins nothing new, gives calls in flight `grace` to finish, and then stops. Every team can be resumed.
    pub async fn shutdown(&self, grace: Duration) {
        self.0.drain();
        self.0.cells().iter().for_each(|cell| cell.wake());
        self.0.clock.timeout(grace, self.quiet()).await;
        self.halt().await;
        let kits = self.0.leads.values().flat_map(|lead| &lead.kits);
        let stopping: Vec<_> = kits.flat_map(|kit| &kit.equipment).map(|equipment| equipment.shut_down()).collect();
        futures_util::future::join_all(stopping).await;
    }

    /// Tells everything to stop where it is, and does not wait.
    pub fn begin_halt(&self) {
        self.0.halt();
    }

    /// Whether it has stopped, or been told to.
    pub fn is_halted(&self) -> bool {
        self.0.halted.is_cancelled()
    }

    /// Stops everything where it is, and records nothing more.
    pub async fn halt(&self) {
        self.0.halt();
        self.quiet().await;
    }

    /// Kills the actor of a member or, with none, of the team. Says whether there was one.
    pub async fn kill(&self, key: &TeamKey, member: Option<&str>) -> bool {
        let cell = self.0.cell(key);
        let Some(member) = member else { return cell.kill() };
        let (respond, killed) = oneshot::channel();
        cell.push(Input::Kill(member.into(), respond));
        killed.await.unwrap_or(false)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.0.halt();
    }
}
