//! Several workers on a real PostgreSQL. These are opt-in: `.ci/postgres cargo test -- --ignored postgres::`.

mod sharing;

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use crate::harness::*;

/// A schema of its own, in the database that `TROUPE_TEST_POSTGRES` names.
struct Database {
    url: String,
}

impl Database {
    async fn new() -> Self {
        let url = std::env::var("TROUPE_TEST_POSTGRES").expect("run this under .ci/postgres");
        let schema = format!("test_{:x}", fastrand::u64(..));
        let database = Self { url: format!("{url}?options=-csearch_path%3D{schema}") };
        database.execute(&format!("CREATE SCHEMA {schema}")).await;
        database
    }

    async fn execute(&self, sql: &str) {
        PgConnection::connect(&self.url).await.unwrap().execute(AssertSqlSafe(sql)).await.unwrap();
    }

    /// A runtime that claims no team by itself. Its lease is so long that nothing here can be waiting for it to end.
    async fn runtime(&self, builder: Builder) -> Runtime {
        builder.on(Store::open(&self.url, OpenOptions::new().lease(10 * MINUTE)).await.unwrap()).unwrap()
    }

    async fn worker(&self, lead: impl Into<Lead>) -> Runtime {
        let runtime = self.runtime(Runtime::builder().lead(lead)).await;
        runtime.resume_all().await.unwrap();
        runtime
    }
}
