//! Requests that are malformed or too large.

use super::*;

#[apply(scenario!)]
async fn a_malformed_request_gets_a_4xx_that_names_the_cause_and_records_nothing() {
    let site = Site::new(saying("lead", "Hi.")).await;
    let before = site.run("t").await;
    let deep = format!(r#"{{"prompt":"Go.","data":{}{}}}"#, "[".repeat(5000), "]".repeat(5000));
    for (line, body, status, cause) in [
        ("POST /v1/teams/t/runs", "", 400, "missing field `prompt`"),
        ("POST /v1/teams/t/runs", r#"{"prompt":"#, 400, "EOF"),
        ("POST /v1/teams/t/runs", r#"["Go."]"#, 400, "JSON object"),
        ("POST /v1/teams/t/runs", r#"{"promt":"Go."}"#, 400, "unknown field `promt`"),
        ("POST /v1/teams/t/runs", r#"{"prompt":"Go.","budget":{"turns":-1}}"#, 400, "budget.turns"),
        ("POST /v1/teams/t/runs", &deep, 400, "recursion limit"),
        ("POST /v1/teams/t/runs", r#"{"prompt":" "}"#, 409, "empty"),
        ("POST /v1/teams/new/runs", r#"{"prompt":"Go.","lead":"ghost"}"#, 409, "no lead `ghost`"),
        ("POST /v1/teams/a%2Fb/runs", r#"{"prompt":"Go."}"#, 400, "can't name a team"),
        ("GET /v1/teams/%FF", "", 400, "UTF-8"),
        ("GET /v1/teams?limit=0", "", 400, "`limit`"),
        ("GET /v1/teams/t/events?after=soon", "", 400, "not a cursor"),
        ("GET /v1/teams/t/events?after=1:999", "", 400, "from the future"),
        ("GET /v1/teams/t/outcome?timeout_ms=999999999", "", 400, "`timeout_ms`"),
        ("GET /v1/teams/t/outcome?run=0", "", 400, "no run 0"),
        ("GET /v1/teams/t/outcome?run=2", "", 400, "no run 2"),
        ("GET /v1/teams/t/asks/7", "", 400, "ask-1"),
        ("POST /v1/teams/t/approvals/x", r#"{"decision":"maybe"}"#, 400, "`approve` or `deny`"),
        ("PUT /v1/teams/t", "", 405, "PUT"),
        ("POST /v1/teams/t/members/lead/kill", "", 404, "no such route"),
    ] {
        let (given, problem) = answer(site.by("acme", line).body(body.to_owned())).await;
        assert_eq!(given, status, "{line}: {problem}");
        assert_has(problem["message"].as_str().unwrap(), &[cause]);
    }
    assert_eq!(site.get("/v1/teams/t").await, before);
    assert_eq!(site.get("/v1/teams").await["teams"].as_array().unwrap().len(), 1);
}

#[apply(scenario!)]
async fn a_body_past_the_limit_is_refused_whether_or_not_it_says_its_length() {
    let limited = |server: Server| server.limits(RequestLimits::new().body_bytes(100)).router();
    let site = Site::with(Runtime::builder().lead(saying("lead", "Hi.")), limited).await;
    let text = json!({ "prompt": "x".repeat(100) }).to_string();
    let chunked = reqwest::Body::wrap_stream(futures_util::stream::iter([std::io::Result::Ok(text.clone())]));
    for body in [text.into(), chunked] {
        let (status, problem) = answer(site.by("acme", "POST /v1/teams/t/runs").body(body)).await;
        assert_eq!((status, &problem["code"]), (413, &json!("too_large")));
    }
}

#[apply(scenario!)]
async fn a_body_as_an_editor_saves_it_is_read() {
    let site = Site::new(saying("lead", "Hi.")).await;
    let saved = site.by("acme", "POST /v1/teams/t/runs").body("\u{feff}{\"prompt\": \"Go.\"}\r\n");
    assert_eq!(answer(saved).await.0, 202);
}
