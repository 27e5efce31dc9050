//! Any worker serves any team, and teams move between workers.

use futures_util::{StreamExt, TryStreamExt, future::join_all};

use super::*;

#[apply(on_postgres!)]
async fn calls_reach_a_team_on_another_worker_and_its_feed_has_no_gap() {
    let (database, gate) = (Database::new().await, Gate::new());
    let model = script![after(&gate, say("First.")), end()];
    let lead = Agent::new("lead", &model).starts([saying("expert", "Four.")]);
    let (owner, other) = (database.worker(lead).await, Runtime::connect(&database.url).await.unwrap());
    team(&owner).await.submit("Go.").await.accepted();
    let afar = other.existing("t");
    let follower = tokio::spawn(afar.follow(None).try_collect::<Vec<_>>());

    let started = afar.with_key("once").start(Start::new("expert", "Work.")).await.accepted();
    assert_eq!(team(&owner).await.with_key("once").start(Start::new("expert", "Work.")).await.accepted(), started);
    assert_eq!(afar.wait(["expert-1"], WaitMode::All, None).await.accepted().finished.len(), 1);
    assert_eq!(afar.ask("expert-1", "2+2?", None).await.accepted().text.as_deref(), Some("Four."));
    assert_eq!(afar.send("ghost", "Hello.").await.refused(), Code::UnknownMember);
    assert_has(afar.delete().await.unwrap_err(), &["is running"]);
    assert!(afar.is_served().await.unwrap());

    gate.open();
    assert_eq!(afar.outcome(None).await.unwrap().text(), "End.");
    assert_eq!(afar.run("Again.").await.unwrap().run, RunId(2));
    afar.close().await.accepted();
    assert_eq!(
        follower.await.unwrap().unwrap(),
        team(&owner).await.events(None).try_collect::<Vec<_>>().await.unwrap()
    );
}

#[apply(on_postgres!)]
async fn no_prompt_is_lost_or_run_twice_while_a_team_goes_back_and_forth() {
    let (database, model) = (Database::new().await, script![end()]);
    let workers = join_all([(); 3].map(|()| database.worker(Agent::new("lead", &model)))).await;
    let prompt = async |(number, worker): (usize, &Runtime)| {
        for round in 0..20 {
            assert_eq!(team(worker).await.run(format!("<{number}.{round}>")).await.unwrap().text(), "End.");
        }
    };
    join_all(workers.iter().enumerate().map(prompt)).await;
    let heard = model.last();
    assert!((0..60).all(|n| heard.times(&format!("<{}.{}>", n / 20, n % 20)) == 1));
    assert_eq!(team(&workers[0]).await.view().await.unwrap().usage.turns, 60);
}

#[apply(on_postgres!)]
async fn a_decision_recorded_by_a_command_is_taken_up_by_a_worker_that_has_the_lead() {
    let (database, probe) = (Database::new().await, Probe::new());
    let lead = Agent::new("lead", &script![use_tool("deploy"), end()]).tool(probe.tool("deploy")).approve(["deploy"]);
    let first = database.worker(lead.clone()).await;
    let parked = team(&first).await.run("Go.").await.unwrap();
    first.shutdown().await;

    let stranger = database.worker(saying("other", "Hi.")).await;
    let command = Runtime::connect(&database.url).await.unwrap().existing("t");
    command.approve(&parked.pending[0].id).await.accepted();
    assert!(stranger.resume_all().await.unwrap().is_empty() && !command.is_served().await.unwrap());

    let _second = database.worker(lead).await;
    assert_eq!(command.outcome(None).await.unwrap().text(), "End.");
}

