//! The operator's calls, and the lists.

use super::*;

#[apply(scenario!)]
async fn a_write_with_a_key_happens_once() {
    let site = Site::new(saying("lead", "Hi.")).await;
    let run = |prompt| {
        let body = json!({ "prompt": prompt }).to_string();
        answer(site.by("acme", "POST /v1/teams/t/runs").header("idempotency-key", "k").body(body))
    };
    assert_eq!([run("Go.").await, run("Go.").await], [(202, json!({ "run": 1 })), (202, json!({ "run": 1 }))]);
    let (status, refusal) = run("Other.").await;
    assert_eq!(
        (status, &refusal["status"], &refusal["code"]),
        (409, &json!("refused"), &json!("idempotency_key_reused"))
    );
    assert_eq!(site.get("/v1/teams/t/outcome").await["usage"]["turns"], 1);
}

#[apply(scenario!)]
async fn members_can_be_started_awaited_asked_sent_to_closed_and_cancelled() {
    let site = Site::new(stuck("lead").starts([saying("expert", "Four."), stuck("slow")])).await;
    let post = async |status, path: &str, body| site.expect(status, &format!("POST /v1/teams/t/{path}"), body).await;
    site.begin("t").await;
    for agent in ["expert", "slow"] {
        assert_eq!(
            post(202, "members", json!({ "agent": agent, "task": "Work." })).await["name"],
            format!("{agent}-1")
        );
    }
    let waited = post(200, "wait", json!({ "members": ["expert-1", "slow-1"], "mode": "any" })).await;
    assert_eq!((&waited["finished"][0]["output"], &waited["pending"]), (&json!("Four."), &json!(["slow-1"])));
    assert_eq!(post(200, "members/expert-1/asks", json!({ "question": "2+2?" })).await["text"], "Four.");
    let open = post(200, "members/slow-1/asks", json!({ "question": "Done?", "wait": false })).await;
    assert!(
        open["status"].is_null()
            && post(202, "members/slow-1/messages", json!({ "text": "Hurry." })).await["id"].is_u64()
    );

    post(204, "members/expert-1/close", Value::Null).await;
    post(204, "members/slow-1/cancel", Value::Null).await;
    assert_eq!(site.get("/v1/teams/t/asks/ask-2").await["status"], "member_ended");
    post(204, "cancel", Value::Null).await;
    post(204, "close", Value::Null).await;
    let view = site.get("/v1/teams/t").await;
    let statuses = Vec::from_iter(view["members"].as_array().unwrap().iter().skip(1).map(|member| &member["status"]));
    assert_eq!(json!([view["status"], view["closed"], statuses]), json!(["cancelled", true, ["closed", "cancelled"]]));
}

#[apply(scenario!)]
async fn a_run_that_spent_its_budget_goes_on_with_a_larger_one_and_can_be_forked_and_deleted() {
    let site = Site::new(Agent::new("lead", &script![use_tool("look"), end()]).tool(Probe::new().tool("look"))).await;
    site.expect(202, "POST /v1/teams/t/runs", json!({ "prompt": "Go.", "budget": { "turns": 1 } })).await;
    assert_eq!(site.get("/v1/teams/t/outcome").await["status"], "budget_exhausted");
    site.expect(202, "POST /v1/teams/t/resume", json!({ "budget": { "turns": 5 } })).await;
    assert_eq!(site.get("/v1/teams/t/outcome").await["output"], "End.");

    site.expect(204, "POST /v1/teams/t/forks", json!({ "team": "copy" })).await;
    site.expect(204, "DELETE /v1/teams/t", Value::Null).await;
    site.expect(404, "GET /v1/teams/t", Value::Null).await;
    assert_eq!(site.get("/v1/teams/copy").await["output"], "End.");
}

#[apply(scenario!)]
async fn a_fork_or_a_delete_that_is_sent_again_with_its_key_changes_nothing() {
    let site = Site::new(saying("lead", "Hi.")).await;
    let keyed = async |line, key, body: Value| {
        let (status, json) = answer(site.by("acme", line).header("idempotency-key", key).body(body.to_string())).await;
        (status, json["code"].clone())
    };
    let fork = async |key, to| keyed("POST /v1/teams/t/forks", key, json!({ "team": to })).await;
    let (delete, done) = (async || keyed("DELETE /v1/teams/t", "drop", json!({})).await, (204, Value::Null));
    site.run("t").await;
    assert_eq!([fork("copy", "c").await, fork("copy", "c").await], [done.clone(), done.clone()]);
    assert_eq!(fork("another", "c").await, (409, json!("conflict")));
    assert_eq!(fork("copy", "d").await, (409, json!("idempotency_key_reused")));

    assert_eq!([delete().await, delete().await, fork("copy", "c").await], [(); 3].map(|()| done.clone()));
    site.run("t").await;
    assert_eq!(delete().await, done);
    assert_eq!(Vec::from_iter(all(&site, "teams").await.iter().map(|it| it["team"].clone())), ["c", "t"]);
}

