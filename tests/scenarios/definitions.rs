//! Definitions that can't be used, and definitions that change under a team.

use crate::harness::*;

#[apply(scenario!)]
async fn a_bad_definition_is_an_error_that_names_the_cause_and_makes_no_store() {
    let (agent, tool) = (|name| stuck(name), |name| Probe::new().tool(name));
    let lead = || agent("lead");
    let limited = |limits| Lead::new(lead()).limits(limits);
    let schema = |schema| Tool::with_schema("odd", "", schema, async |_, _| Ok(String::new()));
    let cases: Vec<(Lead, &str)> = vec![
        (lead().starts(["leed"]).into(), "did you mean `lead`?"),
        (lead().starts(["lead", "lead"]).into(), "in `starts` twice"),
        (lead().starts([agent("twin"), agent("twin").instructions("Other.")]).into(), "duplicate_name"),
        (lead().starts([agent("Operator")]).into(), "`operator`"),
        (lead().starts([agent("two words")]).into(), "letters, digits"),
        (lead().tool(tool("wait")).into(), "duplicate_name"),
        (lead().tools([tool("dig"), tool("dig")]).into(), "duplicate_name"),
        (lead().starts(["lead"]).start_tools(StartTools::PerAgent).tool(tool("spawn_lead")).into(), "duplicate_name"),
        (lead().tool(tool("a.b")).into(), "letters, digits"),
        (lead().tool(schema(json!({ "type": "string" }))).into(), "must be an object"),
        (lead().tool(schema(json!({ "type": "object", "required": 3 }))).into(), "not a valid JSON Schema"),
        (lead().output_schema(json!({ "type": "text" })).into(), "not a valid JSON Schema"),
        (lead().tool(tool("deploy")).approve(["deplyo"]).into(), "did you mean `deploy`?"),
        (lead().max_depth(0).into(), "max_depth"),
        (lead().budget(Budget::new().turns(0)).into(), "`turns` must be positive"),
        (Lead::new(lead()).budget(Budget::new().usd(1.0)), "needs a price"),
        (lead().starts([agent("expert").dynamic().starts(["lead"])]).into(), "a specialist starts no members"),
        (lead().fan_out(FanOut::new("ghost")).into(), "ghost"),
        (lead().fan_out(FanOut::new(agent("worker")).max_parallel(0)).into(), "must be positive"),
        (lead().fan_out(FanOut::new(agent("worker"))).tool(tool("dig")).into(), "`plan` is the one tool"),
        (limited(Limits::new().max_depth(0)), "max_depth"),
        (limited(Limits::new().max_instances(0)), "max_instances"),
        (limited(Limits::new().max_concurrent(0)), "max_concurrent"),
        (limited(Limits::new().max_active(0)), "max_active"),
        (limited(Limits::new().mailbox(0)), "mailbox"),
        (limited(Limits::new().ask_timeout(Duration::ZERO)), "ask_timeout"),
        (limited(Limits::new().wait_timeout(Duration::ZERO)), "wait_timeout"),
    ];
    let builders = cases.into_iter().map(|(lead, cause)| (Runtime::builder().lead(lead), cause)).chain([
        (Runtime::builder().lead(lead()).lead(lead()), "two leads"),
        (Runtime::builder().capacity(Capacity::new().model_calls(0)), "must be positive"),
    ]);
    let folder = tempfile::tempdir().unwrap();
    for (builder, cause) in builders {
        let Err(Error::Setup(error)) = builder.open(folder.path().join("store")).await else { panic!("{cause}") };
        assert_has(error, &[cause]);
    }
    assert!(!folder.path().join("store").exists());
}

#[apply(scenario!)]
async fn a_team_needs_a_good_name_and_its_own_lead() {
    let runtime = Runtime::builder().lead(saying("one", "One.")).lead(saying("two", "Two.")).in_memory().unwrap();
    assert!(matches!(runtime.team("three", "team").await, Err(Error::UnknownLead(_))));
    for name in ["", "a/b", "..", &"x".repeat(65)] {
        assert!(matches!(runtime.team("one", name).await, Err(Error::Invalid(_))), "{name}");
    }
    runtime.team("one", "team").await.unwrap().run("Go.").await.unwrap();
    assert_has(runtime.team("two", "team").await.unwrap().run("Go.").await.unwrap_err(), &["is led by `one`"]);
}

#[apply(scenario!)]
async fn a_resumed_team_takes_up_edited_instructions_models_and_limits() {
    let team = |worker: Agent, limits| {
        let lead = Agent::new("lead", &script![delegate(&["worker"]), start("worker"), end()]).starts([worker]);
        Lead::new(lead).limits(limits)
    };
    let mut stage = Stage::begin(team(stuck("worker").instructions("OLD"), Limits::new())).await;
    stage.until_is("worker-1", Status::Running).await;
    stage.restart().await;
    assert_eq!(stage.logged("defined").await.len(), 1);

    let model = script![end()];
    stage.reopen(team(Agent::new("worker", &model).instructions("NEW"), Limits::new().max_instances(2))).await;
    assert_eq!(stage.completes().await.names(), ["lead", "worker-1"]);
    assert!(model.last().instructions().starts_with("NEW"));
    assert_eq!(stage.logged("defined").await.len(), 2);
}

#[apply(scenario!)]
async fn a_member_whose_agent_is_gone_fails_once_it_has_work() {
    let lead = script![
        delegate(&["idle"]),
        delegate(&["busy"]),
        together([send("idle-1", "More."), wait(&["idle-1"])]),
        end()
    ];
    let with = |agents: Vec<Agent>| Agent::new("lead", &lead).starts(agents);
    let mut stage = Stage::begin(with(vec![saying("idle", "Done."), stuck("busy")])).await;
    stage.until_is("busy-1", Status::Running).await;
    stage.reopen(with(vec![stuck("other")])).await;

    let view = stage.completes().await;
    assert_eq!(["idle-1", "busy-1"].map(|member| view.failure(member)), ["definition_missing"; 2]);
    assert_eq!(lead.last().times("definition_missing"), 2);
}
