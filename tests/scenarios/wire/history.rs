//! What a server is sent back, and what the team is shown.

use std::{collections::BTreeSet, pin::pin};

use super::*;

#[apply(scenario!)]
async fn empty_and_repeated_ids_become_one_id_on_each_call_and_its_result_across_a_restart() {
    for id in ["", "work:0"] {
        let twice = stream(&[work(0, id, r#"{"x":1}"#), work(1, id, r#"{"x":2}"#), finish("stop")]);
        let held = hello().behind(&tokio::sync::Semaphore::new(0).into());
        let (server, probe) = (Server::start([twice.clone(), twice, held, hello()]).await, Probe::new());
        let mut stage = Stage::begin(worker(&server.model(), &probe)).await;
        server.until(|ledger| ledger.requests.len() == 3).await;
        stage.restart().await;
        assert_eq!((stage.outcome().await.text(), probe.runs()), ("Hello", 4));

        let last = server.last();
        assert_eq!(last.text, server.requests()[2].text);
        let calls =
            messages(&last, "assistant").into_iter().flat_map(|it| it["tool_calls"].as_array().unwrap().clone());
        let ids: Vec<String> = calls.map(|call| call["id"].as_str().unwrap().into()).collect();
        let answered: Vec<_> = messages(&last, "tool").iter().map(|result| result["tool_call_id"].clone()).collect();
        assert_eq!(answered, ids);
        assert_eq!(BTreeSet::from_iter(&ids).len(), 4);
        assert!(ids.iter().all(|id| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())), "{ids:?}");
    }
}

#[apply(scenario!)]
async fn arguments_that_are_blank_or_do_not_parse_go_back_as_an_empty_object() {
    let cut = r#"{"path":"/tm"#;
    let blank = [("", "tool_calls", 1), (" ", "stop", 1), ("null", "tool_calls", 1), ("", "length", 0)];
    let broken = [(cut, "tool_calls", 0), (cut, "length", 0), (cut, "stop", 0), ("[1]", "stop", 0)];
    for (arguments, reason, runs) in blank.into_iter().chain(broken) {
        let server = Server::start([stream(&[work(0, "a", arguments), finish(reason)]), hello()]).await;
        let probe = Probe::new();
        let stage = Stage::begin(worker(&server.model(), &probe)).await;
        assert_eq!((stage.outcome().await.text(), probe.runs()), ("Hello", runs), "{arguments:?}, {reason}");
        assert_eq!(messages(&server.last(), "assistant")[0]["tool_calls"][0]["function"]["arguments"], "{}");
        let result = messages(&server.last(), "tool")[0]["content"].to_string();
        assert_eq!((result.contains("error"), result.contains("/tm")), (runs == 0, arguments == cut), "{result}");
    }
}

#[apply(scenario!)]
async fn arguments_are_checked_here_whatever_the_server_promised() {
    let server = Server::start([stream(&[work(0, "a", r#"{"count":"three"}"#)]), hello()]).await;
    let schema = json!({ "type": "object", "properties": { "count": { "type": "integer" } } });
    let tool = Tool::with_schema("work", "Counts.", schema, |_, _| async { Ok("ran".to_owned()) });
    Stage::begin(Agent::new("lead", &server.model()).tool(tool)).await.outcome().await;
    assert_has(&messages(&server.last(), "tool")[0], &["do not fit", "integer"]);
}

#[apply(scenario!)]
async fn reasoning_goes_back_after_a_restart_but_not_to_another_model() {
    let signature = call_delta(json!({ "index": 0, "extra_content": { "google": { "thought_signature": "c2ln" } } }));
    let thinking = stream(&[delta(json!({ "reasoning_content": "hmm" })), work(0, "a", "{}"), signature]);
    let (server, probe) = (Server::start([thinking, hello()]).await, Probe::new());
    let mut stage = Stage::begin(worker(&server.model(), &probe)).await;
    stage.outcome().await;
    for (name, echoed) in [("m", true), ("other", false), ("m", true)] {
        stage.reopen(worker(&OpenAi::builder(name).base_url(&server.url).build().unwrap(), &probe)).await;
        stage.team.run("Again.").await.unwrap();
        let sent = &messages(&server.last(), "assistant")[0];
        let signature = &sent["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
        assert_eq!((sent["reasoning_content"] == "hmm", signature == "c2ln"), (echoed, echoed), "{name}: {sent}");
    }
}

#[apply(scenario!)]
async fn mail_after_a_result_reaches_a_server_with_strict_roles_after_one_refusal() {
    let server = Server::with(|request| {
        let roles: String =
            request.body["messages"].as_array().unwrap().iter().map(|it| it["role"].to_string()).collect();
        match roles.contains("tool") {
            false => stream(&[work(0, "a", "{}")]),
            true if roles.contains(r#""tool""user""#) => refuse(500, "server_error", "roles must alternate"),
            true => hello(),
        }
    });
    let (server, probe) = (server.await, Probe::held());
    let stage = Stage::begin(worker(&server.model(), &probe)).await;
    probe.gate.reached(1).await;
    stage.team.send("lead", "News.").await.accepted();
    probe.gate.open();
    assert_eq!((stage.outcome().await.text(), server.requests().len()), ("Hello", 3));
    assert_has(server.last().text, &["News."]);
}

#[apply(scenario!)]
async fn text_is_shown_as_it_comes_and_a_retry_is_told_apart() {
    let broken = stream(&[chunks::say("Wro"), event(json!({ "error": { "code": 502, "message": "lost" } }))]);
    let whole = stream(&[delta(json!({ "reasoning_content": "hmm" })), chunks::say("Hé"), chunks::say("llo")]);
    let server = Server::start([broken, whole]).await;
    let stage = Stage::new(Agent::new("lead", &server.model())).await;
    let deltas = pin!(stage.team.deltas().unwrap());
    stage.team.submit("Go.").await.accepted();
    assert_eq!(hurried(&stage).await.text(), "Héllo");
    let deltas: Vec<_> = deltas.take(3).map(|delta| json!(delta)).collect().await;
    assert_eq!(Vec::from_iter(deltas.iter().map(|delta| delta["text"].clone())), ["Wro", "Hé", "llo"]);
    assert!(deltas[0]["attempt"] != deltas[1]["attempt"] && deltas[1]["attempt"] == deltas[2]["attempt"]);
}

#[apply(scenario!)]
async fn a_key_that_a_server_quotes_is_in_no_event_error_or_file() {
    const KEY: &str = "sk-test-7d2f0b91";
    let answers = [
        refuse(500, "server_error", KEY),
        stream(&[format!("data: not JSON, {KEY}\n\n")]),
        stream(&[event(json!({ "error": { "code": 502, "message": KEY } }))]),
        refuse(400, "tool_use_failed", KEY),
        refuse(401, "invalid_api_key", KEY),
    ];
    let (server, dir) = (Server::start(answers).await, tempfile::tempdir().unwrap());
    let model = server.builder().api_key(KEY).build().unwrap();
    let store = Store::open(dir.path(), OpenOptions::default()).await.unwrap();
    let stage = Stage::on(store, Agent::new("lead", &model)).await;
    stage.team.submit("Go.").await.accepted();
    let view = hurried(&stage).await;
    assert_eq!((view.status, server.requests().len()), (RunStatus::Failed, 5));
    assert!(server.last().head.contains(KEY));

    let shown = format!("{view:?} {:?} {model:?} {:?} {}", stage.feed().await, stage.team, server.last().text);
    assert!(shown.contains("***") && !shown.contains(KEY));
    stage.runtime.shutdown().await;
    let stored = bytes_under(dir.path());
    assert!(stored.contains("***") && !stored.contains(KEY));
}

fn bytes_under(path: &std::path::Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_under(&entry.unwrap().path())).collect(),
        Err(_) => String::from_utf8_lossy(&std::fs::read(path).unwrap()).into(),
    }
}
