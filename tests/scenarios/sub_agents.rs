//! Children that their parent defines, with some of its own tools.

use crate::harness::*;

fn create(id: &str, execution: &str, tools: &[&str]) -> Reply {
    let (system_prompt, context) = ("CHILD-RULES", "Inspect.");
    let arguments = json!({ "agent_id": id, "system_prompt": system_prompt, "context": context, "tools": tools, "execution": execution });
    call("create_sub_agent", arguments)
}

/// A lead that takes these steps, whose sub-agents take those. The last of each repeats.
fn family<const L: usize, const C: usize>(lead: [Line; L], child: [Line; C], probe: &Probe) -> (Agent, Scripted) {
    let model = Scripted::with(move |request| {
        let steps = if request.member() == "lead" { &lead[..] } else { &child[..] };
        steps[request.replies().min(steps.len() - 1)].clone()
    });
    let agent = Agent::new("lead", &model).instructions("LEAD-RULES").subagents(SubAgents::default());
    (agent.tools([probe.tool("read"), probe.tool("search")]), model)
}

macro_rules! steps {
    ($($step:expr),+) => { [$(Line::from($step)),+] };
}

#[apply(scenario!)]
async fn a_sub_agent_has_only_what_it_was_given_and_reports_once_whatever_crashes() {
    for execution in ["sync", "async"] {
        let (gate, probe) = (Gate::new(), Probe::new());
        let tries = [
            use_tool("read"),
            use_tool("search"),
            create("grandchild", "async", &[]),
            start("lead"),
            send("lead", "Hi."),
        ];
        let lead = steps![create("auth", execution, &["search"]), end()];
        let (lead, model) = family(lead, steps![after(&gate, together(tries)), say("NO-RACES")], &probe);
        let mut stage = Stage::begin(lead).await;
        gate.reached(1).await;
        stage.crash_every_way().await;
        gate.open();

        assert_eq!(stage.completes().await.names(), ["lead", "auth"]);
        let (lead, child) = (model.last_of("lead"), model.last_of("auth"));
        let result = match execution {
            "sync" => json!({ "name": "auth", "status": "completed", "output": "NO-RACES" }),
            _ => json!({ "status": "started", "member": { "name": "auth", "agent": "lead" } }),
        };
        assert_eq!((lead.result(), lead.times("NO-RACES")), (result, 1));
        assert_eq!((child.task(), child.tool_names()), ("Inspect.", vec!["search", "send", "read_output"]));
        assert_eq!(child.codes(), ["error", "search ran", "forbidden", "unknown_agent", "sent"]);
        assert!(child.instructions().contains("CHILD-RULES") && !child.instructions().contains("LEAD-RULES"));
    }
}

#[apply(scenario!)]
async fn the_same_id_and_arguments_give_the_same_child_after_a_restart_too() {
    let again = together([create("auth", "sync", &["search", "read"]), create("auth", "sync", &["read"])]);
    let lead = steps![create("auth", "sync", &["read", "search"]), end(), again, end()];
    let (lead, model) = family(lead, steps![say("NO-RACES")], &Probe::new());
    let mut stage = Stage::begin(lead).await;
    stage.completes().await;
    stage.restart().await;
    stage.team.run("Again.").await.unwrap();

    assert_eq!(model.last().codes(), ["completed", "completed", "conflict"]);
    assert_eq!((model.last().times("NO-RACES"), model.requests_of("auth").len()), (2, 1));
}

#[apply(scenario!)]
async fn a_bad_id_or_a_tool_that_the_parent_lacks_is_refused() {
    let ids = ["", "operator", "OPERATOR", "lead-1", "two words", "a\" kind=\"x", &"x".repeat(65)];
    let tools = ["shell", "search", "create_sub_agent", "*"].map(|tool| create("greedy", "async", &[tool]));
    let calls = ids.map(|id| create(id, "async", &[])).into_iter().chain(tools).chain([create("lead", "async", &[])]);
    let (lead, model) = family(steps![together(calls), end()], steps![end()], &Probe::new());
    assert_eq!(completes(Lead::new(lead).deny(["search"])).await.names(), ["lead"]);

    assert_eq!(model.last().codes(), [&["invalid_definition"; 11][..], &["conflict"]].concat());
    assert_has(&model.last().results()[0], &["letters, digits"]);
    assert_has(&model.last().results()[7], &["choose from read\""]);
}

#[apply(scenario!)]
async fn four_may_be_active_and_thirty_two_retained_in_place_of_the_instance_limit() {
    let numbered =
        |numbers: std::ops::Range<u32>, execution| together(numbers.map(|n| create(&format!("c{n}"), execution, &[])));
    let model = Scripted::with(move |request| match (request.member(), request.replies() as u32) {
        ("lead", 0) => numbered(0..5, "sync"),
        ("lead", n @ 1..=7) => numbered(4 * n..4 * n + 4, "sync"),
        ("lead", 8) => together([numbered(32..33, "sync"), close("c0"), numbered(32..33, "sync")]),
        _ => end(),
    });
    completes(Agent::new("lead", &model).subagents(SubAgents::default())).await;

    let (done, last) = (["completed"; 28], ["instance_limit", "closed", "completed"]);
    assert_eq!(model.last().codes(), [&done[..4], &["concurrency_cap"], &done, &last].concat());
}

#[apply(scenario!)]
async fn a_sub_agent_talks_only_to_its_parent_and_needs_the_same_approvals() {
    let probe = Probe::new();
    let lead = steps![together([start("peer"), create("auth", "async", &["read"])]), end()];
    let (lead, model) = family(lead, steps![together([send("peer-1", "Hi."), use_tool("read")]), end()], &probe);
    let peer = script![send("auth", "Hi."), end()];
    let stage = Stage::begin(lead.approve(["read"]).starts([Agent::new("peer", &peer)])).await;
    let pending = stage.outcome().await.pending.remove(0);
    assert_eq!((&*pending.member, probe.runs()), ("auth", 0));
    stage.team.approve(&pending.id).await.accepted();

    stage.completes().await;
    assert_eq!([model.last_of("auth").codes(), peer.last().codes()].concat(), ["forbidden", "read ran", "forbidden"]);
}
