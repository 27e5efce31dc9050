//! Guardrails: each verdict at each hook, and what they get to see.

use std::sync::Arc;

use parking_lot::Mutex;
use troupe::event::{Stage as Hook, VerdictKind as Kind};

use crate::harness::*;

const MASK: &str = "######";

/// Gives one kind of verdict, at one hook, on whatever holds `SECRET`. It notes all that it is shown.
#[derive(Clone)]
struct Censor {
    hook: Hook,
    kind: Kind,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Censor {
    fn new(hook: Hook, kind: Kind) -> Self {
        Self { hook, kind, seen: Arc::default() }
    }

    fn rule<T>(&self, hook: Hook, about: String, text: &str, rewrite: impl FnOnce(String) -> T) -> Verdict<T> {
        self.seen.lock().push(format!("{hook} {about}"));
        match self.kind {
            _ if hook != self.hook || !text.contains("SECRET") => Verdict::Allow,
            Kind::Allowed => Verdict::Allow,
            Kind::Rewrote => Verdict::Rewrite(rewrite(text.replace("SECRET", MASK))),
            Kind::Refused => Verdict::Refuse("REASON".into()),
            Kind::Blocked => Verdict::Block("REASON".into()),
        }
    }
}

impl Guardrail for Censor {
    async fn before_model(&self, context: &Context, request: &Request) -> Verdict<Vec<Message>> {
        let about = format!("{} {:?}", context.member(), request.purpose());
        self.rule(Hook::BeforeModel, about, &request.heard(), |text| vec![Message::user(text)])
    }

    async fn after_model(&self, context: &Context, reply: &Reply) -> Verdict<Reply> {
        self.rule(Hook::AfterModel, context.member().into(), &reply.text, say)
    }

    async fn before_tool(&self, _: &Context, tool: &str, arguments: &Value) -> Verdict<Value> {
        self.rule(Hook::BeforeTool, tool.into(), &arguments.to_string(), |text| serde_json::from_str(&text).unwrap())
    }

