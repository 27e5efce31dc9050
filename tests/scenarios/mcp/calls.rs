//! Calls, and what becomes of them when a server misbehaves.

use super::*;

#[apply(scenario!)]
async fn a_server_of_either_generation_is_paged_and_called() {
    for (mode, handshakes) in [("", 1), ("modern", 0)] {
        let (stub, model) = (Stub::new(), script![use_tool("stub__echo"), use_tool("stub__fail"), end()]);
        completes(equipped(&model, &stub.builder().env("MODE", mode).build().unwrap())).await;

        let failed = json!({ "status": "error", "message": "No such branch." });
        assert_eq!(model.last().results(), [json!("echo ran"), failed]);
        assert_eq!((stub.heard("\"initialize\""), stub.starts()), (handshakes, 1));
    }
}

#[apply(scenario!)]
async fn an_alias_is_always_the_same_keeps_two_names_apart_and_maps_back() {
    let (stub, model) = (Stub::new(), script![use_tool("stub__a_b_390c9ebb"), use_tool("stub__a_b"), end()]);
    completes(Agent::new("lead", &model).equipment(stub.server().tools(["a*"]))).await;

    assert_eq!(model.last().codes(), ["a.b ran", "a_b ran"]);
    assert_eq!(model.last().tools()[0].parameters.to_value(), json!({ "type": "object", "properties": {} }));
    assert!(!model.last().tool_names().contains(&"stub__echo"));
}

#[apply(scenario!)]
async fn a_server_that_dies_fails_that_call_and_is_started_for_the_next() {
    let (stub, model) = (Stub::new(), script![use_tool("stub__die"), use_tool("stub__echo"), end()]);
    completes(equipped(&model, &stub.builder().env_from("SECRET", SECRET.0).build().unwrap())).await;

    assert_eq!(model.last().codes(), ["error", "echo ran"]);
    assert_has(&model.last().results()[0], &["may have happened", "exit status: 3", "Out of memory. ***"]);
    assert_eq!((stub.heard("\"die\""), stub.starts()), (1, 2));
}

#[apply(scenario!)]
async fn a_call_that_times_out_is_cancelled_and_only_a_server_that_is_stuck_is_replaced() {
    for (tool, starts) in [("hang", 1), ("freeze", 2)] {
        let (stub, model) = (Stub::new(), script![use_tool(&format!("stub__{tool}")), use_tool("stub__echo"), end()]);
        let stage = Stage::begin(equipped(&model, &stub.builder().timeout(SECOND).build().unwrap())).await;
        until(|| stub.heard(tool) == 1).await;
        stage.advance(SECOND);
        stage.completes().await;

        assert_has(&model.last().results()[0], &["timed out after 1s"]);
        assert_eq!((model.last().result(), stub.heard(tool), stub.starts()), (json!("echo ran"), 1, starts));
        until(|| tool == "freeze" || stub.heard("notifications/cancelled") == 1).await;
    }
}

#[apply(scenario!)]
async fn a_flood_fails_its_call_and_not_the_next() {
    let (stub, model) = (Stub::new(), script![use_tool("stub__flood"), use_tool("stub__echo"), end()]);
    completes(equipped(&model, &stub.server())).await;

    assert_has(&model.last().results()[0], &["above the limit of 16 MiB"]);
    assert_eq!(model.last().codes(), ["error", "echo ran"]);
}

#[apply(scenario!)]
async fn after_a_crash_only_the_user_can_make_a_call_run_again() {
    for repeatable in [None, Some("hang")] {
        let (stub, model) = (Stub::new(), script![use_tool("stub__hang"), use_tool("stub__echo"), end()]);
        let lead = || equipped(&model, &stub.builder().repeatable(repeatable).build().unwrap());
        let mut stage = Stage::begin(lead()).await;
        until(|| stub.heard("hang") == 1).await;
        stage.reopen(lead()).await;
        stage.runtime.resume_all().await.unwrap();

        if repeatable.is_some() {
            until(|| stub.heard("hang") == 2).await;
        } else {
            stage.completes().await;
            assert_eq!(model.last().codes(), ["interrupted", "echo ran"]);
            assert_eq!((stub.heard("hang"), stub.starts()), (1, 2));
        }
    }
}
