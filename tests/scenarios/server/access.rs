//! Tokens, tenants, an application's own authentication, and overload.

use axum::{Extension, Router};

use super::*;

/// Every route under `/v1` that the document lists, as a request line for the team `t`.
async fn documented(site: &Site) -> Vec<String> {
    let (_, document) = answer(site.bare("GET /openapi.json")).await;
    let mut lines = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap().iter().filter(|(path, _)| path.starts_with("/v1")) {
        let parts = [("{team}", "t"), ("{member}", "lead"), ("{id}", "x"), ("{ask}", "ask-1")];
        let path = parts.iter().fold(path.clone(), |path, (name, value)| path.replace(name, value));
        lines.extend(methods.as_object().unwrap().keys().map(|method| format!("{} {path}", method.to_uppercase())));
    }
    assert!(lines.len() > 20, "{lines:?}");
    lines
}

#[apply(scenario!)]
async fn no_route_answers_without_a_token_of_the_server() {
    let site = Site::new(stuck("lead")).await;
    site.begin("t").await;
    for line in documented(&site).await {
        for request in [site.bare(&line), site.by("nobody", &line), site.bare(&line).bearer_auth("")] {
            let response = request.send().await.unwrap();
            assert_eq!(response.status(), 401, "{line}");
            assert_eq!(response.headers()["www-authenticate"], "Bearer");
        }
    }
    assert_eq!(answer(site.bare("GET /healthz")).await.0, 200);
}

#[apply(scenario!)]
async fn another_tenants_team_answers_as_one_that_does_not_exist() {
    let site = Site::with(Runtime::builder().lead(deploying()), |server| server.allow_kills().router()).await;
    let bodies = [
        ("/messages", json!({ "text": "Hi." })),
        ("/asks", json!({ "question": "Well?" })),
        ("/members", json!({ "agent": "lead", "task": "Work." })),
        ("/approvals/x", json!({ "decision": "approve" })),
        ("/wait", json!({ "members": ["lead"] })),
        ("/forks", json!({ "team": "copy" })),
    ];
    let probe = async || {
        let mut answers = Vec::new();
        for line in documented(&site).await.into_iter().filter(|line| !line.ends_with("/runs")) {
            let body = bodies.iter().find(|(end, _)| line.ends_with(end)).map(|(_, body)| body.to_string());
            answers.push((answer(site.by("rival", &line).body(body.unwrap_or_default())).await, line));
        }
        answers
    };
    let before = probe().await;
    let parked = site.run("t").await;
    assert_eq!(probe().await, before);
    assert!(
        before
            .iter()
            .all(|((status, _), line)| *status
                == if line.contains("/t") && !line.ends_with("teams") { 404 } else { 200 }),
        "{before:#?}"
    );
    assert_eq!(site.get("/v1/teams/t").await, parked);
}

