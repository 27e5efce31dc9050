//! A chat completions server on loopback, which streams each reply in about 40 events.
//!
//! The model's name is a number: how many times it calls `noop` before it answers. HTTP is written by hand so that each
//! event is a write of its own, as it is from a real model. A server library would gather them into one.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use serde::{Deserialize, de::IgnoredAny};
use troupe::{Value, json};

use crate::model;

/// Bytes of text in one event: about a token.
const PIECE_BYTES: usize = 5;

#[derive(Deserialize)]
struct Request {
    model: String,
    messages: Vec<IgnoredAny>,
}

struct Server {
    /// The events that carry the text, which every reply starts with.
    text: Vec<String>,
    requests: AtomicUsize,
    bytes: AtomicUsize,
}

/// Prints its port, serves until standard input closes, and gives the count and the size of the requests.
pub(crate) fn run() -> anyhow::Result<Value> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", json!({ "port": listener.local_addr()?.port() }));
    let pieces = model::text().into_bytes();
    let pieces = pieces.chunks(PIECE_BYTES).map(|piece| json!({ "content": String::from_utf8_lossy(piece) }));
    let text = [json!({ "role": "assistant", "content": "" })].into_iter().chain(pieces).map(|one| delta(one, None));
    let server = Arc::new(Server { text: text.collect(), requests: 0.into(), bytes: 0.into() });
    let serving = server.clone();
    thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let server = serving.clone();
            // A client may hang up once it has read `[DONE]`, and reports any other failure itself.
            thread::spawn(move || server.serve(connection).ok());
        }
    });
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(json!({ "requests": server.requests.load(Relaxed), "bytes": server.bytes.load(Relaxed) }))
}

impl Server {
    fn serve(&self, connection: TcpStream) -> anyhow::Result<()> {
        connection.set_nodelay(true)?;
        let (mut reader, mut writer) = (BufReader::new(&connection), &connection);
        while let Some(body) = read_body(&mut reader)? {
            let request: Request = serde_json::from_slice(&body)?;
            let serial = self.requests.fetch_add(1, Relaxed);
            self.bytes.fetch_add(body.len(), Relaxed);
            let calls_tool = request.messages.len().saturating_sub(1) / 2 < request.model.parse()?;
            writer.write_all(
                b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n",
            )?;
            for event in self.text.iter().chain(&ending(calls_tool, serial, body.len() / 4)) {
                writer.write_all(event.as_bytes())?;
            }
        }
        Ok(())
    }
}

/// The body of the connection's next request, if it has one.
fn read_body(reader: &mut impl BufRead) -> anyhow::Result<Option<Vec<u8>>> {
    let mut length = None;
    for line in reader.lines() {
        let line = line?.to_ascii_lowercase();
        if line.is_empty() {
            break;
        } else if let Some(value) = line.strip_prefix("content-length:") {
            length = Some(value.trim().parse()?);
        }
    }
    let Some(length) = length else { return Ok(None) };
    let mut body = Vec::new();
    reader.take(length).read_to_end(&mut body)?;
    Ok(Some(body))
}

/// The events that follow the text.
fn ending(calls_tool: bool, serial: usize, input_tokens: usize) -> Vec<String> {
    let mut events = Vec::new();
    if calls_tool {
        let function = json!({ "name": "noop", "arguments": "" });
        let opening = json!({ "index": 0, "id": format!("call_{serial}"), "type": "function", "function": function });
        let arguments = json!({ "index": 0, "function": { "arguments": "{}" } });
        events.extend([opening, arguments].map(|call| delta(json!({ "tool_calls": [call] }), None)));
    }
    let usage = json!({ "prompt_tokens": input_tokens, "completion_tokens": 50, "total_tokens": input_tokens + 50 });
    events.push(delta(json!({}), Some(if calls_tool { "tool_calls" } else { "stop" })));
    events.push(event(json!([]), usage));
    events.push(chunk("[DONE]") + "0\r\n\r\n");
    events
}

fn delta(delta: Value, finish: Option<&str>) -> String {
    event(json!([{ "index": 0, "delta": delta, "logprobs": null, "finish_reason": finish }]), Value::Null)
}

fn event(choices: Value, usage: Value) -> String {
    let (id, object) = ("chatcmpl-bench", "chat.completion.chunk");
    let event =
        json!({ "id": id, "object": object, "created": 1, "model": "bench", "choices": choices, "usage": usage });
    chunk(&event.to_string())
}

/// One event as one HTTP chunk.
fn chunk(data: &str) -> String {
    let event = format!("data: {data}\n\n");
    format!("{:x}\r\n{event}\r\n", event.len())
}
