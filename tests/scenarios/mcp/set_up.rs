//! What a set-up finds, and what fails it.

use super::*;

#[apply(scenario!)]
async fn a_server_that_never_starts_is_tried_five_times() {
    let stub = Stub::new();
    let command = ["sh", "-c", "echo $$ >> pids; echo No repository. >&2; exit 2"];
    let server = McpServer::command("git", command).dir(stub.0.path()).build().unwrap();
    let worker = stuck("worker").equipment(server.tools(["*"]));
    let stage = Stage::begin(Agent::new("lead", &script![delegate(&["worker"]), end()]).starts([worker])).await;
    for failures in 1..5 {
        stage.until_logged(failures, "set_up_failed").await;
        stage.advance(MINUTE);
    }

    assert_eq!((stage.completes().await.failure("worker-1"), stub.starts()), ("setup_failed", 5));
    assert_has(&stage.logged("set_up_failed").await[0], &["`git`", "exit status: 2", "No repository."]);
}

#[apply(scenario!)]
async fn a_name_that_means_none_of_the_servers_tools_fails_the_set_up() {
    let (stub, model) = (Stub::new(), script![end()]);
    let (server, agent) = (stub.server(), Agent::new("lead", &model));
    let leads: [(Lead, _); 5] = [
        (agent.equipment(server.tools(["die", "ecoh"])).into(), "`tools` names `stub.ecoh`"),
        (equipped(&model, &stub.builder().repeatable(["ecoh"]).build().unwrap()).into(), "`repeatable` names"),
        (equipped(&model, &server).approve(["stub.ecoh"]).into(), "`deny` names `stub.ecoh`"),
        (Lead::new(equipped(&model, &server)).approve(["stub__ecoh"]), "`deny` names `stub__ecoh`"),
        (Lead::new(equipped(&model, &server)).deny(["stub.ecoh"]), "`deny` names `stub.ecoh`"),
    ];
    for (lead, fault) in leads {
        assert_has(set_up_fault(lead).await, &[fault, "did you mean `echo`?"]);
    }
}

#[apply(scenario!)]
async fn approve_and_deny_take_a_tools_id() {
    let (stub, model) = (Stub::new(), script![use_tool("stub__die"), use_tool("stub__echo"), end()]);
    let lead = Lead::new(equipped(&model, &stub.server()).approve(["stub.echo"])).deny(["stub.die"]);
    let stage = Stage::begin(lead).await;
    let parked = stage.outcome().await;
    assert_eq!(stub.heard("tools/call"), 0);
    stage.team.approve(&parked.pending[0].id).await.accepted();
    stage.completes().await;

    assert_eq!(model.last().codes(), ["forbidden", "echo ran"]);
}

#[apply(scenario!)]
async fn what_keeps_a_server_from_starting_is_named() {
    let stub = Stub::new();
    for (server, fault) in [
        (stub.builder().env("MODE", "endless"), "above the limit of 100 pages"),
        (stub.builder().env_from("TOKEN", "TROUPE_TEST_UNSET"), "TROUPE_TEST_UNSET is not set"),
        (McpServer::command("stub", ["./missing"]).dir(stub.0.path()), "can't run"),
    ] {
        assert_has(set_up_fault(equipped(&script![end()], &server.build().unwrap())).await, &[fault]);
    }
}
