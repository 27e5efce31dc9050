//! AutoAgents' ReAct executor, in memory.
//!
//! It uses `DirectAgent`, which skips the ractor mailbox. The executor runs a reply's tool calls
//! one at a time, so a lead makes one `delegate` call that starts all of its members.

#[path = "../../work.rs"]
mod work;

use std::{
    fmt,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use async_trait::async_trait;
use autoagents_core::agent::memory::SlidingWindowMemory;
use autoagents_core::agent::prebuilt::executor::ReActAgent;
use autoagents_core::agent::task::Task;
use autoagents_core::agent::{AgentBuilder, AgentDeriveT, AgentHooks, DirectAgent};
use autoagents_core::tool::{ToolCallError, ToolRuntime, ToolT};
use autoagents_llm::chat::{ChatMessage, ChatProvider, ChatResponse, StructuredOutputFormat, Tool};
use autoagents_llm::completion::{CompletionProvider, CompletionRequest, CompletionResponse};
use autoagents_llm::embedding::EmbeddingProvider;
use autoagents_llm::error::LLMError;
use autoagents_llm::models::ModelsProvider;
use autoagents_llm::{FunctionCall, LLMProvider, ToolCall};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::work::{Run, TEXT, TOOLS, TURNS};

#[derive(Debug)]
struct Reply(Option<ToolCall>);

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&TEXT)
    }
}

impl ChatResponse for Reply {
    fn text(&self) -> Option<String> {
        Some(TEXT.clone())
    }
    fn tool_calls(&self) -> Option<Vec<ToolCall>> {
        self.0.clone().map(|call| vec![call])
    }
}

struct Fake;

#[async_trait]
impl ChatProvider for Fake {
    async fn chat_with_tools(
        &self,
        messages: &[ChatMessage],
        _: Option<&[Tool]>,
        _: Option<StructuredOutputFormat>,
    ) -> Result<Box<dyn ChatResponse>, LLMError> {
        let serial = TURNS.fetch_add(1, Relaxed);
        let [width, depth, steps] = work::numbers(&messages[1].content);
        let turn = messages.len() as i64 / 2 - 1;
        if depth == 0 && steps < 0 {
            return work::park().await;
        }
        let call = |name: &str, args: Value| ToolCall {
            id: format!("c{serial}"),
            call_type: "function".into(),
            function: FunctionCall { name: name.into(), arguments: args.to_string() },
        };
        Ok(Box::new(Reply(if depth > 0 {
            let jobs = || vec![format!("{width} {} {steps}", depth - 1); width as usize];
            (turn == 0).then(|| call("delegate", json!({ "jobs": jobs() })))
        } else {
            (turn < steps).then(|| call("noop", json!({})))
        })))
    }
}

#[async_trait]
impl CompletionProvider for Fake {
    async fn complete(
        &self,
        _: &CompletionRequest,
        _: Option<StructuredOutputFormat>,
    ) -> Result<CompletionResponse, LLMError> {
        unreachable!("the executor only chats")
    }
}

#[async_trait]
impl EmbeddingProvider for Fake {
    async fn embed(&self, _: Vec<String>) -> Result<Vec<Vec<f32>>, LLMError> {
        unreachable!("the executor only chats")
    }
}

impl ModelsProvider for Fake {}
impl LLMProvider for Fake {}

/// The `noop` or the `delegate` tool.
#[derive(Debug)]
struct Named(&'static str);

impl ToolT for Named {
    fn name(&self) -> &str {
        self.0
    }
    fn description(&self) -> &str {
        self.0
    }
    fn args_schema(&self) -> Value {
        json!({ "type": "object" })
    }
}

#[async_trait]
impl ToolRuntime for Named {
    async fn execute(&self, args: Value) -> Result<Value, ToolCallError> {
        let Some(jobs) = args["jobs"].as_array() else {
            TOOLS.fetch_add(1, Relaxed);
            return Ok(TEXT.clone().into());
        };
        let members = jobs.iter().map(|job| run(job.as_str().unwrap().to_owned()));
        Ok(JoinSet::from_iter(members).join_all().await.into())
    }
}

#[derive(Debug)]
struct Worker(&'static str);

impl AgentHooks for Worker {}

impl AgentDeriveT for Worker {
    type Output = String;
    fn name(&self) -> &str {
        "agent"
    }
    fn description(&self) -> &str {
        ""
    }
    fn output_schema(&self) -> Option<Value> {
        None
    }
    fn tools(&self) -> Vec<Box<dyn ToolT>> {
        vec![Box::new(Named(self.0))]
    }
}

fn run(job: String) -> Run {
    Box::pin(async move {
        let [_, depth, steps] = work::numbers(&job).map(|number| number.max(0) as usize);
        let worker = Worker(if depth == 0 { "noop" } else { "delegate" });
        let handle = AgentBuilder::<_, DirectAgent>::new(ReActAgent::with_max_turns(worker, steps + 2))
            .llm(Arc::new(Fake))
            .memory(Box::new(SlidingWindowMemory::new(2 * steps + 4))) // the whole history
            .build()
            .await
            .unwrap();
        drop(handle.rx); // an unread event channel would block the agent once full
        handle.agent.run(Task::new(job)).await.unwrap()
    })
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    println!("{}", work::measure(&arguments, run));
}