#[apply(on_postgres!)]
async fn a_draining_worker_finishes_its_tool_and_hands_the_team_over_without_waiting_for_its_lease() {
    let (database, gate) = (Database::new().await, Gate::new());
    let held = gate.clone();
    let tool = Tool::with_schema("slow", "", json!({}), move |_, _| {
        let held = held.clone();
        async move {
            held.pass().await;
            Ok("RESULT".to_owned())
        }
    });
    let (old_model, new_model) = (script![use_tool("slow"), say("Too late.")], script![use_tool("slow"), end()]);
    let old = database.worker(Agent::new("lead", &old_model).tool(tool.clone())).await;
    team(&old).await.submit("Go.").await.accepted();
    gate.reached(1).await;
    let new = database.worker(Agent::new("lead", &new_model).tool(tool)).await;

    tokio::join!(biased; old.shutdown(), async { gate.open() });
    let finished =
        team(&new).await.follow(None).any(async |item| matches!(item.unwrap().event, Event::RunEnded { .. }));
    assert!(finished.await);
    assert_eq!((old_model.requests().len(), new_model.last().times("RESULT")), (1, 1));
}

#[apply(on_postgres!)]
async fn a_worker_claims_no_more_than_its_cap_and_no_team_of_a_later_format() {
    let database = Database::new().await;
    let first = database.runtime(Runtime::builder().lead(stuck("lead"))).await;
    for name in ["a", "b", "c", "d"] {
        first.team("lead", name).await.unwrap().submit("Go.").await.accepted();
    }
    kill_process(&first).await;
    database.execute("UPDATE troupe_logs SET format = format + 1 WHERE name = 'local/a'").await;

    let capped = Runtime::builder().lead(stuck("lead")).capacity(Capacity::new().loaded_teams(2));
    let (small, large) =
        (database.runtime(capped).await, database.runtime(Runtime::builder().lead(stuck("lead"))).await);
    let (some, rest) = (small.resume_all().await.unwrap(), large.resume_all().await.unwrap());
    assert_eq!((some.len(), rest.len()), (2, 1));
    assert_has(large.existing("a").cancel().await.unwrap_err(), &["format 2", "upgrade"]);
}

#[apply(on_postgres!)]
async fn a_team_moves_between_a_folder_and_the_database_by_export_and_import() {
    let (database, stage) = (Database::new().await, Stage::begin(saying("lead", "End.")).await);
    stage.completes().await;
    let (shared, folder) = (database.worker(saying("lead", "End.")).await, tempfile::tempdir().unwrap());
    let local = Runtime::builder().lead(saying("lead", "End.")).open(&folder).await.unwrap();
    let mut team = stage.team;
    for (turns, runtime) in [(2, &shared), (3, &local)] {
        let export = team.export().try_concat().await.unwrap();
        team = runtime.import("moved", Export::read(&export[..]).unwrap()).await.unwrap();
        assert_eq!(team.run("More.").await.unwrap().usage.turns, turns);
    }
}

#[apply(on_postgres!)]
async fn a_team_in_a_newer_format_stops_its_own_followers_and_no_others() {
    let database = Database::new().await;
    let (owner, reader) = (database.worker(saying("lead", "End.")).await, database.runtime(Runtime::builder()).await);
    let mut followers = Vec::new();
    for name in ["newer", "t"] {
        let team = owner.team("lead", name).await.unwrap();
        team.run("Go.").await.unwrap();
        let mut items = Box::pin(reader.existing(name).follow(None));
        while !ends_run(&items.next().await.unwrap().unwrap().event) {}
        // Only a change in the head can end this wait.
        assert!(tokio::time::timeout(SECOND / 4, items.next()).await.is_err());
        followers.push(items);
    }
    database.execute("UPDATE troupe_logs SET format = 99 WHERE name = 'local/newer'").await;
    team(&owner).await.run("Again.").await.unwrap();
    assert!(matches!(followers[0].next().await, Some(Err(Error::Store(StoreError::Newer(99))))));
    followers[1].next().await.unwrap().unwrap();
}

#[apply(on_postgres!)]
async fn the_key_of_a_delete_holds_on_every_worker() {
    let database = Database::new().await;
    let [one, other] = [(); 2].map(|()| database.runtime(led_by(saying("lead", "End."))));
    let (one, other) = (team(&one.await).await, team(&other.await).await);
    for at in [&one, &other] {
        at.run("Go.").await.unwrap();
        at.with_key("once").delete().await.unwrap();
    }
    assert_eq!(one.view().await.unwrap().text(), "End.");
}
