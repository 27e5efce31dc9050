//! A server's processes: shared, given little, and never left behind.

use super::*;

#[apply(scenario!)]
async fn members_share_one_server_that_outlives_each_of_them_and_ends_at_shutdown() {
    let (stub, gate) = (Stub::new(), Gate::new());
    let server = stub.server();
    let agent = |name, tool| Agent::new(name, &script![use_tool(tool), say("Done.")]).equipment(server.tools(["*"]));
    let agents = [agent("stuck", "stub__hang"), agent("quick", "stub__echo")];
    let starts = together([start("stuck"), delegate(&["quick"])]);
    let model = script![starts, after(&gate, cancel("stuck-1")), use_tool("stub__echo"), end()];
    let stage = Stage::begin(equipped(&model, &server).starts(agents)).await;
    until(|| stub.heard("hang") == 1).await;
    gate.open();
    stage.completes().await;
    until(|| stub.heard("notifications/cancelled") == 1).await;
    assert_eq!((stub.heard("\"echo\""), stub.starts(), stub.is_reaped()), (2, 1, false));

    stage.runtime.shutdown().await;
    assert!(stub.is_reaped());
    stub.until_gone().await;
}

#[apply(scenario!)]
async fn a_server_that_is_still_starting_ends_at_shutdown() {
    let stub = Stub::new();
    let stage = Stage::begin(equipped(&script![end()], &stub.builder().env("MODE", "mute").build().unwrap())).await;
    until(|| stub.heard("server/discover") == 1).await;
    stage.team.cancel().await.unwrap().unwrap();
    stage.runtime.shutdown().await;

    assert!(stub.is_reaped());
    stub.until_gone().await;
}

#[apply(scenario!)]
async fn a_server_that_does_not_start_in_time_is_killed() {
    let stub = Stub::new();
    let server = stub.builder().env("MODE", "mute").start_timeout(SECOND).build().unwrap();

    assert_has(set_up_fault(equipped(&script![end()], &server)).await, &["`stub`", "raise `start_timeout`"]);
    stub.until_gone().await;
}

#[apply(scenario!)]
async fn a_server_ends_with_its_last_handle() {
    let stub = Stub::new();
    let tools = stub.server().tools(["*"]);
    tools.set_up(Context::default()).await.unwrap();
    assert!(!stub.is_reaped());

    drop(tools);
    stub.until_gone().await;
}

#[apply(scenario!)]
async fn a_server_ends_when_the_runtime_is_killed() {
    const FOLDER: &str = "TROUPE_TEST_STUB";
    let stub = Stub::new();
    // The runtime to kill is this same test, in a process of its own.
    if let Ok(folder) = std::env::var(FOLDER) {
        let tools = stub.builder().dir(folder).build().unwrap().tools(["*"]);
        drop(stub);
        tools.set_up(Context::default()).await.unwrap();
        std::future::pending::<()>().await;
        return;
    }
    let mut again = tokio::process::Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap()]).env(FOLDER, stub.0.path());
    let mut runtime = again.stdout(std::process::Stdio::null()).kill_on_drop(true).spawn().unwrap();
    until(|| stub.heard("tools/list") == 2).await;
    runtime.kill().await.unwrap();

    stub.until_dead().await;
}

#[apply(scenario!)]
async fn a_server_gets_only_the_variables_that_it_is_given_and_its_secrets_are_not_logged() {
    let (stub, model) = (Stub::new(), script![use_tool("stub__env"), end()]);
    let server = stub.builder().env("REGION", "eu-west-1").env_from("SECRET", SECRET.0).build().unwrap();
    completes(equipped(&model, &server)).await;

    assert_has(model.last().result(), &["PATH=", "REGION=eu-west-1", "SECRET=***"]);
    assert_eq!(model.last().times("CARGO_"), 0);
}
