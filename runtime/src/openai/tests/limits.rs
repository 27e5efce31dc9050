//! Cool-downs and the cap on concurrent requests.

use std::{pin::pin, sync::Arc};

use futures_util::{FutureExt, future::join_all};
use tokio::sync::Semaphore;
use troupe_actors::TeamKey;

use super::*;
use crate::openai::Endpoints;

fn limited(seconds: &str) -> Answer {
    refuse(429, "rate_limit_exceeded", "Slow down.").header("retry-after", seconds)
}

fn may_send(model: &OpenAi) -> bool {
    model.0.gate.enter(&TeamKey::default()).now_or_never().is_some_and(|entered| entered.is_ok())
}

#[tokio::test]
async fn a_429_cools_every_model_with_that_url_key_and_name_and_no_other() {
    let (server, elsewhere) = (Server::start([limited("200")]).await, Server::start([hello()]).await);
    let endpoints = Endpoints::new();
    let build = |builder: Builder| builder.endpoints(&endpoints).build().unwrap();
    let model = build(server.builder());
    assert!(may_send(&model));
    assert_eq!(ask(&model).await.unwrap_err().kind, Kind::Passing);

    assert!(!may_send(&model.clone()) && !may_send(&build(server.builder().temperature(1.0))));
    assert!(may_send(&build(server.builder().api_key("another"))));
    assert!(may_send(&build(OpenAi::builder("other").base_url(&server.url))));
    assert!(may_send(&server.model()));
    ask(&build(elsewhere.builder())).await.unwrap();
}

#[tokio::test]
async fn a_fan_out_waits_out_a_cool_down_and_then_all_goes_through() {
    let server = Server::start([limited("0.2"), hello()]).await;
    let (model, started) = (server.model(), std::time::Instant::now());
    ask(&model).await.unwrap_err();
    assert!(ask(&model).now_or_never().is_none(), "a call that is dropped while it waits holds up nobody");
    let answered = join_all((0..16).map(|_| ask(&model).map(|reply| reply.map(|_| started.elapsed())))).await;
    assert!(answered.into_iter().all(|after| after.unwrap().as_millis() >= 200));
    assert_eq!(server.requests().len(), 17);
}

#[tokio::test]
async fn a_spent_quota_cools_nothing() {
    let server = Server::start([refuse(429, "insufficient_quota", "Spent.")]).await;
    let model = server.model();
    ask(&model).await.unwrap_err();
    assert!(may_send(&model));
}

#[tokio::test]
async fn the_cap_counts_every_model_at_that_url_until_its_reply_ends() {
    let (gate, endpoints) = (Arc::new(Semaphore::new(0)), Endpoints::new());
    let server = Server::start([hello().behind(&gate)]).await;
    let uncapped = OpenAi::builder("other").base_url(&server.url).endpoints(&endpoints).build().unwrap();
    let capped = server.builder().max_concurrent(2).endpoints(&endpoints).build().unwrap();
    let mut calls = pin!(join_all([ask(&capped), ask(&uncapped)]));
    tokio::select! {
        _ = &mut calls => panic!("the gate is shut"),
        _ = server.until(|ledger| ledger.requests.len() == 2) => {}
    }
    assert!(!may_send(&capped) && !may_send(&uncapped));
    gate.add_permits(2);
    assert!(calls.await.iter().all(Result::is_ok) && may_send(&capped));

    let clash = server.builder().max_concurrent(3).endpoints(&endpoints).build().unwrap_err();
    assert_eq!(clash.setting(), "max_concurrent");
}

#[tokio::test]
async fn a_tenant_with_a_backlog_under_the_cap_does_not_keep_another_waiting() {
    let model = Server::start([hello()]).await.builder().max_concurrent(1).build().unwrap();
    let [busy, other] = ["busy", "other"].map(|tenant| TeamKey::new(tenant, "t").unwrap());
    let (held, served) = (model.0.gate.enter(&busy).await, parking_lot::Mutex::new(Vec::new()));
    let mut waiting = pin!(join_all([&busy; 9].into_iter().chain([&other]).map(async |team| {
        let _place = model.0.gate.enter(team).await;
        served.lock().push(team);
    })));
    assert!((&mut waiting).now_or_never().is_none());
    drop(held);
    waiting.await;
    assert_eq!(served.lock().iter().position(|team| **team == other), Some(2));
}
