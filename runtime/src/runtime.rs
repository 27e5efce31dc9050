//! The runtime, and its builder.

use std::{any::Any, fmt, path::Path, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use troupe_actors::{Host, Options, TeamKey};

use crate::{
    Capacity, Error, Lead, Listed, Load, OpenOptions, RunStatus, SetupError, Store, Team, Text,
    api::{Address, Link, Operation, Response, extract},
    testing::Clock,
};

/// How long calls in flight have to finish at shutdown.
const GRACE: Duration = Duration::from_secs(10);
/// How many teams [`Runtime::resume_all`] loads at once, and lists at once.
const RESUMING: (usize, usize) = (16, 1024);

/// Runs teams on one store. Clones share it.
///
/// Once the last clone and the last [`Team`] are dropped, its teams stop where they are, as if the process had died.
/// [`Runtime::shutdown`] lets calls in flight finish first.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) link: Link,
    tenant: Text,
    principal: Text,
}

/// Makes a [`Runtime`].
#[derive(Default)]
#[must_use]
pub struct Builder {
    leads: Vec<Lead>,
    pub(crate) options: Options,
}

impl Builder {
    /// Registers a lead, so that its teams can be run and resumed.
    pub fn lead(mut self, lead: impl Into<Lead>) -> Self {
        self.leads.push(lead.into());
        self
    }

    /// Gives tools and guardrails a value, which they get by its type from their context. It is never stored.
    pub fn state(mut self, state: impl Any + Send + Sync) -> Self {
        self.options.surroundings.state.push(Arc::new(state));
        self
    }

    /// Sets the caps across all teams.
    pub fn capacity(mut self, capacity: Capacity) -> Self {
        self.options.capacity = capacity;
        self
    }

    /// Sets the clock that timeouts, backoff and time budgets go by.
    pub fn clock(mut self, clock: &Clock) -> Self {
        self.options.clock = clock.clone();
        self
    }

    /// Opens the store in a folder, and makes it if there is none.
    pub async fn open(self, dir: impl AsRef<Path>) -> Result<Runtime, Error> {
        // Definitions are checked first, so that a mistake in them makes no store.
        let options = self.checked()?;
        Ok(Runtime::new(Store::open(dir, OpenOptions::default()).await?, options))
    }

    /// Uses a new store that is only in memory.
    pub fn in_memory(self) -> Result<Runtime, Error> {
        self.on(Store::memory())
    }

    /// Uses a store that is already open.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn on(self, store: Store) -> Result<Runtime, Error> {
        Ok(Runtime::new(store, self.checked()?))
    }

    fn checked(self) -> Result<Options, SetupError> {
        let Self { leads, mut options } = self;
        let fault = |message| Err(SetupError { path: Vec::new(), message });
        let Capacity { model_calls, tool_calls, loaded_teams } = options.capacity;
        if model_calls.min(tool_calls).min(loaded_teams) == 0 {
            return fault("each of the runtime's caps must be positive".into());
        }
        for (place, lead) in leads.iter().enumerate() {
            if leads[..place].iter().any(|earlier| earlier.name() == lead.name()) {
                return fault(format!("duplicate_name: two leads are named `{}`; rename one", lead.name()));
            }
        }
        options.leads = leads.into_iter().map(Lead::build).collect::<Result<_, _>>()?;
        Ok(options)
    }
}

impl Runtime {
    /// A builder with no leads.
    pub fn builder() -> Builder {
        Builder::default()
    }

    fn new(store: Store, options: Options) -> Self {
        Self {
            link: Link::Local(Arc::new(Host::new(store, options))),
            tenant: "local".into(),
            principal: "operator".into(),
        }
    }

    pub(crate) fn host(&self) -> &Host {
        let Link::Local(host) = &self.link;
        host
    }

    pub(crate) fn weak_host(&self) -> std::sync::Weak<Host> {
        let Link::Local(host) = &self.link;
        Arc::downgrade(host)
    }

    /// The same runtime, seeing only this tenant's teams. The default tenant is `local`.
    pub fn tenant(&self, tenant: &str) -> Self {
        Self { tenant: tenant.into(), ..self.clone() }
    }

    /// The same runtime, logging its calls under this principal. The default is `operator`.
    pub fn principal(&self, principal: &str) -> Self {
        Self { principal: principal.into(), ..self.clone() }
    }

    fn handle(&self, team: &str, lead: Option<&str>) -> Team {
        let (tenant, principal, team, lead) =
            (self.tenant.clone(), self.principal.clone(), team.into(), lead.map(Into::into));
        Team {
            link: self.link.clone(),
            address: Address { tenant, principal, team, lead, history: Arc::default(), key: None },
        }
    }

    /// The team with this name, under the registered lead `lead`. A new one is made by its first call.
    pub async fn team(&self, lead: &str, name: &str) -> Result<Team, Error> {
        self.host().lead(lead).ok_or_else(|| Error::UnknownLead(lead.into()))?;
        let team = self.handle(name, Some(lead));
        team.key().map(|_| team)
    }

    /// The team with this name, whatever its lead. If there is none, its calls are [`Error::UnknownTeam`].
    pub fn existing(&self, name: &str) -> Team {
        self.handle(name, None)
    }

    /// Up to `limit` of the tenant's teams whose names come after `after`, in order of name.
    pub async fn list(&self, after: Option<&str>, limit: usize) -> Result<Vec<Listed>, Error> {
        let Team { link, address } = self.existing("");
        let list = Operation::List { after: after.map(Into::into), limit };
        Ok(extract!(link.perform(&address, list).await?, Response::Teams(teams) => teams)??)
    }

    /// Takes up every run, of every tenant, that was running when its process stopped, and returns their teams.
    ///
    /// It loads a few at a time and waits for none to finish. Runs that are parked or stopped stay so, and a team whose
    /// lead is not registered is left untouched. So is a damaged one, which is logged as an error.
    pub async fn resume_all(&self) -> Result<Vec<Team>, Error> {
        let (host, mut resumed, mut after) = (self.host(), Vec::new(), None);
        loop {
            let page = host.list(None, after.as_ref(), RESUMING.1).await?;
            let Some((last, _)) = page.last() else { return Ok(resumed) };
            after = Some(last.clone());
            let unfinished = page
                .into_iter()
                .filter(|(_, team)| team.status == RunStatus::Running && host.lead(&team.lead).is_some());
            let keys: Vec<TeamKey> = unfinished.map(|(key, _)| key).collect();
            let mut loading =
                stream::iter(keys).map(|key| async { (host.take_up(&key).await, key) }).buffered(RESUMING.0);
            while let Some((loaded, key)) = loading.next().await {
                match loaded {
                    Ok(()) => resumed.push(self.tenant(key.tenant()).existing(key.team())),
                    Err(Error::ShutDown) => return Err(Error::ShutDown),
                    Err(_) => {}
                }
            }
        }
    }

    /// How much is going on now.
    pub fn load(&self) -> Load {
        self.host().load()
    }

    /// Begins nothing new, gives calls in flight 10 seconds to finish, and closes the store. Every team can be resumed.
    pub async fn shutdown(&self) {
        self.shutdown_within(GRACE).await;
    }

    /// Shuts down, with this long for calls in flight.
    pub async fn shutdown_within(&self, grace: Duration) {
        self.host().shutdown(grace).await;
        self.host().store().close().await;
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime")
            .field("tenant", &self.tenant)
            .field("principal", &self.principal)
            .finish_non_exhaustive()
    }
}
