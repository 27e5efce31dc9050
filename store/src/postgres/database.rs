//! Reaching the database, and telling a passing failure from a lasting one.

use std::{fs::File, sync::Arc, time::Duration};

use sqlx::{
    ConnectOptions, Connection, Executor, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions, PgSslMode},
};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::StoreError;

/// Connections for reads and letters. Writes, the lease and notifications have five more.
const POOL: u32 = 6;
/// How long connecting may take.
const CONNECTING: Duration = Duration::from_secs(5);
/// A statement that takes longer than this is taken to have lost its connection.
pub(super) const STATEMENT: Duration = Duration::from_secs(60);
/// A connection that has been idle for this long is tried before it is trusted, and has as long to answer.
pub(super) const IDLE: Duration = Duration::from_secs(2);
/// How long a read goes on trying, and the pause between any two tries.
const PATIENCE: Duration = Duration::from_secs(3);
pub(super) const PAUSE: Duration = Duration::from_millis(100);

/// What may follow a URL's `?`.
const PARAMETERS: [&str; 12] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "options",
    "application_name",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
];

/// Plans are made once, perhaps while the tables are still empty, and must stay good as they grow. And nothing may be
/// acknowledged before it is on disk, whatever the server's default.
const SESSION: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; \
    SET plan_cache_mode = force_generic_plan; SET default_transaction_isolation = 'read committed'; \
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
        let options = read_url(url).map_err(StoreError::Unusable)?.disable_statement_logging();
        let options =
            if options.get_application_name().is_none() { options.application_name("troupe") } else { options };
        let (user, host, port) = (options.get_username(), options.get_host(), options.get_port());
        let place = format!("postgres://{user}@{host}:{port}/{}", options.get_database().unwrap_or(user));
        let pool = PgPoolOptions::new()
            .max_connections(POOL)
            .acquire_timeout(PATIENCE)
            .test_before_acquire(false)
            .before_acquire(|connection, kept| {
                Box::pin(async move { check(connection, kept.idle_for).await.map(|()| true) })
            })
            // The pool's own check has no time limit, so a connection that has gone silent would keep its place for good.
            .after_release(|connection, _| Box::pin(async { within(IDLE, connection.ping()).await.map(|()| true) }))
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
            Some("28000" | "28P01") => {
                "; check the user and the password, which is percent-encoded in a URL and can also be in PGPASSWORD"
            }
            Some("3D000") => "; create that database, or name another",
            Some("42501" | "3F000") => {
                "; its user needs CREATE on a schema to set the store up, and then all rights on what is named troupe_*"
            }
            Some("25006") => "; name the primary, not a replica",
            // The handshake's faults come as invalid data.
            None if matches!(error, sqlx::Error::Tls(_) | sqlx::Error::Io(_)) => {
                "; check sslmode, that sslrootcert signed the server's certificate, and that the certificate names this host"
            }
            _ => "",
        };
        StoreError::Unusable(format!("can't use {place}: {cause}{fix}"))
    }

    /// Runs a task until the store is closed.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(task));
    }
}

/// The fault repeats nothing of the URL, since a password that is out of place may be in any part of it.
fn read_url(url: &str) -> Result<PgConnectOptions, String> {
    let malformed = "the PostgreSQL URL is malformed; write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, \
        and percent-encode any of `/?#@%` in the password";
    let url = Url::parse(url).map_err(|_| malformed)?;
    // Either is what is left of a password or of the parameters when they begin or end in the wrong place.
    if url.path().contains(['@', '=']) || url.fragment().is_some() {
        return Err(malformed.into());
    }
    for (name, value) in url.query_pairs() {
        // The driver would log it and go on, and so a misspelt `sslmode` would turn the checks off.
        if !PARAMETERS.contains(&&*name) {
            return Err(format!(
                "the PostgreSQL URL has a parameter that is not supported; it can have {}; percent-encode any of `/?#@%` in the password",
                PARAMETERS.join(", ")
            ));
        } else if name == "sslmode" && value.parse::<PgSslMode>().is_err() {
            return Err(
                "the PostgreSQL URL's sslmode must be disable, prefer, require, verify-ca or verify-full".into()
            );
        } else if matches!(&*name, "sslrootcert" | "sslcert" | "sslkey") {
            File::open(&*value).map_err(|error| format!("can't read the file that the URL's {name} names: {error}"))?;
        }
    }
    let options = PgConnectOptions::from_url(&url).map_err(|_| malformed)?;
    // The whole login was percent-encoded, so the password would be shown as part of the user's name.
    if options.get_username().contains(':') {
        return Err(malformed.into());
    }
    // As in libpq, a root certificate that is given is not ignored.
    let has_root = url.query_pairs().any(|(name, _)| name == "sslrootcert");
    Ok(match options.get_ssl_mode() {
        PgSslMode::Require if has_root => options.ssl_mode(PgSslMode::VerifyCa),
        _ => options,
    })
}

/// Fails if a connection has been closed, or has gone silent, while it was idle.
pub(super) async fn check(connection: &mut PgConnection, idle_for: Duration) -> sqlx::Result<()> {
    if idle_for < IDLE { Ok(()) } else { within(IDLE, connection.ping()).await }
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
