//! Work that is cut short: it is never shown as done, never done twice, and takes nothing else with it.

use crate::harness::*;

fn costing(reply: Reply) -> Reply {
    reply.using(Tokens::new(10, 1000))
}

#[apply(scenario!)]
async fn each_way_of_stopping_short_has_its_own_reason_with_the_last_text_and_the_usage() {
    let (gate, mut partial) = (Gate::new(), costing(use_tool("look")));
    partial.text = "PARTIAL".into();
    let agent = |name, then: Line| {
        let model = script![partial.clone(), then].max_output_tokens(100_000);
        Agent::new(name, &model).tool(Probe::new().tool("look"))
    };
    let ending = |finish| costing(say("PARTIAL").finished(finish)).into();
    let greedy = script![partial.clone().using(Tokens::new(10, 100_000))].max_output_tokens(100_000);
    let agents = [
        agent("turns", end().into()).budget(Budget::new().turns(1)),
        Agent::new("tokens", &greedy).budget(Budget::new().tokens(150_000)),
        agent("length", ending(Finish::Length)),
        agent("filter", ending(Finish::Filtered)),
        agent("time", after(&gate, end())).budget(Budget::new().time(MINUTE)),
    ];
    let lead = script![delegate(&Vec::from_iter(agents.iter().map(Agent::name))), end()];
    let stage = Stage::begin(Agent::new("lead", &lead).starts(agents)).await;
    gate.holds(1).await;
    stage.advance(MINUTE);

    let view = stage.completes().await;
    let reasons = ["is 1 turn;", "is 150000 tokens", "output_cut_off", "content_filtered", "60s of time"];
    for (n, reason) in reasons.into_iter().enumerate() {
        let report = &lead.last().result()["finished"][n];
        assert_has(&report["error"], &[reason]);
        assert_has(&report["output"], &["PARTIAL"]);
        assert!(report["status"] != "completed" && report["usage"]["output_tokens"].as_u64() >= Some(1000));
        assert_has(view.members[n + 1].error.as_ref().unwrap(), &[reason]);
    }
}

#[apply(scenario!)]
async fn a_rejection_a_panic_and_a_huge_result_each_touch_only_their_own_member() {
    let tool = Tool::with_schema("work", "Works.", json!({ "type": "object" }), |context: Context, _| async move {
        assert_ne!(context.member(), "panicky-1", "the tool broke");
        Ok("语".repeat(400_000))
    });
    let model = script![use_tool("work"), say("Done.")].described(ModelInfo::new("windowed"));
    let workers = ["panicky", "wordy"].map(|name| Agent::new(name, &model).tool(tool.clone()));
    let lead = Agent::new("lead", &script![delegate(&["sound", "refused", "panicky", "wordy"]), end()]);
    let others = [saying("sound", "Done."), Agent::new("refused", &script![rejected("400")])];
    let view = completes(lead.starts(workers).starts(others)).await;

    let statuses = view.statuses(["sound-1", "refused-1", "panicky-1", "wordy-1"]);
    assert_eq!(statuses, [Status::Idle, Status::Failed, Status::Idle, Status::Idle]);
    assert_eq!(model.last_of("panicky-1").codes(), ["error"]);
    let heard = model.last_of("wordy-1").heard();
    assert!(heard.contains("语语") && heard.len() < 400_000 && !heard.contains(char::REPLACEMENT_CHARACTER));
    assert!(view.members.iter().all(|member| member.restarts == 0));
}

#[apply(scenario!)]
async fn each_call_of_a_reply_gets_one_result_after_a_spent_budget_or_a_crash() {
    for crash in [false, true] {
        let (probe, tools) = (Probe::held(), ["a", "b", "c"]);
        let model = script![together(tools.map(use_tool)), end()];
        let lead = Agent::new("lead", &model).tools(tools.map(|name| probe.tool(name)));
        let mut stage = Stage::begin(Lead::new(lead).budget(Budget::new().time(SECOND))).await;
        probe.gate.admit(1);
        probe.gate.reached(2).await;
        if crash {
            stage.restart().await;
        } else {
            stage.advance(SECOND);
            assert_eq!(stage.outcome().await.status, RunStatus::BudgetExhausted);
        }
        probe.gate.open();

        assert_eq!(stage.team.resume_with(Budget::new().time(MINUTE)).await.unwrap().text(), "End.");
        assert_eq!(model.last().codes(), ["a ran", if crash { "interrupted" } else { "b ran" }, "c ran"]);
        assert_eq!((stage.logged("tool_ended").await.len(), probe.runs()), (3, 3));
    }
}

#[apply(scenario!)]
async fn a_tool_runs_once_when_the_process_dies_just_before_its_start_and_just_after_its_result() {
    /// Holds a call that is on disk and has not started.
    struct Hold(Gate);
    impl Guardrail for Hold {
        async fn before_tool(&self, _: &Context, _: &str, _: &Value) -> Verdict<Value> {
            self.0.pass().await;
            Verdict::Allow
        }
    }
    let (probe, before, afterwards) = (Probe::new(), Gate::new(), Gate::new());
    let model = script![use_tool("charge"), after(&afterwards, end())];
    let lead = Agent::new("lead", &model).tool(probe.tool("charge")).guardrail(Hold(before.clone()));
    let mut stage = Stage::begin(lead).await;
    for (gate, runs) in [(&before, 0), (&afterwards, 1)] {
        gate.holds(1).await;
        assert_eq!(probe.runs(), runs);
        stage.restart().await;
        gate.open();
    }

    assert_eq!(stage.completes().await.usage.turns, 2);
    assert_eq!((model.last().codes(), probe.runs()), (vec!["charge ran".to_owned()], 1));
}

#[apply(scenario!)]
async fn a_long_call_is_made_once_whoever_else_tries_to_open_the_store_or_repeats_the_prompt() {
    let (probe, folder) = (Probe::held(), tempfile::tempdir().unwrap());
    let open = || Store::open(folder.path(), OpenOptions::new().wait(Duration::ZERO));
    let lead = Agent::new("lead", &script![use_tool("dig"), end()]).tool(probe.tool("dig").timeout(60 * MINUTE));
    let stage = Stage::on(open().await.unwrap(), lead).await;
    let run = stage.team.with_key("once").submit("Go.").await.accepted();
    probe.gate.holds(1).await;
    stage.advance(10 * MINUTE);

    assert!(matches!(open().await, Err(StoreError::Busy { .. })));
    assert_eq!(stage.team.with_key("once").submit("Go.").await.accepted(), run);
    probe.gate.open();
    stage.completes().await;
    assert_eq!((probe.runs(), stage.logged("mail_queued").await.len()), (1, 1));
}
