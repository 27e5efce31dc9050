//! A stand-in for an OpenAI-compatible server.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex},
    thread,
};

use serde_json::{Value, json};

use crate::stage::PATIENCE;

#[derive(Clone)]
pub(crate) enum Reply {
    Say(String),
    Call(Vec<(&'static str, Value)>),
    Refuse(u16, &'static str),
    /// Keeps the request open until its sender goes.
    Hang,
}

pub(crate) fn say(text: &str) -> Reply {
    Reply::Say(text.into())
}

pub(crate) fn call(tool: &'static str) -> Reply {
    Reply::Call(vec![(tool, json!({}))])
}

/// Starts one member of each agent, and waits for them all.
pub(crate) fn delegate(agents: &[&str]) -> Reply {
    let starts = agents.iter().map(|agent| ("start", json!({ "agent": agent, "task": "Work." })));
    let members: Vec<_> = agents.iter().map(|agent| format!("{agent}-1")).collect();
    Reply::Call(starts.chain([("wait", json!({ "members": members }))]).collect())
}

#[derive(Default)]
struct Heard {
    scripts: Vec<(&'static str, Vec<Reply>)>,
    /// Each request's agent and messages.
    requests: Vec<(&'static str, Vec<Value>)>,
}

#[derive(Clone)]
pub(crate) struct Model {
    pub(crate) url: String,
    heard: Arc<(Mutex<Heard>, Condvar)>,
}

impl Model {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), heard: Arc::default() };
        let server = model.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.answer(&stream));
            }
        });
        model
    }

    /// Answers the agent whose instructions hold `ROLE:<agent>` by how many turns it has had. The last reply repeats.
    ///
    /// The empty name stands for any caller.
    pub(crate) fn script(&self, agent: &'static str, replies: impl Into<Vec<Reply>>) {
        self.heard.0.lock().unwrap().scripts.insert(0, (agent, replies.into()));
    }

    /// The messages of each of an agent's requests.
    pub(crate) fn requests(&self, agent: &str) -> Vec<Vec<Value>> {
        let heard = self.heard.0.lock().unwrap();
        heard.requests.iter().filter(|(by, _)| *by == agent).map(|(_, messages)| messages.clone()).collect()
    }

    /// The last message that an agent's model was sent.
    pub(crate) fn last_heard(&self, agent: &str) -> String {
        self.requests(agent).pop().unwrap().pop().unwrap()["content"].as_str().unwrap().into()
    }

    pub(crate) fn await_requests(&self, agent: &str, count: usize) {
        let too_few = |heard: &mut Heard| heard.requests.iter().filter(|(by, _)| *by == agent).count() < count;
        let waited = self.heard.1.wait_timeout_while(self.heard.0.lock().unwrap(), PATIENCE, too_few).unwrap().1;
        assert!(!waited.timed_out(), "{agent} did not make {count} requests");
    }

    fn answer(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        let headers = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let length =
            headers.filter_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok()).last();
        let body: Value = serde_json::from_reader(reader.by_ref().take(length.unwrap_or_default()))?;
        let (status, kind, body) = match self.reply_to(body["messages"].as_array().unwrap()) {
            Reply::Say(text) => streamed(json!({ "content": text }), "stop"),
            Reply::Call(calls) => {
                let call = |(index, (name, arguments)): (usize, (&str, Value))| {
                    let function = json!({ "name": name, "arguments": arguments.to_string() });
                    json!({ "index": index, "id": format!("call-{index}"), "type": "function", "function": function })
                };
                streamed(
                    json!({ "tool_calls": Value::from_iter(calls.into_iter().enumerate().map(call)) }),
                    "tool_calls",
                )
            }
            Reply::Refuse(status, why) => {
                (status, "application/json", json!({ "error": { "message": why } }).to_string())
            }
            Reply::Hang => return reader.read_to_end(&mut Vec::new()).map(drop),
        };
        let length = body.len();
        write!(stream, "HTTP/1.1 {status} -\r\ncontent-type: {kind}\r\ncontent-length: {length}\r\n")?;
        write!(stream, "connection: close\r\n\r\n{body}")
    }

    fn reply_to(&self, messages: &[Value]) -> Reply {
        let mut heard = self.heard.0.lock().unwrap();
        let instructions = messages[0]["content"].as_str().unwrap();
        let script =
            heard.scripts.iter().find(|(agent, _)| agent.is_empty() || instructions.contains(&format!("ROLE:{agent}")));
        let Some((agent, replies)) = script.cloned() else { return Reply::Refuse(400, "this agent has no script") };
        heard.requests.push((agent, messages.to_vec()));
        self.heard.1.notify_all();
        let turns = messages.iter().filter(|message| message["role"] == "assistant").count();
        replies[turns.min(replies.len() - 1)].clone()
    }
}

/// Every turn takes 100 tokens of input and 10 of output.
fn streamed(delta: Value, finish: &str) -> (u16, &'static str, String) {
    let chunk = json!({
        "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }],
        "usage": { "prompt_tokens": 100, "completion_tokens": 10 },
    });
    (200, "text/event-stream", format!("data: {chunk}\n\ndata: [DONE]\n\n"))
}
