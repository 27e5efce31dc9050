//! Server-sent events.

use super::*;

const EVENTS: &str = "GET /v1/teams/t/events";

#[apply(scenario!)]
async fn the_stream_is_the_feed_from_the_last_id_until_the_team_closes_and_no_text_can_forge_an_event() {
    let (gate, forged) = (Gate::new(), "a\r\n\r\nid: 9:9\ndata: {}\n\n");
    let site = Site::new(Agent::new("lead", &script![after(&gate, say(forged))])).await;
    site.begin("t").await;
    let whole = Listening::to(site.by("acme", EVENTS)).await;
    let later = Listening::to(site.by("acme", &format!("{EVENTS}?after=1:1")).header("last-event-id", "1:3")).await;
    gate.open();
    site.expect(204, "POST /v1/teams/t/close", Value::Null).await;

    let (whole, later) = (whole.rest().await, later.rest().await);
    let feed = site.get("/v1/teams/t/feed").await;
    let items =
        feed["items"].as_array().unwrap().iter().map(|item| (item["cursor"].as_str().unwrap().into(), item.clone()));
    assert_eq!((&whole, &later[..]), (&items.collect(), &whole[3..]));
    assert!(whole.iter().any(|(_, item)| item["reply"]["text"] == forged));
    assert_eq!(answer(site.by("acme", EVENTS).header("last-event-id", &whole.last().unwrap().0)).await.0, 204);
}

#[apply(scenario!)]
async fn a_tail_begins_the_stream_or_a_log_near_its_end_unless_there_is_a_cursor() {
    let site = Site::new(saying("lead", "Hi.")).await;
    site.run("t").await;
    site.expect(204, "POST /v1/teams/t/close", Value::Null).await;
    let whole = Listening::to(site.by("acme", EVENTS)).await.rest().await;
    for (query, from) in [("tail=2", whole.len() - 2), ("tail=9999", 0), ("tail=2&after=1:1", 1)] {
        assert_eq!(Listening::to(site.by("acme", &format!("{EVENTS}?{query}"))).await.rest().await, whole[from..]);
        let log = site.get(&format!("/v1/teams/t/members/lead/log?{query}")).await;
        assert_eq!(log["items"], Value::from_iter(whole[from..].iter().map(|(_, item)| item.clone())));
    }
}

#[apply(scenario!)]
async fn the_stream_closes_after_its_epoch_restarts() {
    let site = Site::new(saying("lead", "Hi.")).await;
    site.run("t").await;
    let open = Listening::to(site.by("acme", EVENTS)).await;
    site.expect(204, "DELETE /v1/teams/t", Value::Null).await;
    site.run("t").await;

    let stale = Listening::to(site.by("acme", EVENTS).header("last-event-id", "1:2")).await.rest().await;
    assert_eq!(stale.len(), 1);
    for (id, item) in [open.rest().await.last().unwrap(), &stale[0]] {
        assert_eq!((&**id, &item["type"]), ("2:0", &json!("epoch_restarted")));
    }
    let mut anew = Listening::to(site.by("acme", EVENTS).header("last-event-id", "2:0")).await;
    assert_eq!(anew.next().await.unwrap().0, "2:1");
}

#[apply(scenario!)]
async fn an_answer_can_be_followed_as_it_is_written_until_the_team_closes() {
    let gate = Gate::new();
    let site = Site::new(Agent::new("lead", &script![after(&gate, say("Hello."))])).await;
    site.begin("t").await;
    let deltas = Listening::to(site.by("acme", "GET /v1/teams/t/deltas")).await;
    site.expect(204, "POST /v1/teams/t/close", Value::Null).await;
    gate.open();
    let [(_, delta)] = deltas.rest().await.try_into().unwrap();
    assert_eq!((&delta["member"], &delta["text"]), (&json!("lead"), &json!("Hello.")));
    site.expect(204, "GET /v1/teams/t/deltas", Value::Null).await;
}
