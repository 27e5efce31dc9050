//! The feed and live deltas: cursors, following, epochs and slow readers.

use std::pin::pin;

use futures_util::{FutureExt, StreamExt, TryStreamExt};

use crate::harness::*;

/// A lead over a worker that calls a tool this many times.
fn looking(times: usize) -> Lead {
    let model = Scripted::new(vec![use_tool("look"); times].into_iter().chain([say("FOUND")]));
    let worker = Agent::new("worker", &model).tool(Probe::new().tool("look"));
    let lead = Agent::new("lead", &script![delegate(&["worker"]), end()]).starts([worker]);
    Lead::new(lead).budget(Budget::new().turns(1000))
}

async fn read(team: &Team, after: Cursor) -> Result<Vec<Item>, Error> {
    team.events(Some(after)).try_collect().await
}

#[apply(scenario!)]
async fn reading_after_a_cursor_has_no_gap_and_no_repeat_across_pages() {
    let stage = Stage::begin(looking(300)).await;
    stage.completes().await;
    let feed = stage.feed().await;
    assert!(feed.len() > 1200 && (1..).zip(&feed).all(|(n, item)| item.cursor == Cursor { epoch: 1, offset: n }));

    for place in [0, 1, 200, 998, 999, 1000, feed.len() - 2, feed.len() - 1] {
        let cursor = feed[place].cursor.to_string().parse().unwrap();
        assert_eq!(read(&stage.team, cursor).await.unwrap(), feed[place + 1..]);
    }
}

#[apply(scenario!)]
async fn an_item_names_its_run_member_and_parent_and_a_members_log_is_its_part_of_the_feed() {
    let stage = Stage::begin(looking(1)).await;
    stage.completes().await;
    stage.team.run("Again.").await.unwrap();

    let replies = stage.logged("replied").await;
    let said = |item: &Value| json!([item["run"], item["member"], item["parent"], item["reply"]["text"]]);
    assert_eq!(said(&replies[2]), json!([1, "worker-1", "lead", "FOUND"]));
    assert_eq!(said(&replies[4]), json!([2, "lead", null, "End."]));
    for member in ["lead", "worker-1"] {
        let own: Vec<_> = stage.feed().await.into_iter().filter(|item| *item.member == *member).collect();
        assert_eq!(stage.team.log(member).await.unwrap(), own);
    }
    assert_has(stage.team.log("ghost").await.unwrap_err(), &["unknown_member", "ghost"]);
}

#[apply(scenario!)]
async fn a_follower_sees_everything_through_crashes_and_runs_until_the_team_closes() {
    let gate = Gate::new();
    let mut stage = Stage::begin(Agent::new("lead", &script![after(&gate, end())])).await;
    let follower = tokio::spawn(stage.team.follow(None).try_collect::<Vec<_>>());
    stage.crash(Crash::Members).await;
    stage.crash(Crash::Team).await;
    gate.open();
    stage.completes().await;
    quiet(&stage.runtime).await;
    stage.team.run("Again.").await.unwrap();
    stage.team.close().await.accepted();

    let followed = follower.await.unwrap().unwrap();
    let last = followed.last().unwrap();
    assert_eq!((&followed, &last.event), (&stage.feed().await, &Event::TeamClosed {}));
    assert_eq!(stage.team.follow(Some(last.cursor)).count().await, 0);
}

#[apply(scenario!)]
async fn a_cursor_that_is_malformed_or_from_the_future_is_an_error() {
    let stage = Stage::begin(saying("lead", "End.")).await;
    stage.completes().await;
    let end = stage.feed().await.pop().unwrap().cursor;
    for cursor in [Cursor { offset: end.offset + 1, ..end }, Cursor { epoch: 2, offset: 0 }] {
        assert_has(read(&stage.team, cursor).await.unwrap_err(), &["future", &end.to_string()]);
        assert!(pin!(stage.team.follow(Some(cursor))).next().await.unwrap().is_err());
    }
    for text in ["", "7", "1:", "1:-2", "a:b"] {
        assert_has(text.parse::<Cursor>().unwrap_err(), &["not a cursor"]);
    }
}

