//! What the wide workloads share: a store, varied text, and models made from closures.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use anyhow::ensure;
use troupe::{
    Agent, Budget, Builder, Lead, Limits, Model, ModelError, ModelInfo, OpenOptions, Price, Reply, Request, RunStatus,
    Runtime, Store, Team, TeamView, Tokens, Tool, ToolCall, json,
};

/// Real prose, which replies and results are cut from.
const PROSE: &str = include_str!("../../../LICENSE-APACHE");

#[derive(Clone)]
pub(super) struct Stage {
    pub(super) dir: Option<PathBuf>,
    socket: bool,
    memory: Store,
    pub(super) turns: Arc<AtomicU64>,
    /// Bytes of replies, arguments and results.
    pub(super) content: Arc<AtomicU64>,
}

impl Stage {
    pub(super) fn new(dir: Option<&Path>, socket: bool) -> Self {
        Self {
            dir: dir.map(Into::into),
            socket,
            memory: Store::memory(),
            turns: Arc::default(),
            content: Arc::default(),
        }
    }

    pub(super) async fn open(&self, builder: Builder) -> anyhow::Result<Runtime> {
        Ok(builder.on(match &self.dir {
            Some(dir) => Store::open(dir, OpenOptions::default()).await?,
            None => self.memory.clone(),
        })?)
    }

    /// A runtime with just this lead, and a team of it, which is reached through the socket if that was asked for.
    pub(super) async fn team(&self, lead: Lead) -> anyhow::Result<(Runtime, Team)> {
        let builder = Runtime::builder().lead(lead);
        let runtime = self.open(if self.socket { builder.socket() } else { builder }).await?;
        let caller = match self.dir.as_ref().filter(|_| self.socket) {
            Some(dir) => Runtime::connect(dir).await?,
            None => runtime.clone(),
        };
        Ok((runtime, caller.team("lead", "team").await?))
    }

    /// From 40 bytes to 2 KB of words from all over the prose, most often short.
    pub(super) fn text(&self) -> String {
        let (bytes, mut text) = (40 + (fastrand::f64().powi(3) * 2000.0) as usize, String::new());
        while text.len() < bytes {
            text.push_str(&PROSE[fastrand::usize(..PROSE.len() - 12)..][..12]);
        }
        self.content.fetch_add(text.len() as u64, Relaxed);
        text + "."
    }

    /// An agent whose model adds text of its own to the calls that `calls` chooses.
    pub(super) fn agent(&self, name: &str, calls: impl Fn(&Request) -> Vec<ToolCall> + Send + Sync + 'static) -> Agent {
        self.waiting_agent(name, move |request| std::future::ready(calls(&request)))
    }

    pub(super) fn waiting_agent<F>(&self, name: &str, calls: impl Fn(Request) -> F + Send + Sync + 'static) -> Agent
    where
        F: Future<Output = Vec<ToolCall>> + Send + 'static,
    {
        let stage = self.clone();
        let answer = move |request| {
            let (stage, calls) = (stage.clone(), calls(request));
            async move {
                let calls = calls.await;
                let mut reply = Reply::say(stage.text()).using(Tokens::new(100, 50));
                stage.turns.fetch_add(1, Relaxed);
                stage.content.fetch_add(calls.iter().map(|call| call.arguments.len() as u64).sum(), Relaxed);
                reply.calls = calls;
                reply
            }
        };
        Agent::new(name, &Closure(Arc::new(answer))).tool(self.tool())
    }

    fn tool(&self) -> Tool {
        let stage = self.clone();
        Tool::with_schema("fetch", "Fetches.", json!({}), move |_, _| std::future::ready(Ok(stage.text())))
    }

    /// A lead that starts `width` workers and waits for them, each of which takes `steps` steps. With none, it takes them.
    pub(super) fn fan(&self, width: usize, steps: usize) -> Lead {
        if width == 0 {
            return unlimited(self.agent("lead", fetching(steps)));
        }
        self.fan_of(width, self.agent("worker", fetching(steps)))
    }

    pub(super) fn fan_of(&self, width: usize, worker: Agent) -> Lead {
        unlimited(self.agent("lead", starting(worker.name(), width)).starts([worker]))
    }
}

/// How many tool calls the conversation's last stretch of work has made, if each reply makes one.
pub(super) fn step(request: &Request) -> usize {
    request.messages().len() / 2
}

pub(super) fn call(tool: &str, arguments: troupe::Value) -> Vec<ToolCall> {
    vec![ToolCall::new(tool, arguments.to_string())]
}

pub(super) fn fetching(steps: usize) -> impl Fn(&Request) -> Vec<ToolCall> + Clone {
    move |request| if step(request) < steps { call("fetch", json!({})) } else { Vec::new() }
}

/// Starts the first `width` members of `agent` and waits for them, and then answers.
pub(super) fn starting(agent: &str, width: usize) -> impl Fn(&Request) -> Vec<ToolCall> + use<> {
    let start = call("start", json!({ "agent": agent, "task": "Work." }));
    let wait = call("wait", json!({ "members": (1..=width).map(|n| format!("{agent}-{n}")).collect::<Vec<_>>() }));
    move |request| {
        if step(request) == 0 { start.iter().cycle().take(width).chain(&wait).cloned().collect() } else { Vec::new() }
    }
}

pub(super) fn unlimited(lead: Agent) -> Lead {
    let limits = Limits::new().max_depth(u32::MAX).max_instances(u32::MAX).max_concurrent(u32::MAX);
    Lead::new(lead).limits(limits).budget(Budget::new().turns(u64::MAX))
}

pub(super) fn completed(outcome: TeamView) -> anyhow::Result<TeamView> {
    ensure!(outcome.status == RunStatus::Completed, "the run is {}: {:?}", outcome.status, outcome.error);
    Ok(outcome)
}

/// What `work` gives, and the microseconds that it took for each of `count` things.
pub(super) async fn timed<T, E>(count: usize, work: impl Future<Output = Result<T, E>>) -> Result<(T, f64), E> {
    let began = Instant::now();
    Ok((work.await?, began.elapsed().as_secs_f64() * 1e6 / count as f64))
}

struct Closure<A>(Arc<A>);

impl<A> Clone for Closure<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<A: Fn(Request) -> F + Send + Sync + 'static, F: Future<Output = Reply> + Send> Model for Closure<A> {
    fn info(&self) -> ModelInfo {
        let mut info = ModelInfo::new("closure");
        (info.context_tokens, info.price) = (None, Some(Price::per_million(1.0, 4.0)));
        info
    }

    async fn call(&self, request: Request) -> Result<Reply, ModelError> {
        Ok((self.0)(request).await)
    }
}
