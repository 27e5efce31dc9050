//! Which team tools a member is offered, what they cost, and whom it may talk to.

use crate::harness::*;

const PEER: &str = "send ask reply wait monitor";
const BOARD: &str = "task_create task_claim task_update task_list post";

/// The first request of the lead that `define` makes of a plain agent.
async fn first_request(define: impl FnOnce(Agent) -> Lead) -> Request {
    let gate = Gate::new();
    let seen = script![after(&gate, end())];
    let _stage = Stage::begin(define(Agent::new("lead", &seen))).await;
    gate.reached(1).await;
    seen.last()
}

#[apply(scenario!)]
async fn a_lead_is_offered_only_the_tools_that_it_can_use() {
    type Define = fn(Agent) -> Lead;
    let cases: [(Define, &str); 9] = [
        (|it| it.into(), ""),
        (|it| it.tool(Probe::new().tool("dig")).into(), "dig read_output"),
        (|it| it.starts(["lead"]).into(), &format!("start {PEER} cancel close read_output")),
        (|it| it.starts(["lead"]).team_tools([TeamTool::Start, TeamTool::Post]).into(), "start read_output"),
        (|it| Lead::new(it.starts(["lead"])).deny(["c*", "start"]), &format!("{PEER} read_output")),
        (|it| it.subagents(SubAgents::default()).into(), "send wait cancel close create_sub_agent read_output"),
        (|it| Lead::new(it.fan_out(FanOut::new(stuck("worker")))).board(), "plan"),
        (|it| it.output::<u32>().into(), "finish read_output"),
        (|it| Lead::new(it).board(), &format!("{BOARD} read_output")),
    ];
    for (define, tools) in cases {
        assert_eq!(first_request(define).await.tool_names().join(" "), tools);
    }
}

#[apply(scenario!)]
async fn a_tool_that_was_not_offered_is_refused_with_those_that_were() {
    let calls =
        together([ask("lead", "Well?"), cancel("lead"), use_tool("task_list"), use_tool("plan"), use_tool("finish")]);
    let (plain, narrowed) = (script![end()], script![calls, end()]);
    let agents = [Agent::new("plain", &plain), Agent::new("narrowed", &narrowed).team_tools([TeamTool::Send])];
    completes(Agent::new("lead", &script![delegate(&["plain", "narrowed"]), end()]).starts(agents)).await;

    assert_eq!(plain.last().tool_names().join(" "), format!("{PEER} read_output"));
    assert_eq!(narrowed.last().codes(), ["forbidden"; 5]);
    assert_has(narrowed.last().result(), &["your tools are send, read_output"]);
}

#[apply(scenario!)]
async fn spawn_tools_exist_only_for_the_agents_that_may_be_started() {
    let gate = Gate::new();
    let spawn = |tool| call(tool, json!({ "task": "Work.", "agent": "admin" }));
    let lead = script![together([spawn("spawn_admin"), spawn("spawn_worker")]), end()];
    let worker = Agent::new("worker", &script![after(&gate, end())]);
    let agent = Agent::new("lead", &lead).starts([worker]).start_tools(StartTools::PerAgent);
    let mut stage = Stage::begin(Lead::new(agent).agents([stuck("admin")])).await;
    gate.reached(1).await;
    stage.crash_every_way().await;
    gate.open();

    assert_eq!(stage.completes().await.names(), ["lead", "worker-1"]);
    assert_eq!(lead.last().tool_names().join(" "), format!("spawn_worker {PEER} cancel close read_output"));
    assert_eq!(lead.last().codes(), ["unknown_agent", "started"]);
}

#[apply(scenario!)]
async fn with_tree_talk_mail_passes_only_between_parent_and_child() {
    for (talk, to_others) in [(Talk::Tree, ["forbidden"; 3]), (Talk::Team, ["sent", "sent", "answered"])] {
        let gate = Gate::new();
        let mail = [send("manager-1", "Hi."), send("lead", "Hi."), send("uncle-1", "Hi."), ask("uncle-1", "Well?")];
        let worker = script![after(&gate, together(mail)), end()];
        let manager =
            Agent::new("manager", &script![delegate(&["worker"]), end()]).starts([Agent::new("worker", &worker)]);
        let lead = Agent::new("lead", &script![delegate(&["manager", "uncle"]), end()])
            .starts([manager, saying("uncle", "Yes.")]);
        let mut stage = Stage::begin(Lead::new(lead).limits(Limits::new().talk(talk))).await;
        gate.reached(1).await;
        stage.crash_every_way().await;
        stage.team.send("worker-1", "The operator is not bound by it.").await.accepted();
        gate.open();

        stage.completes().await;
        assert_eq!(worker.last().codes(), [&["sent"], &to_others[..]].concat());
    }
}

#[apply(scenario!)]
async fn start_is_no_way_round_a_spawn_tool_that_is_denied_or_needs_approval() {
    for guard in [|lead: Lead| lead.deny(["spawn_admin"]), |lead: Lead| lead.approve(["spawn_admin"])] {
        let lead = script![start("admin"), end()];
        let agents = [saying("admin", "Done."), stuck("worker")];
        let view =
            completes(guard(Agent::new("lead", &lead).starts(agents).start_tools(StartTools::PerAgent).into())).await;

        assert_eq!(view.names(), ["lead"]);
        assert_has(lead.last().result(), &["forbidden", "spawn_worker"]);
    }
}

#[apply(scenario!)]
async fn a_leads_team_tools_fit_in_three_thousand_bytes() {
    let agents = [stuck("researcher"), stuck("reviewer"), stuck("specialist").dynamic()];
    let request = first_request(|lead| lead.starts(agents).subagents(SubAgents::default()).into()).await;
    let as_sent: Vec<_> = request.tools().iter().map(|spec| json!({ "type": "function", "function": spec })).collect();

    let bytes = json!(as_sent).to_string().len();
    assert!(as_sent.len() == 10 && bytes <= 3000, "{} tools take {bytes} bytes", as_sent.len());
}
