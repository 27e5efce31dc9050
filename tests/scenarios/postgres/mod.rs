//! Several workers on a real PostgreSQL. These are opt-in: `.ci/postgres cargo test -- --ignored postgres::`.

mod chaos;
mod fleet;
mod jobs;
mod leases;
mod letters;
mod lost_replies;
mod outages;
mod plans;
mod proxy;
mod sharing;
mod starting;

use std::{sync::Arc, time::Instant};

use futures_util::{StreamExt, TryStreamExt};
use parking_lot::RwLock;
use sqlx::{AssertSqlSafe, Executor, PgPool, Postgres};
use troupe_store::Cluster;

use self::proxy::Proxy;
use crate::{harness::*, real::ledger::calls_with_key};

/// So long that nothing can be waiting for it to end.
const LONG_LEASE: Duration = Duration::from_secs(600);
/// Short enough to wait for, and long enough to be kept on a busy machine.
const SHORT_LEASE: Duration = Duration::from_secs(2);

/// Tests share the server, except that one which stops it has it alone.
static SERVER: RwLock<()> = RwLock::new(());

/// `#[apply(on_postgres!)]` makes an opt-in scenario, whose deadline starts once it is its turn at the server.
macro_rules! on_postgres {
    (async fn $name:ident() $body:block) => {
        #[test]
        #[ignore = "needs PostgreSQL"]
        fn $name() {
            let _shared = SERVER.read();
            perform(Box::pin(async $body));
        }
    };
}
use on_postgres;

/// Tells the server to `stop`, `start` or `restart`, as in a crash. The caller must have [`SERVER`] alone.
async fn server(order: &str) {
    let control = std::env::var("TROUPE_TEST_PG_CTL").expect("run this under .ci/postgres");
    assert!(tokio::process::Command::new(control).arg(order).status().await.unwrap().success());
}

/// Waits for something that nothing announces, such as the end of a lease.
async fn until(mut holds: impl AsyncFnMut() -> bool) {
    while !holds().await {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn open(url: &str, lease: Duration) -> Store {
    Store::open(url, OpenOptions::new().lease(lease)).await.unwrap()
}

/// A runtime that claims teams.
async fn worker_on(store: &Store, builder: Builder) -> Runtime {
    let runtime = builder.on(store.clone()).unwrap();
    runtime.resume_all().await.unwrap();
    runtime
}

fn led_by(lead: impl Into<Lead>) -> Builder {
    Runtime::builder().lead(lead)
}

fn cluster(store: &Store) -> &Arc<dyn Cluster> {
    store.cluster().unwrap()
}

async fn team(runtime: &Runtime) -> Team {
    runtime.team("lead", "t").await.unwrap()
}

async fn feed(team: &Team) -> Vec<Item> {
    team.events(None).try_collect().await.unwrap()
}

/// Follows a team, which drives nothing, up to the first such event. Returns all that it saw.
async fn follow_until(team: Team, is_last: impl Fn(&Event) -> bool) -> Vec<Item> {
    let (mut items, mut seen) = (std::pin::pin!(team.follow(None)), Vec::<Item>::new());
    while !seen.last().is_some_and(|item| is_last(&item.event)) {
        seen.push(items.next().await.expect("the team closed").unwrap());
    }
    seen
}

fn ends_run(event: &Event) -> bool {
    matches!(event, Event::RunEnded { .. })
}

/// A schema of its own, in the database that `TROUPE_TEST_POSTGRES` names.
struct Database {
    url: String,
    pool: PgPool,
}

impl Database {
    async fn new() -> Self {
        let url = std::env::var("TROUPE_TEST_POSTGRES").expect("run this under .ci/postgres");
        let schema = format!("test_{:x}", fastrand::u64(..));
        let url = format!("{url}?options=-csearch_path%3D{schema}");
        let database = Self { pool: PgPool::connect_lazy(&url).unwrap(), url };
        database.execute(&format!("CREATE SCHEMA {schema}")).await;
        database
    }

    async fn execute(&self, sql: &str) {
        self.pool.execute(AssertSqlSafe(sql)).await.unwrap();
    }

    async fn rows<T>(&self, sql: &str) -> Vec<T>
    where
        T: for<'row> sqlx::FromRow<'row, <Postgres as sqlx::Database>::Row> + Send + Unpin,
    {
        sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&self.pool).await.unwrap()
    }

    async fn number(&self, sql: &str) -> i64 {
        self.rows::<(i64,)>(sql).await[0].0
    }

    /// A runtime that claims no team by itself.
    async fn runtime(&self, builder: Builder) -> Runtime {
        builder.on(open(&self.url, LONG_LEASE).await).unwrap()
    }

    async fn worker(&self, lead: impl Into<Lead>) -> Runtime {
        worker_on(&open(&self.url, LONG_LEASE).await, led_by(lead)).await
    }

    /// A worker with a short lease, which soon notices that another's has run out.
    async fn heir(&self, builder: Builder) -> Runtime {
        worker_on(&open(&self.url, SHORT_LEASE).await, builder).await
    }

    /// Checks every team against the kit's invariants.
    async fn audit(&self) {
        Harness::on(&open(&self.url, LONG_LEASE).await, Runtime::builder).unwrap().check().await.unwrap();
    }
}
