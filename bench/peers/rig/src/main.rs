//! Rig with agents as tools, in memory. One `Agent` serves every run.
//!
//! `Agent::into_tool` runs a member's own tool calls one at a time, so `delegate` is written out.

mod http;
#[path = "../../work.rs"]
mod work;

use std::sync::{LazyLock, atomic::Ordering::Relaxed};

use rig_agent::tool::{DynamicTool, ToolOutput};
use rig_agent::{Agent, AgentBuilder};
use rig_core::completion::{CompletionRequest, CompletionResponse, Usage};
use rig_core::driver::{Exchange, Model, Opened, Opening, Transport};
use rig_core::message::{AssistantContent, Message, Origin, ToolCall, ToolFunction, ToolName, UserContent};
use rig_core::test_utils::{MOCK_API, MOCK_MODEL, MOCK_PROVIDER, MockFrame, MockScript};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::work::{Run, TEXT, TOOLS, TURNS};

#[derive(Clone)]
struct Fake;

impl Transport<MockScript> for Fake {
    fn send(&self, request: CompletionRequest, _: Exchange) -> Opening<MockFrame> {
        let serial = TURNS.fetch_add(1, Relaxed);
        let Message::User { content } = &*request.chat_history[0] else { panic!("no prompt") };
        let UserContent::Text(job) = &content[0] else { panic!("no prompt") };
        let [width, depth, steps] = work::numbers(&job.text);
        let turn = request.chat_history.len() as i64 / 2;
        if depth == 0 && steps < 0 {
            return Opening::new(work::park());
        }
        let call = |i: i64, tool: &str, args: Value| {
            let function = ToolFunction::new(name(tool), args);
            AssistantContent::ToolCall(ToolCall::from_wire(format!("c{serial}_{i}"), function))
        };
        let mut reply = vec![AssistantContent::text(TEXT.clone())];
        if depth > 0 && turn == 0 {
            let job = format!("{width} {} {steps}", depth - 1);
            reply.extend((0..width).map(|i| call(i, "delegate", json!({ "jobs": [job] }))));
        } else if depth == 0 && turn < steps {
            reply.push(call(0, "noop", json!({})));
        }
        let origin = Origin::new(MOCK_API, MOCK_PROVIDER, MOCK_MODEL);
        let response = CompletionResponse::new(reply, Usage::default(), origin, Value::Null);
        let frames = futures::stream::iter([Ok(MockFrame::Response(Box::new(response)))]);
        Opening::ready(Opened::new(frames).with_document(Value::Null))
    }
}

fn name(tool: &str) -> ToolName {
    ToolName::new(tool).unwrap()
}

fn noop() -> DynamicTool {
    DynamicTool::new(name("noop"), "Does nothing.", json!({ "type": "object" }), |_| {
        TOOLS.fetch_add(1, Relaxed);
        Box::pin(async { Ok(ToolOutput::text(TEXT.clone())) })
    })
}

fn delegate() -> DynamicTool {
    let schema = json!({ "type": "object", "properties": { "jobs": { "type": "array" } } });
    DynamicTool::new(name("delegate"), "Hands jobs to members.", schema, |args| {
        Box::pin(async move {
            let jobs = args["jobs"].as_array().unwrap();
            let members = jobs.iter().map(|job| run(job.as_str().unwrap().to_owned()));
            // Dropping the set aborts the members.
            let answers = JoinSet::from_iter(members).join_all().await;
            Ok(ToolOutput::text(answers.join("\n")))
        })
    })
}

fn run(job: String) -> Run {
    static AGENT: LazyLock<Agent> = LazyLock::new(|| {
        AgentBuilder::new(Model::new(MockScript::default(), Fake)).dynamic_tools(vec![noop(), delegate()]).build()
    });
    Box::pin(async move { AGENT.prompt(job).max_turns(1_000_000).tool_concurrency(1_000_000).await.unwrap().output() })
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let line = match arguments.split_first() {
        Some((workload, rest)) if workload == "http" => http::measure(rest),
        _ => work::measure(&arguments, run),
    };
    println!("{line}");
}
