//! Teams that between them use every feature. Each ends with `End.` whatever faults it meets on the way.

use futures_util::future::BoxFuture;

use crate::harness::*;

/// Three levels, with a repeatable tool and one that is not.
pub(crate) fn deep_tree() -> Lead {
    let tools = [Probe::new().tool("read").repeatable(), Probe::new().tool("write")];
    let worker = Agent::new(
        "worker",
        &script![together([use_tool("read"), use_tool("write")]), use_tool("write"), say("Done.")],
    );
    let manager = Agent::new(
        "manager",
        &script![together([start("worker"), start("worker"), wait(&["worker-1"])]), say("Managed.")],
    );
    let lead =
        Agent::new("lead", &script![delegate(&["manager"]), end()]).starts([manager.starts([worker.tools(tools)])]);
    Lead::new(lead).limits(Limits::new().max_concurrent(2))
}

/// An ask, a monitor, the board, a revival, a failure, a cancel and a close.
pub(crate) fn conversation() -> Lead {
    let answer = Line::with(|request| request.ask_ids().last().map_or(say("Ready."), |id| reply(id, "42")));
    let expert = Agent::new("expert", &script![say("Ready."), answer, say("Told.")]);
    let task = |tool, more: Value| call(tool, json!({ "id": 1, "status": more }));
    let watcher = script![
        together([monitor("expert-1"), task("task_claim", Value::Null), task("task_update", "done".into())]),
        say("Seen.")
    ];
    let lead = script![
        together([
            call("task_create", json!({ "subject": "Watch.", "description": "It." })),
            start("expert"),
            start("watcher"),
            start("stuck"),
            start("broken")
        ]),
        together([cancel("stuck-1"), call("post", json!({ "text": "@watcher-1 look" })), wait(&["watcher-1"])]),
        ask("expert-1", "How many?"),
        together([send("expert-1", "More."), close("watcher-1")]),
        end(),
    ];
    let broken = Agent::new("broken", &script![rejected("No.")]);
    Lead::new(Agent::new("lead", &lead).starts([expert, Agent::new("watcher", &watcher), stuck("stuck"), broken]))
        .board()
}

/// A member that fans out to typed workers, a specialist, and sub-agents.
pub(crate) fn delegation() -> Lead {
    let worker = Agent::new("worker", &script![say("Three."), call("finish", json!({ "value": 3 }))]).output::<u32>();
    let tasks = json!({ "tasks": [{ "angle": "a", "focus": "A." }, { "angle": "b", "focus": "B." }] });
    let planner = Agent::new("planner", &script![call("plan", tasks), say("Merged.")])
        .fan_out(FanOut::new(worker).max_parallel(1));
    let specialist = saying("specialist", "Checked.").dynamic().tool(Probe::new().tool("read"));
    let sub = |id, execution| {
        call(
            "create_sub_agent",
            json!({ "agent_id": id, "system_prompt": "Help.", "context": "Look.", "execution": execution }),
        )
    };
    let chosen =
        call("start", json!({ "agent": "specialist", "task": "Check.", "instructions": "Closely.", "tools": [] }));
    let first = together([start("planner"), chosen, sub("later", "async"), sub("now", "sync")]);
    let model = Scripted::with(move |request| match (request.member(), request.replies()) {
        ("lead", 0) => first.clone(),
        _ => end(),
    });
    Agent::new("lead", &model).starts([planner, specialist]).subagents(SubAgents::default()).into()
}

struct Masking;

impl Guardrail for Masking {
    async fn before_tool(&self, _: &Context, tool: &str, _: &Value) -> Verdict<Value> {
        if tool == "deploy" { Verdict::Rewrite(json!({ "to": "staging" })) } else { Verdict::Allow }
    }
}

struct Kitted;

impl Equipment for Kitted {
    fn set_up(&self, _: Context) -> BoxFuture<'_, Result<Equipped, ToolError>> {
        Box::pin(async { Ok(Equipped { tools: vec![Probe::new().tool("found").definition()], note: None }) })
    }

    fn tool(&self, _: &event::ToolDef) -> Option<Tool> {
        Some(Probe::new().tool("found"))
    }

    fn hands_over(&self) -> bool {
        true
    }

    fn hand_over(&self, _: Context) -> BoxFuture<'_, Result<Option<String>, ToolError>> {
        Box::pin(async { Ok(Some("A note.".into())) })
    }
}

/// An approval, a guardrail, a set-up, a fallback, a member's budget, and a run's budget that must be raised.
pub(crate) fn control() -> Lead {
    let deployer = Agent::new("deployer", &script![together([use_tool("found"), use_tool("deploy")]), say("Live.")]);
    let deployer = deployer.tool(Probe::new().tool("deploy")).approve(["deploy"]).guardrail(Masking).equipment(Kitted);
    let spender = Agent::new("spender", &script![use_tool("read")])
        .tool(Probe::new().tool("read").repeatable())
        .budget(Budget::new().turns(1));
    let mut once = ModelInfo::new("flaky");
    (once.retries, once.context_tokens) = (0, None);
    let model =
        script![passing("Overloaded.")].described(once).fallback(script![delegate(&["deployer", "spender"]), end()]);
    Lead::new(Agent::new("lead", &model).starts([deployer, spender])).budget(Budget::new().turns(4))
}

/// A conversation that outgrows its window, with results that are cut.
pub(crate) fn long_conversation() -> Lead {
    let dump = Tool::with_schema("dump", "Dumps.", json!({}), |_, _| async { Ok("word ".repeat(2000)) }).repeatable();
    // The summary carries the count of replies, which the conversation no longer does.
    let model = Scripted::with(|request| {
        let heard = request.messages().iter().map(Message::text).collect::<String>();
        let round = heard.split("round ").filter_map(|rest| rest.get(..1)?.parse::<u32>().ok()).max().unwrap_or(0);
        match request.purpose() {
            Purpose::Summary => say(format!("Up to round {round}.")),
            Purpose::Work if round < 7 => say(format!("Now round {}.", round + 1)).and_call("dump", json!({})),
            Purpose::Work => end(),
        }
    });
    let mut small = ModelInfo::new("small");
    (small.context_tokens, small.max_output_tokens) = (Some(2400), 200);
    Agent::new("lead", &model.described(small)).tool(dump).into()
}

/// A result so large that a checkpoint is written, which every later recovery starts from.
pub(crate) fn checkpointed() -> Lead {
    let dump = Tool::with_schema("dump", "Dumps.", json!({}), |_, _| async { Ok("~".repeat(300_000)) }).repeatable();
    let worker = Agent::new("worker", &script![use_tool("dump"), say("Dumped.")]).tool(dump);
    Agent::new("lead", &script![delegate(&["worker"]), end()]).starts([worker]).into()
}

/// Gives the prompt, approves whatever is asked, and raises a spent budget, until the run ends.
pub(crate) async fn drive(team: Team) -> Result<TeamView, Error> {
    let mut view = team.with_key("prompt").run("Go.").await?;
    loop {
        view = match view.status {
            RunStatus::Parked => {
                team.approve(&view.pending[0].id).await??;
                team.outcome(None).await?
            }
            RunStatus::BudgetExhausted => team.resume_with(Budget::new().turns(100)).await?,
            _ => return Ok(view),
        };
    }
}