#[apply(scenario!)]
async fn a_cancel_or_a_close_whose_body_names_a_member_is_refused_and_ends_nothing() {
    let site = Site::new(stuck("lead")).await;
    site.begin("t").await;
    site.begin("t").await;
    for call in ["cancel", "close"] {
        let problem = site.expect(400, &format!("POST /v1/teams/t/{call}"), json!({ "member": "worker-1" })).await;
        assert_has(&problem["message"], &["member"]);
    }
    let view = site.get("/v1/teams/t").await;
    assert_eq!(json!([view["status"], view["closed"], view["queued"]]), json!(["running", false, 1]));
}

#[apply(scenario!)]
async fn only_a_caller_who_is_allowed_to_can_raise_a_budget() {
    let site = Site::new(Lead::new(stuck("lead")).budget(Budget::new().turns(5))).await;
    let run = |budget| json!({ "prompt": "Go.", "budget": budget });
    assert_eq!(site.expect(409, "POST /v1/teams/t/runs", run(json!({ "turns": 6 }))).await["code"], "forbidden");
    site.expect(202, "POST /v1/teams/t/runs", run(json!({ "turns": 5, "tokens": 900_000 }))).await;
    site.expect(409, "POST /v1/teams/t/resume", json!({ "budget": { "turns": 6 } })).await;
    assert_eq!(
        answer(site.by("rival", "POST /v1/teams/t/runs").body(run(json!({ "turns": 6 })).to_string())).await.0,
        202
    );

    // With no budget of its own a run has 100 turns, which a ceiling on something else must not lift.
    let site = Site::new(stuck("lead")).await;
    site.expect(409, "POST /v1/teams/t/runs", run(json!({ "turns": 101 }))).await;
    site.expect(202, "POST /v1/teams/t/runs", run(json!({ "tokens": 900_000 }))).await;
    assert_eq!(site.get("/v1/teams/t").await["budget"]["turns"], 100);
    site.expect(202, "POST /v1/teams/u/runs", run(json!({ "turns": 3 }))).await;
    site.expect(202, "POST /v1/teams/u/resume", json!({ "budget": { "tokens": 900_000 } })).await;
    assert_eq!(site.get("/v1/teams/u").await["budget"]["turns"], 3);

    let raised = site.runtime.tenant("acme").team("lead", "raised").await.unwrap();
    raised.submit(Prompt::new("Go.").budget(Budget::new().turns(101))).await.accepted();
    assert_eq!(site.expect(409, "POST /v1/teams/raised/forks", json!({ "team": "copy" })).await["code"], "forbidden");
    raised.cancel().await.accepted();
    site.expect(204, "POST /v1/teams/raised/forks", json!({ "team": "copy" })).await;
}

#[apply(scenario!)]
async fn a_new_team_must_name_its_lead_where_there_are_several() {
    let site = Site::with(Runtime::builder().lead(saying("one", "1")).lead(saying("two", "2")), Server::router).await;
    let unnamed = site.expect(400, "POST /v1/teams/t/runs", json!({ "prompt": "Go." })).await;
    assert_has(&unnamed["message"], &["one", "two"]);
    site.expect(202, "POST /v1/teams/t/runs", json!({ "prompt": "Go.", "lead": "two" })).await;
    assert_eq!(site.run("t").await["output"], "2");
}

/// Everything in a list, read two at a time.
async fn all(site: &Site, list: &str) -> Vec<Value> {
    let (mut all, mut after) = (Vec::new(), json!(""));
    while let Some(name) = after.as_str() {
        let page = site.get(&format!("/v1/{list}?limit=2&after={name}")).await;
        assert!(page[list].as_array().unwrap().len() <= 2);
        all.extend(page[list].as_array().unwrap().iter().cloned());
        after = page["next"].clone();
    }
    all
}

#[apply(scenario!)]
async fn teams_and_approvals_are_paged_and_a_decided_call_leaves_the_list() {
    let site = Site::new(deploying()).await;
    for team in ["e", "a", "d", "b", "c"] {
        site.run(team).await;
    }
    let names = |listed: &[Value]| listed.iter().map(|it| it["team"].as_str().unwrap()).collect::<String>();
    let pending = all(&site, "approvals").await;
    assert_eq!((names(&all(&site, "teams").await), names(&pending)), ("abcde".into(), "abcde".into()));

    for (place, decision) in [(1, "approve"), (3, "deny")] {
        let [team, id] = ["team", "id"].map(|field| pending[place][field].as_str().unwrap());
        let line = format!("POST /v1/teams/{team}/approvals/{id}");
        site.expect(204, &line, json!({ "decision": decision, "reason": "Not today." })).await;
        assert_eq!(site.expect(409, &line, json!({ "decision": "approve" })).await["code"], "already_decided");
        assert_eq!(site.get(&format!("/v1/teams/{team}/outcome")).await["status"], "completed");
        let log = site.get(&format!("/v1/teams/{team}/members/lead/log")).await;
        assert_eq!(log.to_string().contains("Not today."), decision == "deny");
    }
    assert_eq!(names(&all(&site, "approvals").await), "ace");
}
