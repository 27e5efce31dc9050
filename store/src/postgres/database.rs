//! Reaching the database, and telling a passing failure from a lasting one.

use std::{str::FromStr, sync::Arc, time::Duration};

use sqlx::{
    ConnectOptions, Connection, Executor, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::StoreError;

/// Connections for reads and letters. Writes, the lease and notifications have five more.
const POOL: u32 = 6;
/// How long connecting may take.
const CONNECTING: Duration = Duration::from_secs(5);
/// A statement that takes longer than this is taken to have lost its connection.
const STATEMENT: Duration = Duration::from_secs(60);
/// How long a read goes on trying, and the pause between any two tries.
const PATIENCE: Duration = Duration::from_secs(3);
pub(super) const PAUSE: Duration = Duration::from_millis(100);

/// Plans are made once, perhaps while the tables are still empty, and must stay good as they grow. And nothing may be
/// acknowledged before it is on disk, whatever the server's default.
const SESSION: &str = "SET enable_seqscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan; \
    SET default_transaction_isolation = 'read committed'; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) struct Database {
    options: PgConnectOptions,
    /// Where it is, with no password.
    pub(super) place: String,
    pub(super) pool: PgPool,
    pub(super) closed: CancellationToken,
}

impl Database {
    /// The database at `url`, and a first connection to it.
    pub(super) async fn reach(url: &str) -> Result<(Arc<Self>, PgConnection), StoreError> {
        // The parser's own message could quote a password that is out of place.
        let malformed = || {
            StoreError::Unusable(
            "the PostgreSQL URL is malformed; write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, \
             and percent-encode any of `/?#@` in the password".into(),
        )
        };
        let options = PgConnectOptions::from_str(url).map_err(|_| malformed())?.disable_statement_logging();
        // An `@` after the host means that part of a password has been read as the host, the port or the database.
        if url.split_once("://").and_then(|(_, rest)| Some(&rest[rest.find(['/', '?', '#'])?..])).is_some_and(misplaced)
        {
            return Err(malformed());
        }
        let options =
            if options.get_application_name().is_none() { options.application_name("troupe") } else { options };
        let (user, host, port) = (options.get_username(), options.get_host(), options.get_port());
        let place = format!("postgres://{user}@{host}:{port}/{}", options.get_database().unwrap_or(user));
        let pool = PgPoolOptions::new()
            .max_connections(POOL)
            .acquire_timeout(PATIENCE)
            .test_before_acquire(false)
            .after_connect(|connection, _| Box::pin(async { connection.execute(SESSION).await.map(drop) }))
            .connect_lazy_with(options.clone());
        let database = Self { options, place, pool, closed: CancellationToken::new() };
        let first = database.connect().await.map_err(|error| database.explain(error))?;
        Ok((Arc::new(database), first))
    }

    /// A connection outside the pool.
    pub(super) async fn connect(&self) -> sqlx::Result<PgConnection> {
        let connect = async {
            let mut connection = PgConnection::connect_with(&self.options).await?;
            connection.execute(SESSION).await.map(|_| connection)
        };
        within(CONNECTING, connect).await
    }

    /// Runs a statement that is safe to repeat, until it succeeds or has failed for a few seconds.
    pub(super) async fn read<T, F>(&self, statement: impl Fn() -> F) -> Result<T, StoreError>
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match in_time(statement()).await {
                // Each connection that a restart has broken fails once.
                Err(error) if is_passing(&error) && Instant::now() < deadline => sleep(PAUSE).await,
                done => return done.map_err(|error| self.explain(error)),
            }
        }
    }

    pub(super) fn explain(&self, error: sqlx::Error) -> StoreError {
        let place = &self.place;
        let (code, cause) = match &error {
            sqlx::Error::PoolClosed => return StoreError::closed(),
            sqlx::Error::PoolTimedOut => (None, "it takes no connection".into()),
            sqlx::Error::Io(error) => (None, error.to_string()),
            sqlx::Error::Database(error) => (error.code(), error.message().into()),
            error => (None, error.to_string()),
        };
        let fix = match code.as_deref() {
            _ if is_passing(&error) => return StoreError::Unreachable(format!("{place}: {cause}")),
            Some("28000" | "28P01") => "; check the user and the password, which can also be in PGPASSWORD",
            Some("3D000") => "; create that database, or name another",
            Some("42501" | "3F000") => {
                "; its user needs CREATE on a schema to set the store up, and then all rights on what is named troupe_*"
            }
            Some("25006") => "; name the primary, not a replica",
            _ => "",
        };
        StoreError::Unusable(format!("can't use {place}: {cause}{fix}"))
    }

    /// Runs a task until the store is closed.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(task));
    }
}

/// Whether what follows a URL's host has an `@` that is not the value of a parameter.
fn misplaced(after_host: &str) -> bool {
    after_host.split('=').next().is_some_and(|start| start.contains('@')) || after_host.contains('#')
}

pub(super) async fn in_time<T>(statement: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    within(STATEMENT, statement).await
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(limit, work).await.map_err(std::io::Error::from)?
}

/// Broken connections, rollbacks, a lack of resources, and a server that is stopping or starting.
fn is_passing(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(error) => error.kind() != std::io::ErrorKind::InvalidData,
        sqlx::Error::PoolTimedOut | sqlx::Error::Protocol(_) => true,
        sqlx::Error::Database(error) => {
            error.code().is_some_and(|code| ["08", "40", "53", "57"].iter().any(|class| code.starts_with(class)))
        }
        _ => false,
    }
}