    async fn after_tool(&self, _: &Context, tool: &str, result: &str) -> Verdict<String> {
        self.rule(Hook::AfterTool, tool.into(), result, |text| text)
    }
}

/// Runs `worker`, guarded, under a lead, and checks what the log and the lead are told. Returns how it stands.
async fn judged(worker: Agent, task: &str, hook: Hook, kind: Kind) -> (Stage, MemberView) {
    let lead = script![together([start_on("worker", task), wait(&["worker-1"])]), end()];
    let stage = Stage::begin(Agent::new("lead", &lead).starts([worker.guardrail(Censor::new(hook, kind))])).await;
    let worker = stage.completes().await.members.remove(1);

    let ruling = |item: Item| if let Event::GuardrailRuled { ruling } = item.event { Some(ruling) } else { None };
    let rulings: Vec<_> = stage.feed().await.into_iter().filter_map(ruling).collect();
    let found = rulings.iter().find(|ruling| (ruling.stage, ruling.verdict) == (hook, kind));
    assert_eq!(found.map(|ruling| &*ruling.guardrail), Some("Censor"), "{kind} is not in {rulings:?}");
    assert_eq!(worker.status == Status::Blocked, kind == Kind::Blocked);
    if kind == Kind::Blocked {
        assert_has(&lead.last().result()["finished"][0], &[r#""status":"blocked""#, "REASON"]);
    }
    (stage, worker)
}

#[apply(scenario!)]
async fn a_request_is_allowed_rewritten_or_never_sent() {
    for (kind, status, sent) in [
        (Kind::Allowed, Status::Idle, Some("SECRET")),
        (Kind::Rewrote, Status::Idle, Some(MASK)),
        (Kind::Refused, Status::Failed, None),
        (Kind::Blocked, Status::Blocked, None),
    ] {
        let model = script![say("Done.")];
        let (_, worker) = judged(Agent::new("worker", &model), "SECRET", Hook::BeforeModel, kind).await;
        assert_eq!((worker.status, model.requests().first().map(Request::task)), (status, sent));
        assert_eq!(worker.usage.tokens() > 0, sent.is_some());
    }
}

#[apply(scenario!)]
async fn a_reply_that_is_rewritten_or_stopped_is_paid_for_and_never_stored() {
    for (kind, output, tokens) in [
        (Kind::Allowed, Some("SECRET"), 100),
        (Kind::Rewrote, Some(MASK), 100),
        (Kind::Refused, Some("Clean."), 200),
        (Kind::Blocked, None, 100),
    ] {
        let model = Scripted::with(|request| {
            say(if request.times("REASON") == 0 { "SECRET" } else { "Clean." }).using(Tokens::new(60, 40))
        });
        let (stage, worker) = judged(Agent::new("worker", &model), "Work.", Hook::AfterModel, kind).await;
        let report = stage.team.wait(["worker-1"], WaitMode::All, None).await.accepted().finished.remove(0);
        assert_eq!((report.output.as_ref().map(Output::as_str), worker.usage.tokens()), (output, tokens));
        assert_eq!(json!(stage.feed().await).to_string().contains("SECRET"), kind == Kind::Allowed);
    }
}

#[apply(scenario!)]
async fn a_call_is_allowed_rewritten_or_never_run() {
    for (kind, ran, told) in [
        (Kind::Allowed, Some("SECRET"), Some("mail ran")),
        (Kind::Rewrote, Some(MASK), Some("mail ran")),
        (Kind::Refused, None, Some("guardrail")),
        (Kind::Blocked, None, None),
    ] {
        let (probe, model) = (Probe::new(), script![call("mail", json!({ "body": "SECRET" })), say("Done.")]);
        judged(Agent::new("worker", &model).tool(probe.tool("mail")), "Work.", Hook::BeforeTool, kind).await;
        assert_eq!(probe.arguments(), Vec::from_iter(ran.map(|body| json!({ "body": body }).to_string())));
        assert_eq!(model.last().codes(), Vec::from_iter(told));
    }
}

#[apply(scenario!)]
async fn a_result_or_an_error_that_is_rewritten_or_stopped_is_never_stored() {
    let told = [(Kind::Allowed, "SECRET"), (Kind::Rewrote, MASK), (Kind::Refused, "REASON"), (Kind::Blocked, "Work.")];
    for ((kind, told), fails) in told.into_iter().flat_map(|case| [(case, false), (case, true)]) {
        let tool = Tool::with_schema("fetch", "Fetches.", json!({ "type": "object" }), move |_, _| async move {
            if fails { Err("SECRET".into()) } else { Ok("SECRET".into()) }
        });
        let model = script![use_tool("fetch"), say("Done.")];
        let (stage, _) = judged(Agent::new("worker", &model).tool(tool), "Work.", Hook::AfterTool, kind).await;
        assert_has(model.last().messages().last().unwrap().text(), &[told]);
        assert_eq!(json!(stage.feed().await).to_string().contains("SECRET"), kind == Kind::Allowed);
    }
}

#[apply(scenario!)]
async fn the_teams_guardrail_sees_planning_workers_and_summaries() {
    let planner = Scripted::with(|request| match request.purpose() {
        Purpose::Summary => Line::from(say("GIST SECRET")),
        Purpose::Work if request.times("GIST") > 0 => end().into(),
        Purpose::Work if request.replies() == 0 => {
            call("plan", json!({ "tasks": [{ "angle": "cost", "focus": "Look." }] })).into()
        }
        Purpose::Work => ModelError::new(ModelErrorKind::Overflow { context_tokens: None }, "too long").into(),
    });
    let (planner, censor) = (planner.described(ModelInfo::new("small")), Censor::new(Hook::AfterModel, Kind::Rewrote));
    let lead = Agent::new("lead", &planner).fan_out(FanOut::new(saying("worker", "Found.")));
    completes(Lead::new(lead).guardrail(censor.clone())).await;

    let seen = censor.seen.lock().join("; ");
    assert_has(&seen, &["before_model lead Work; after_model lead; before_tool plan; before_model worker-1 Work"]);
    assert_has(&seen, &["after_model worker-1", "before_model lead Summary; after_model lead"]);
    assert_eq!((planner.last().times(MASK), planner.last().times("SECRET")), (1, 0));
}

#[apply(scenario!)]
async fn an_approval_is_for_the_rewritten_arguments_and_a_restart_does_not_screen_them_again() {
    let (probe, censor) = (Probe::new(), Censor::new(Hook::BeforeTool, Kind::Rewrote));
    let lead = Agent::new("lead", &script![call("mail", json!({ "body": "SECRET" })), end()]);
    let mut stage = Stage::begin(lead.tool(probe.tool("mail").needs_approval()).guardrail(censor.clone())).await;
    let approval = stage.outcome().await.pending.remove(0);
    assert_eq!(approval.arguments, json!({ "body": MASK }));

    stage.restart().await;
    stage.team.approve(&approval.id).await.accepted();
    stage.completes().await;
    assert_eq!(probe.arguments(), [approval.arguments.to_string()]);
    assert_eq!(censor.seen.lock().iter().filter(|seen| *seen == "before_tool mail").count(), 1);
}

#[apply(scenario!)]
async fn the_teams_guardrails_rule_first_and_a_blocked_lead_stops_the_run() {
    for (first, second, status) in
        [(Kind::Rewrote, Kind::Blocked, RunStatus::Completed), (Kind::Blocked, Kind::Rewrote, RunStatus::Failed)]
    {
        let lead = saying("lead", "SECRET").guardrail(Censor::new(Hook::AfterModel, second));
        let stage = Stage::begin(Lead::new(lead).guardrail(Censor::new(Hook::AfterModel, first))).await;
        let view = stage.outcome().await;
        assert_eq!((view.status, view.text()), (status, if first == Kind::Rewrote { MASK } else { "" }));
    }
}

#[apply(scenario!)]
async fn a_hook_that_panics_hangs_or_outgrows_the_reservation_lets_nothing_through() {
    struct Faulty(Gate);
    impl Guardrail for Faulty {
        async fn before_model(&self, _: &Context, request: &Request) -> Verdict<Vec<Message>> {
            match request.task() {
                "panic" => panic!("broken"),
                "hang" => self.0.pass().await,
                _ => {}
            }
            Verdict::Rewrite(vec![Message::user("long ".repeat(1000))])
        }
    }
    let (gate, model) = (Gate::new(), script![say("Done.")]);
    let lead = script![together(["panic", "grow", "hang"].map(|task| start_on("w", task))), end()];
    let worker = Agent::new("w", &model).guardrail(Faulty(gate.clone()));
    let stage = Stage::begin(Agent::new("lead", &lead).starts([worker])).await;
    gate.holds(1).await;
    stage.until(|view| view.statuses(["w-1", "w-2"]) == [Status::Blocked, Status::Failed]).await;
    stage.advance(MINUTE);

    assert_eq!((stage.completes().await.statuses(["w-3"]), model.calls()), ([Status::Blocked], 0));
    assert_has(lead.last().heard(), &["it panicked: broken", "longer than the request", "no verdict"]);
}
