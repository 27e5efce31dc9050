//! A schema of its own for one run on PostgreSQL, and what the database counts meanwhile.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use sqlx::{AssertSqlSafe, Connection, PgConnection, query_as, query_scalar, raw_sql};
use troupe::Store;

/// The time and the log are the whole database's, so nothing else should be using it.
const COUNTERS: &str = "SELECT (SELECT active_time * 1000 FROM pg_stat_database WHERE datname = current_database()), \
    (pg_current_wal_insert_lsn() - '0/0')::float8, \
    (SELECT coalesce(sum(pg_total_relation_size(oid)), 0)::float8 FROM pg_class \
        WHERE relkind = 'r' AND relnamespace = current_schema::regnamespace)";

/// Runs `work` on `store`. On PostgreSQL that is a new schema, which is dropped afterwards.
pub(crate) async fn on_empty<T>(
    store: Option<&Path>,
    work: impl AsyncFnOnce(Option<&Path>) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let Some(url) = store.and_then(Store::url) else { return work(store).await };
    let (schema, joint) = (format!("troupe_bench_{:x}", fastrand::u64(..)), if url.contains('?') { '&' } else { '?' });
    let mut connection = PgConnection::connect(url).await?;
    raw_sql(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).execute(&mut connection).await?;
    let done = work(Some(&PathBuf::from(format!("{url}{joint}options=-csearch_path={schema}")))).await;
    raw_sql(AssertSqlSafe(format!("DROP SCHEMA {schema} CASCADE"))).execute(&mut connection).await?;
    done
}

/// Microseconds spent in statements, bytes of write-ahead log, and bytes of tables with their indexes.
///
/// It waits until no store is open, since a connection's time is only sure to be counted once it has ended.
pub(crate) async fn counters(url: &str) -> anyhow::Result<[f64; 3]> {
    let open = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'troupe' AND datname = current_database())";
    let mut connection = PgConnection::connect(url).await?;
    let closed = async {
        while query_scalar(open).fetch_one(&mut connection).await? {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        anyhow::Ok(())
    };
    tokio::time::timeout(Duration::from_secs(10), closed).await.context("a worker is using the database")??;
    Ok(query_as::<_, (f64, f64, f64)>(COUNTERS).fetch_one(&mut connection).await?.into())
}