#[apply(scenario!)]
async fn an_application_can_nest_the_router_and_name_the_caller_itself() {
    let caller = Caller::new("shop", "signed-in-user").unwrap();
    let nested = |server: Server| Router::new().nest("/agents", server.router().layer(Extension(caller)));
    let site = Site::with(Runtime::builder().lead(saying("lead", "Hi.")), nested).await;
    let run = || site.bare("POST /agents/v1/teams/t/runs").body(r#"{"prompt":"Go."}"#);
    let (fetched, own) = ("sec-fetch-site", &*site.url);
    for (name, value) in
        [(fetched, "cross-site"), (fetched, "same-site"), ("origin", "http://a.test"), ("origin", "null")]
    {
        assert_eq!(answer(run().header(name, value)).await.1["code"], "cross_site", "{value}");
    }
    assert_eq!(answer(run()).await, (202, json!({ "run": 1 })));
    let preflighted = run().header(fetched, "same-site").header("content-type", "application/json");
    for request in [run().header(fetched, "same-origin"), run().header("origin", own), preflighted] {
        assert_eq!(answer(request).await.0, 202);
    }

    let log = site.runtime.tenant("shop").existing("t").log("lead").await.unwrap();
    assert!(log.iter().any(|item| json!(item)["principal"] == "signed-in-user"));
    let entry = site.bare("GET /agents").send().await.unwrap();
    let page = entry.url().join(entry.headers()["location"].to_str().unwrap()).unwrap();
    let page = site.client.get(page).send().await.unwrap();
    assert_has(page.headers()["content-security-policy"].to_str().unwrap(), &["default-src 'self'"]);
}

#[test]
fn a_token_that_is_short_or_shared_is_refused() {
    let (mut access, caller) = (Access::new(), Caller::new("acme", "app").unwrap());
    assert_has(access.add("short", caller.clone()).unwrap_err(), &["at least 16"]);
    access.add(&secret("acme"), caller.clone()).unwrap();
    assert_has(access.add(&format!("{}\n", secret("acme")), caller).unwrap_err(), &["same token"]);
    assert!(!format!("{access:?}").contains(&secret("acme")));
}

#[apply(scenario!)]
async fn a_tenant_at_its_limit_of_streams_holds_up_neither_its_own_calls_nor_another_tenant() {
    let limited = |server: Server| server.limits(RequestLimits::new().streams(2, 3).requests(1, 2)).router();
    let site = Site::with(Runtime::builder().lead(stuck("lead")), limited).await;
    let follow = |tenant| site.by(tenant, "GET /v1/teams/t/events");
    site.begin("t").await;
    assert_eq!(answer(site.by("rival", "POST /v1/teams/t/runs").body(r#"{"prompt":"Go."}"#)).await.0, 202);

    let open = [Listening::to(follow("acme")).await, Listening::to(follow("acme")).await];
    let _rival = Listening::to(follow("rival")).await;
    for (tenant, status) in [("acme", 429), ("rival", 503)] {
        let refused = follow(tenant).send().await.unwrap();
        assert_eq!((refused.status().as_u16(), &refused.headers()["retry-after"]), (status, &"1".parse().unwrap()));
    }
    assert_eq!(site.get("/v1/teams/t").await["status"], "running");

    drop(open);
    while follow("acme").send().await.unwrap().status() != 200 {}
}

/// A server that takes 4 requests of each tenant.
async fn narrow(lead: Agent) -> Site {
    Site::with(Runtime::builder().lead(lead), |server| server.limits(RequestLimits::new().requests(4, 99)).router())
        .await
}

#[apply(scenario!)]
async fn the_body_of_a_request_that_waits_goes_on_counting() {
    let site = narrow(stuck("lead").starts([stuck("slow")])).await;
    site.begin("t").await;
    site.expect(202, "POST /v1/teams/t/members", json!({ "agent": "slow", "task": "Work." })).await;
    let ask = || {
        site.by("acme", "POST /v1/teams/t/members/slow-1/asks")
            .body(json!({ "question": "?".repeat(150_000) }).to_string())
    };
    let team = site.runtime.tenant("acme").existing("t");
    let _waiting = AbortOnDropHandle::new(tokio::spawn(ask().send()));
    while team.ask_status("ask-1".parse().unwrap()).await.unwrap().is_err() {
        tokio::task::yield_now().await;
    }
    let wait = json!({ "members": vec!["lead"; 20_000], "timeout_ms": 1 });
    site.expect(429, "POST /v1/teams/t/wait", wait).await;
    site.expect(429, "POST /v1/teams/t/forks", json!({ "team": "copy" })).await;
    site.get("/v1/me").await;
}

#[apply(scenario!)]
async fn a_body_of_no_stated_length_counts_as_what_it_is_once_it_has_come() {
    let site = narrow(stuck("lead").starts([stuck("slow")])).await;
    site.begin("t").await;
    site.expect(202, "POST /v1/teams/t/members", json!({ "agent": "slow", "task": "Work." })).await;
    let team = site.runtime.tenant("acme").existing("t");
    let chunks = futures_util::stream::iter([std::io::Result::Ok(r#"{"question":"Well?"}"#)]);
    let ask = site.by("acme", "POST /v1/teams/t/members/slow-1/asks").body(reqwest::Body::wrap_stream(chunks));
    let _waiting = AbortOnDropHandle::new(tokio::spawn(ask.send()));
    while team.ask_status("ask-1".parse().unwrap()).await.unwrap().is_err() {
        tokio::task::yield_now().await;
    }
    site.expect(202, "POST /v1/teams/t/runs", json!({ "prompt": "?".repeat(150_000) })).await;
}

#[apply(scenario!)]
async fn a_large_answer_counts_until_it_has_been_read() {
    // It must not fit in the sockets' buffers, and each of these characters takes six bytes of JSON.
    let site = narrow(saying("lead", &"\u{1}".repeat(2 << 20))).await;
    site.runtime.tenant("acme").team("lead", "t").await.unwrap().run("Go.").await.unwrap();
    let unread = site.by("acme", "GET /v1/teams/t/feed").send().await.unwrap();
    assert_eq!(answer(site.by("acme", "GET /v1/me")).await.0, 429);
    assert_eq!(answer(site.by("rival", "GET /v1/me")).await.0, 200);
    assert!(unread.bytes().await.unwrap().len() > 12 << 20);
    while answer(site.by("acme", "GET /v1/me")).await.0 != 200 {}
}

#[apply(scenario!)]
async fn no_caller_is_shown_where_the_definitions_came_from() {
    let site = Site::new(Lead::from(saying("lead", "Hi.")).origin(json!({ "file": "/srv/team.toml" }))).await;
    site.run("t").await;
    site.expect(204, "POST /v1/teams/t/close", Value::Null).await;
    for route in ["feed", "events", "members/lead/log"] {
        let text = site.by("acme", &format!("GET /v1/teams/t/{route}")).send().await.unwrap().text().await.unwrap();
        assert!(text.contains(r#""defined""#) && !text.contains("/srv"), "{route}: {text}");
    }
    assert!(site.runtime.tenant("acme").existing("t").origin().await.unwrap().is_some());
}

#[apply(scenario!)]
async fn a_server_that_has_shut_down_says_so_and_ends_its_streams() {
    let site = Site::new(saying("lead", "Hi.")).await;
    site.run("t").await;
    let stream = Listening::to(site.by("acme", "GET /v1/teams/t/events")).await;
    site.runtime.shutdown().await;
    assert!(!stream.rest().await.is_empty());
    assert_eq!(site.expect(503, "POST /v1/teams/t/runs", json!({ "prompt": "Go." })).await["code"], "shutting_down");
    assert_eq!(answer(site.bare("GET /healthz")).await.0, 503);
}
