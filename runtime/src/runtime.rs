//! The runtime, and its builder.

use std::{any::Any, fmt, path::Path, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use troupe_actors::{Host, Options, TeamKey};

use crate::{
    Capacity, Error, Lead, Listed, Load, OpenOptions, RunStatus, SetupError, Store, StoreError, Team, Text,
    api::{Address, Link, Operation, Response, extract},
    socket::{Client, Holder, Listening},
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
///
/// ```
/// use troupe::{Agent, Runtime};
///
/// # async fn serve(lead: Agent) -> Result<(), troupe::Error> {
/// let runtime = Runtime::builder().lead(lead).open(".troupe").await?;
/// // Takes up the runs that the last process left unfinished.
/// runtime.resume_all().await?;
///
/// let team = runtime.tenant("acme").team("lead", "ticket-42").await?;
/// println!("{}", team.run("Why did the build fail?").await?.text());
/// runtime.shutdown().await;
/// # Ok(()) }
/// ```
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
    listening: Listening,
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

    /// Answers [`Runtime::connect`] from this user's other processes, on a Unix socket in the store's folder.
    ///
    /// It does nothing for a store with no folder. If the socket can't be made, that is logged as a warning.
    pub fn socket(self) -> Self {
        Self { listening: Listening::ForAll, ..self }
    }

    /// As [`Builder::socket`], but runs only this team for those who call. Writes to other teams are only recorded.
    ///
    /// Use it when the store's other teams may have leads of the same name with other definitions.
    pub fn socket_for(self, tenant: &str, team: &str) -> Self {
        Self { listening: Listening::For { tenant: tenant.into(), team: team.into() }, ..self }
    }

    /// Opens the store in a folder or at a `postgres://` URL, and makes it if there is none.
    ///
    /// If another process holds the folder, this waits up to 30 seconds for it to let go.
    pub async fn open(self, place: impl AsRef<Path>) -> Result<Runtime, Error> {
        // Definitions are checked first, so that a mistake in them makes no store.
        let checked = self.checked(Some(place.as_ref()).filter(|place| Store::url(place).is_none()))?;
        Runtime::holding(Store::open(place, OpenOptions::default()).await?, checked)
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
        let checked = self.checked(store.dir())?;
        Runtime::holding(store, checked)
    }

    fn checked(self, store_dir: Option<&Path>) -> Result<(Options, Listening), SetupError> {
        let Self { leads, listening, mut options } = self;
        let fault = |message| Err(SetupError { path: Vec::new(), message });
        let Capacity { model_calls, tool_calls, loaded_teams, .. } = options.capacity;
        if model_calls.min(tool_calls).min(loaded_teams) == 0 {
            return fault("each of the runtime's caps must be positive".into());
        }
        for (place, lead) in leads.iter().enumerate() {
            if leads[..place].iter().any(|earlier| earlier.name() == lead.name()) {
                return fault(format!("duplicate_name: two leads are named `{}`; rename one", lead.name()));
            }
        }
        options.leads = leads.into_iter().map(|lead| lead.build_for(store_dir)).collect::<Result<_, _>>()?;
        Ok((options, listening))
    }
}

impl Runtime {
    /// A builder with no leads.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Reaches the store in a folder without holding it. It makes no store, and runs no member.
    ///
    /// Each call goes to the process that holds the store, if that has a [socket](Builder::socket). With no holder the
    /// store is opened for a moment: a write is then only recorded, and [`Team::wait`] returns at once.
    ///
    /// If the holder stops during a call, a read or a follower goes on by itself, and a write is refused
    /// `outcome_unknown`. A holder that can't be asked is waited for, for 5 seconds, or by a follower without end.
    /// [`Runtime::shutdown`] leaves the holder running.
    ///
    /// Given a `postgres://` URL, it is a runtime with no leads on that store.
    pub async fn connect(dir: impl AsRef<Path>) -> Result<Self, Error> {
        Self::connect_within(dir, OpenOptions::WAIT).await
    }

    /// Connects, with this long for each call to wait for a holder that can't be asked.
    pub async fn connect_within(dir: impl AsRef<Path>, wait: Duration) -> Result<Self, Error> {
        if Store::url(dir.as_ref()).is_some() {
            return Self::builder().on(Store::open(dir, OpenOptions::new().create(false)).await?);
        }
        let absolute = std::path::absolute(&dir).map_err(StoreError::from)?;
        let runtime = Self::new(Link::Remote(Arc::new(Client::new(absolute, wait))));
        match runtime.list(None, 0).await {
            Err(Error::Store(StoreError::Missing(_))) => Err(StoreError::Missing(dir.as_ref().into()).into()),
            listed => listed.map(|_| runtime),
        }
    }

    fn holding(store: Store, (options, listening): (Options, Listening)) -> Result<Self, Error> {
        Ok(Self::new(Link::Local(Arc::new(Holder::new(store, options, listening)?))))
    }

    fn new(link: Link) -> Self {
        Self { link, tenant: "local".into(), principal: "operator".into() }
    }

    /// The host, if this runtime holds its store.
    pub(crate) fn host(&self) -> Option<&Host> {
        match &self.link {
            Link::Local(holder) => Some(&holder.host),
            Link::Remote(_) => None,
        }
    }

    pub(crate) fn weak_host(&self) -> std::sync::Weak<Host> {
        match &self.link {
            Link::Local(holder) => Arc::downgrade(&holder.host),
            Link::Remote(_) => std::sync::Weak::new(),
        }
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
        if self.host().is_some_and(|host| host.lead(lead).is_none()) {
            return Err(Error::UnknownLead(lead.into()));
        }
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
    ///
    /// On PostgreSQL this makes the runtime a worker: it takes the runs that no other worker has, up to its cap on loaded
    /// teams, and goes on doing so until it shuts down.
    pub async fn resume_all(&self) -> Result<Vec<Team>, Error> {
        let host = self
            .host()
            .ok_or_else(|| Error::Invalid("only the runtime that holds a store resumes its teams".into()))?;
        let handle = |key: &TeamKey| self.tenant(key.tenant()).existing(key.team());
        if let Some(cluster) = host.store().cluster() {
            return Ok(host.claim(&**cluster).await?.iter().map(handle).collect());
        }
        let (mut resumed, mut after) = (Vec::new(), None);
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
                    Ok(()) => resumed.push(handle(&key)),
                    Err(Error::ShutDown) => return Err(Error::ShutDown),
                    Err(_) => {}
                }
            }
        }
    }

    /// The names of the registered leads, in order.
    pub fn leads(&self) -> Vec<Text> {
        self.host().map(Host::leads).unwrap_or_default()
    }

    /// How much is going on now in this process.
    pub fn load(&self) -> Load {
        self.host().map(Host::load).unwrap_or_default()
    }

    /// Begins nothing new, gives calls in flight 10 seconds to finish, and closes the store. Every team can be resumed.
    pub async fn shutdown(&self) {
        self.shutdown_within(GRACE).await;
    }

    /// Shuts down, with this long for calls in flight.
    pub async fn shutdown_within(&self, grace: Duration) {
        match &self.link {
            Link::Local(holder) => holder.shutdown(grace).await,
            Link::Remote(client) => client.leave().await,
        }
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
