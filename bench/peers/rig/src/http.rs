//! Rig's own OpenAI client, streaming from `troupe-bench server`.

use std::sync::atomic::Ordering::Relaxed;

use cpu_time::ProcessTime;
use futures::StreamExt;
use rig_agent::{Agent, AgentBuilder, agent::MultiTurnStreamItem};
use rig_core::providers::openai::OpenAIConfig;
use serde_json::{Value, json};

use crate::work::{TEXT, TOOLS};

/// The CPU that this process spends on a turn, over chains of tool calls, one after another.
pub fn measure(arguments: &[String]) -> Value {
    let numbers: Vec<u64> = arguments.iter().map(|word| word.parse().expect("a number")).collect();
    let [port, steps, conversations] = numbers[..] else { panic!("give a port, the steps and the conversations") };
    let client = OpenAIConfig::new("none").with_base_url(format!("http://127.0.0.1:{port}/v1")).client();
    let agent = AgentBuilder::new(client.chat(steps.to_string())).dynamic_tools(vec![crate::noop()]).build();
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    let run = |count| runtime.block_on(runtime.spawn(converse(agent.clone(), count))).expect("an answer");
    // One more conversation comes first, so that setting up the client is not counted.
    run(1);
    let began = ProcessTime::now();
    run(conversations);
    let (cpu, turns) = (began.elapsed(), conversations * (steps + 1));
    assert_eq!(TOOLS.load(Relaxed), (conversations + 1) * steps);
    json!({ "turns": turns, "figures": { "cpu_us_per_turn": cpu.as_secs_f64() * 1e6 / turns as f64 } })
}

async fn converse(agent: Agent, conversations: u64) {
    for _ in 0..conversations {
        let (mut stream, mut answer) = (agent.prompt("Go.").max_turns(1_000_000).stream(), String::new());
        while let Some(item) = stream.next().await {
            if let MultiTurnStreamItem::FinalResponse(response) = item.expect("a reply") {
                answer = response.output();
            }
        }
        assert_eq!(answer, *TEXT);
    }
}
