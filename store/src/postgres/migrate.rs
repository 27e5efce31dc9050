//! Making the tables, and bringing them up to date.
//!
//! The version is kept in a table of Troupe's own, so that an application can keep its migrations in the same schema.

use sqlx::{Connection, Executor, PgConnection, query, query_scalar};

use super::database::Database;
use crate::StoreError;

/// One for each version, from 1. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("sql/1.sql")];

/// Fails for a user who lacks any right that a worker needs, and changes nothing.
const PROBE: &str = "SELECT nextval('troupe_tokens'); \
    INSERT INTO troupe_logs (name, format, owner) SELECT name, format, owner FROM troupe_logs WHERE false; \
    INSERT INTO troupe_letters (log, request) SELECT log, request FROM troupe_letters WHERE false; \
    INSERT INTO troupe_pages SELECT * FROM troupe_pages WHERE false; \
    INSERT INTO troupe_checkpoints SELECT * FROM troupe_checkpoints WHERE false; \
    UPDATE troupe_logs SET len = 0 WHERE false; UPDATE troupe_letters SET answer = NULL WHERE false; \
    UPDATE troupe_checkpoints SET epoch = 0 WHERE false; \
    DELETE FROM troupe_logs WHERE false; DELETE FROM troupe_letters WHERE false; DELETE FROM troupe_workers WHERE false; \
    DELETE FROM troupe_pages WHERE false; DELETE FROM troupe_checkpoints WHERE false";

pub(super) async fn migrate(
    database: &Database,
    connection: &mut PgConnection,
    create: bool,
) -> Result<(), StoreError> {
    let (place, explain) = (&database.place, |error| database.explain(error));
    let encoding: String = query_scalar("SHOW server_encoding").fetch_one(&mut *connection).await.map_err(explain)?;
    if !matches!(&*encoding, "UTF8" | "SQL_ASCII") {
        return Err(StoreError::Unusable(format!("{place} has the encoding {encoding}; use a database in UTF8")));
    }
    // With no schema in reach, a store that is there would pass for a missing one.
    if query_scalar("SELECT current_schema IS NULL").fetch_one(&mut *connection).await.map_err(explain)? {
        let message = format!("{place} has no schema on its search_path; create one, and grant its user USAGE on it");
        return Err(StoreError::Unusable(message));
    }
    let mut found = version(connection).await.map_err(explain)?;
    if found == 0 && !create {
        return Err(StoreError::Missing(place.into()));
    } else if found < MIGRATIONS.len() {
        found = upgrade(connection).await.map_err(explain)?;
    }
    if found > MIGRATIONS.len() {
        let known = MIGRATIONS.len();
        let message =
            format!("{place} has schema version {found}, and this Troupe knows up to {known}; upgrade Troupe");
        return Err(StoreError::Unusable(message));
    }
    connection.execute(PROBE).await.map(drop).map_err(explain)
}

async fn version(connection: &mut PgConnection) -> sqlx::Result<usize> {
    // The catalogue is read as a table, because a cached lookup could miss what another worker has just made.
    let exists = "SELECT EXISTS (SELECT FROM pg_tables WHERE tablename = 'troupe_schema' AND schemaname = ANY (current_schemas(false)))";
    if !query_scalar::<_, bool>(exists).fetch_one(&mut *connection).await? {
        return Ok(0);
    }
    let version: i32 =
        query_scalar("SELECT coalesce(max(version), 0) FROM troupe_schema").fetch_one(connection).await?;
    Ok(version as usize)
}

/// Returns the version that it found, once other workers that were upgrading had finished.
async fn upgrade(connection: &mut PgConnection) -> sqlx::Result<usize> {
    let mut transaction = connection.begin().await?;
    transaction.execute("SELECT pg_advisory_xact_lock(hashtext('troupe_schema'))").await?;
    let found = version(&mut transaction).await?;
    if found == 0 {
        transaction.execute("CREATE TABLE troupe_schema (version integer PRIMARY KEY)").await?;
    }
    for (version, migration) in (1..).zip(MIGRATIONS).skip(found) {
        transaction.execute(migration).await?;
        query("INSERT INTO troupe_schema VALUES ($1)").bind::<i32>(version).execute(&mut *transaction).await?;
    }
    transaction.commit().await.map(|()| found)
}
