//! A model makes the same of a response's body wherever its pieces break, and deltas add up to what was said.
//!
//! An input is a body, which a loopback server sends to a model of each API.

use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};
use troupe::{
    Message, Model, ModelErrorKind, Reply, Request,
    openai::{Api, OpenAi},
};

pub(crate) fn check(input: &[u8]) -> bool {
    let piece_bytes = 1 + crc32fast::hash(input) as usize % 24;
    crate::block_on(async {
        let (server, mut taken) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), false);
        for api in [Api::Chat, Api::Responses] {
            let whole = reply_to(&server, api, input, usize::MAX).await;
            assert_eq!(whole, reply_to(&server, api, input, piece_bytes).await, "in pieces of {piece_bytes}");
            taken |= whole.is_ok();
        }

        let said: String = String::from_utf8_lossy(input).chars().take(64).collect();
        let reply = reply_to(&server, Api::Chat, &saying(&said), piece_bytes).await.unwrap();
        let calls: Vec<_> = reply.calls.iter().map(|call| (&*call.tool, &*call.arguments)).collect();
        let arguments = &*json!({ "text": said }).to_string();
        assert_eq!((&*reply.text, calls), (&*said, vec![("write", arguments); 2]));
        taken
    })
}

async fn reply_to(server: &TcpListener, api: Api, body: &[u8], piece_bytes: usize) -> Result<Reply, ModelErrorKind> {
    // HTTP's own chunks keep the pieces apart, whatever TCP does with them.
    let mut response = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n".to_vec();
    for piece in body.chunks(piece_bytes).chain([&[][..]]) {
        response.extend([format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat());
    }
    let serve = async {
        let (mut socket, _) = server.accept().await.unwrap();
        socket.read_u8().await.unwrap();
        // The model may hang up before the end.
        let _ = socket.write_all(&response).await;
        std::future::pending().await
    };
    let url = format!("http://{}/v1", server.local_addr().unwrap());
    let model = OpenAi::builder("fuzzed").base_url(url).api(api).build().unwrap();
    tokio::select! {
        never = serve => never,
        reply = model.call(Request::new("", vec![Message::user("Hi.")], Vec::new(), 1000)) => reply.map_err(|error| error.kind),
    }
}

/// A stream that says `text`, and passes it to two calls whose deltas alternate.
fn saying(text: &str) -> Vec<u8> {
    let pieces = |text: &str| text.chars().collect::<Vec<_>>().chunks(24).map(String::from_iter).collect::<Vec<_>>();
    let calls = |function: Value| json!({ "tool_calls": ([0, 1].map(|index| json!({ "index": index, "function": function }))) });
    let said = pieces(text).into_iter().map(|piece| json!({ "content": piece }));
    let passed = pieces(&json!({ "text": text }).to_string()).into_iter().map(|piece| json!({ "arguments": piece }));
    let deltas = said.chain([json!({ "name": "write" })].into_iter().chain(passed).map(calls));
    events(deltas.map(|delta| json!({ "choices": [{ "delta": delta }] })))
}

fn events(events: impl IntoIterator<Item = Value>) -> Vec<u8> {
    events
        .into_iter()
        .map(|event| format!("data: {event}\n\n"))
        .chain(["data: [DONE]\n\n".into()])
        .collect::<String>()
        .into()
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let usage = json!({ "prompt_tokens": 9, "completion_tokens": 3, "prompt_tokens_details": { "cached_tokens": 2 } });
    let call =
        json!({ "id": "a", "function": { "name": "read", "arguments": "{}" }, "extra_content": { "signed": 1 } });
    let message = json!({
        "content": [{ "type": "thinking", "thinking": "Hm." }, { "type": "text", "text": "Yes." }],
        "reasoning_content": "Hm.",
        "reasoning_details": [{ "index": 0, "type": "reasoning.text", "text": "Hm." }],
        "tool_calls": [call],
    });
    let output = json!([
        { "type": "reasoning", "encrypted_content": "x" },
        { "type": "message", "content": [{ "type": "output_text", "text": "Yes." }] },
        { "type": "function_call", "name": "read", "arguments": "{}" },
    ]);
    let completion =
        |part: &str| json!({ "choices": [{ part: message, "finish_reason": "tool_calls" }], "usage": usage });
    vec![
        saying("日本語 \"{"),
        completion("message").to_string().into(),
        [b"\xef\xbb\xbf: ping\r\nevent: chunk\r\nid: 1\r\n".to_vec(), events([completion("delta")])].concat(),
        events([
            json!({ "type": "response.output_text.delta", "delta": "Yes." }),
            json!({ "type": "response.output_item.done", "item": output[1] }),
            json!({ "type": "response.completed", "response": { "output": output, "usage": usage } }),
        ]),
    ]
}