#[apply(scenario!)]
async fn a_cursor_into_a_replaced_log_gets_one_restart_and_then_the_whole_new_epoch() {
    for old in [Cursor { epoch: 1, offset: 2 }, Cursor { epoch: 1, offset: 400 }] {
        let stage = Stage::begin(looking(100)).await;
        stage.completes().await;
        stage.team.delete().await.unwrap();
        stage.team.run("Anew.").await.unwrap();

        let items = read(&stage.team, old).await.unwrap();
        assert_eq!((&items[0].event, items[1].cursor), (&Event::EpochRestarted {}, Cursor { epoch: 2, offset: 1 }));
        assert_eq!(items[1..], stage.feed().await);
    }
}

#[apply(scenario!)]
async fn readers_that_never_read_hold_nobody_up_and_keep_only_the_last_deltas() {
    const PIECES: u64 = 50_000;
    let gate = Gate::new();
    let writing = Line::with(|request| {
        (1..PIECES).for_each(|_| request.stream("word "));
        end()
    });
    let stage = Stage::begin(Agent::new("lead", &script![after(&gate, writing)])).await;
    let (mut follower, mut deltas) = (pin!(stage.team.follow(None)), pin!(stage.team.deltas().unwrap()));
    let first = follower.next().await.unwrap().unwrap();
    gate.open();
    stage.completes().await;
    stage.team.close().await.accepted();
    quiet(&stage.runtime).await;

    assert_eq!(deltas.next().await, Some(Delta::Lagged { missed: PIECES - 1024 }));
    let rest: Vec<_> = follower.try_collect().await.unwrap();
    assert_eq!([vec![first], rest].concat(), stage.feed().await);
}

#[apply(scenario!)]
async fn deltas_name_their_member_and_attempt_and_a_guarded_member_streams_nothing() {
    struct Lenient;
    impl Guardrail for Lenient {}
    let worker = Scripted::with(|request| {
        if request.times("garbled") > 0 {
            return Line::from(say("Whole."));
        }
        request.stream("Hal");
        ModelError::new(ModelErrorKind::Slip, "garbled").into()
    });
    let agents = [Agent::new("worker", &worker), saying("guarded", "UNCHECKED").guardrail(Lenient)];
    let stage = Stage::new(Agent::new("lead", &script![delegate(&["worker", "guarded"]), end()]).starts(agents)).await;
    let mut deltas = pin!(stage.team.deltas().unwrap());
    stage.team.run("Go.").await.unwrap();

    let (feed, mut seen) = (stage.feed().await, Vec::new());
    while let Some(Some(Delta::Text { member, attempt, text })) = deltas.next().now_or_never() {
        let begun = &feed[attempt.0 as usize];
        assert!(matches!(begun.event, Event::TurnStarted { .. }) && begun.member == member);
        seen.extend((!text.is_empty()).then(|| (format!("{member}: {text}"), attempt)));
    }
    let (texts, attempts): (Vec<_>, Vec<_>) = seen.into_iter().unzip();
    assert_eq!(texts, ["worker-1: Hal", "worker-1: Whole.", "lead: End."]);
    assert!(attempts[0] < attempts[1]);
    assert!(!json!(feed).to_string().contains("Hal\""));
}

#[test]
fn the_manual_lists_every_type_of_event() {
    // The error for an unknown type names all the known ones.
    let error = serde_json::from_value::<Event>(json!({ "type": "?" })).unwrap_err().to_string();
    let types: Vec<_> = error.split('`').skip(3).step_by(2).map(|name| format!("| `{name}` |")).collect();
    assert!(types.len() > 40, "{error}");
    assert_has(include_str!("../../docs/events.md"), &Vec::from_iter(types.iter().map(String::as_str)));
}
