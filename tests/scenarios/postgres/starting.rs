//! Workers that start together.

use futures_util::future::join_all;

use super::*;

#[apply(on_postgres!)]
async fn workers_that_open_an_empty_database_at_once_set_it_up_once_and_make_one_team() {
    let database = Database::new().await;
    let workers = join_all([(); 6].map(|()| database.worker(saying("lead", "End.")))).await;
    assert_eq!(database.rows::<(i32,)>("SELECT version FROM troupe_schema").await, [(1,)]);

    let runs = join_all(workers.iter().map(async |worker| team(worker).await.with_key("once").run("Go.").await)).await;
    assert!(runs.into_iter().map(Result::unwrap).all(|run| (run.run, run.text()) == (RunId(1), "End.")));
    assert_eq!(calls_with_key(&feed(&team(&workers[0]).await).await, "once"), 1);
    database.audit().await;
}
