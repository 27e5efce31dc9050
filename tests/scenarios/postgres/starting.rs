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

#[apply(on_postgres!)]
async fn a_new_schema_earlier_on_the_search_path_does_not_hide_the_store() {
    let (database, earlier) = (Database::new().await, Database::new().await);
    team(&database.runtime(led_by(saying("lead", "End."))).await).await.run("Go.").await.unwrap();
    let (_, schema) = database.url.rsplit_once("%3D").unwrap();
    let runtime = Runtime::builder().on(open(&format!("{},{schema}", earlier.url), LONG_LEASE).await).unwrap();
    assert_eq!(runtime.list(None, 9).await.unwrap().len(), 1);
}
