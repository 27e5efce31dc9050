//! What statements cost once the store has outgrown the plans that were made for it.

use troupe_store::{Answer, Append, Backend, Tap};

use super::*;

const LOGS: i64 = 20_000;

struct Untouched;

impl Tap for Untouched {
    fn append<'a>(&'a self, backend: &'a dyn Backend, append: Append) -> Answer<'a, ()> {
        backend.append(append)
    }
}

/// Makes every kind of statement: a team is made, sent a letter, handed over, followed, listed and deleted.
async fn life_of_a_team(name: &str, owner: &Store, other: &Runtime) {
    let first = led_by(stuck("lead")).on(owner.clone()).unwrap();
    first.team("lead", name).await.unwrap().submit("Go.").await.accepted();
    let afar = other.existing(name);
    afar.send("lead", "Hello.").await.accepted();
    first.shutdown_within(Duration::ZERO).await;
    owner.own(&format!("local/{name}").into()).await.unwrap().release().await;
    follow_until(afar.clone(), ends_run).await;
    quiet(other).await;
    assert_eq!(other.list(None, 1).await.unwrap().len(), 1);
    afar.delete().await.unwrap();
}

#[apply(on_postgres!)]
async fn no_statement_reads_the_whole_store_though_it_was_planned_for_an_empty_one() {
    let database = Database::new().await;
    let name = format!("plans{}", fastrand::u64(..));
    let url = format!("{}&application_name={name}", database.url);
    let (owner, other) = (open(&url, LONG_LEASE).await, open(&url, LONG_LEASE).await);
    for table in ["logs", "pages", "checkpoints", "letters"] {
        database.execute(&format!("ALTER TABLE troupe_{table} SET (autovacuum_enabled = off)")).await;
        database.execute(&format!("VACUUM ANALYZE troupe_{table}")).await;
    }
    // A runtime that shuts down leaves a tapped store open.
    let (kept_open, worker) = (owner.tapped(Untouched), worker_on(&other, led_by(saying("lead", "End."))).await);
    life_of_a_team("a", &kept_open, &worker).await;

    let grow = format!(
        "INSERT INTO troupe_workers VALUES (0, 'infinity', '1 hour', now());
         WITH logs AS (INSERT INTO troupe_logs (name, format, len, worker, owner)
             SELECT 'local/z' || n, 1, 1, 0, 0 FROM generate_series(1, {LOGS}) n RETURNING id),
         pages AS (INSERT INTO troupe_pages SELECT id, 1, 1, '' FROM logs)
         INSERT INTO troupe_checkpoints SELECT id, 1, '' FROM logs"
    );
    database.execute(&grow).await;
    life_of_a_team("b", &kept_open, &worker).await;

    // A connection's counts are sure to be published once it has ended.
    worker.shutdown().await;
    owner.close().await;
    let connections = format!("SELECT count(*) FROM pg_stat_activity WHERE application_name = '{name}'");
    until(async || database.number(&connections).await == 0).await;
    let read = "SELECT relname::text, seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid)::bigint
        FROM pg_stat_user_tables t WHERE schemaname = current_schema AND relname <> 'troupe_workers'";
    let read: Vec<(String, i64)> = database.rows(read).await;
    assert!((1..LOGS / 4).contains(&read.iter().map(|(_, rows)| rows).sum()), "{read:?}");
}
