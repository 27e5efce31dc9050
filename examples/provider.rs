//! A provider of your own, on the `Model` trait.
//!
//! This one runs a program for each request, with JSON on its stdin and stdout. Troupe does the retrying, budgeting,
//! compacting and recording. `cargo run --example provider -- PROGRAM [ARGUMENT…]` uses your program in place of a
//! one-line stand-in.

use std::process::Stdio;

use serde::Deserialize;
use tokio::{io::AsyncWriteExt, process::Command};
use troupe::{
    Agent, Cost, Message, Model, ModelError, ModelErrorKind, ModelInfo, Reply, Request, Runtime, Value, json,
};

#[derive(Clone)]
struct Program(Vec<String>);

/// What the program prints.
#[derive(Deserialize)]
struct Answer {
    text: String,
    /// Each tool's name and arguments.
    #[serde(default)]
    calls: Vec<(String, Value)>,
}

impl Model for Program {
    fn info(&self) -> ModelInfo {
        let mut info = ModelInfo::new("program");
        (info.context_tokens, info.max_output_tokens) = (Some(8192), 1024);
        info
    }

    async fn call(&self, request: Request) -> Result<Reply, ModelError> {
        // An error's kind says what Troupe does next: `Rejected` fails the member, and `Passing` is retried.
        let passing = |cause: String| ModelError::new(ModelErrorKind::Passing, cause).costing(Cost::Unknown);
        // A cancel drops this future, which has to end the work.
        let mut command = Command::new(&self.0[0]);
        command.args(&self.0[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child = command
            .spawn()
            .map_err(|error| ModelError::new(ModelErrorKind::Rejected, format!("can't run {}: {error}", self.0[0])))?;

        let input = json!({
            "system": request.instructions(),
            "messages": Value::from_iter(request.messages().iter().map(encode)),
            "tools": request.tools(),
            "max_tokens": request.max_output_tokens(),
        });
        if let Some(mut stdin) = child.stdin.take() {
            stdin.write_all(input.to_string().as_bytes()).await.map_err(|error| passing(error.to_string()))?;
        }
        let output = child.wait_with_output().await.map_err(|error| passing(error.to_string()))?;
        let answer: Answer = serde_json::from_slice(&output.stdout).map_err(|error| passing(error.to_string()))?;

        request.stream(&answer.text);
        // Troupe gives each call its id. With no `Reply::using`, the turn's tokens are estimated.
        Ok(answer.calls.into_iter().fold(Reply::say(answer.text), |reply, (tool, input)| reply.and_call(tool, input)))
    }
}

fn encode(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({ "user": text }),
        Message::Assistant(reply) => json!({ "assistant": reply.text, "calls": reply.calls }),
        Message::Tool { call, result } => json!({ "call": call, "result": result }),
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut words: Vec<_> = std::env::args().skip(1).collect();
    if words.is_empty() {
        words = ["sh", "-c", r#"printf '{"text": "I was sent %d bytes."}' $(wc -c)"#].map(String::from).into();
    }
    let runtime = Runtime::builder().lead(Agent::new("lead", &Program(words))).in_memory()?;
    let outcome = runtime.team("lead", "demo").await?.run("What were you sent?").await?;
    outcome.error.clone().map_or(Ok(()), |error| Err(anyhow::anyhow!("{error}")))?;
    println!("{}", outcome.text());
    Ok(())
}
