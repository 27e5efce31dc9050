//! Servers at a URL.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::*;

/// A server on loopback. Its tool `expire` ends the session, and `drop` closes the connection with no answer.
#[derive(Default)]
struct Site {
    is_modern: bool,
    /// The only session that it knows.
    session: u32,
    ran: Vec<String>,
    heads: Vec<String>,
}

impl Site {
    async fn serve(self) -> (McpBuilder, Arc<Mutex<Self>>) {
        let (listener, site) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Mutex::new(self)));
        let (url, shared) = (format!("http://{}/mcp", listener.local_addr().unwrap()), site.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(exchange(BufReader::new(stream), shared.clone()));
            }
        });
        (McpServer::url("web", &url), site)
    }

    /// The status, and the `result` or `error` of the reply.
    fn answer(&mut self, head: &str, message: &Value) -> Option<(u16, Value)> {
        self.heads.push(head.into());
        let in_session = header(head, "mcp-session-id") == Some(&self.session.to_string());
        let (method, tool) = (message["method"].as_str().unwrap_or_default(), &message["params"]["name"]);
        let result = match method {
            "" => return Some((405, Value::Null)),
            "server/discover" if self.is_modern => json!({
                "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} },
                "ttlMs": 0, "cacheScope": "private",
            }),
            "server/discover" => return Some((400, json!({ "error": { "code": -32000, "message": "no session" } }))),
            "initialize" => json!({
                "protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": { "name": "web", "version": "1" },
            }),
            _ if !in_session && !self.is_modern => return Some((404, Value::Null)),
            _ if message["id"].is_null() => return Some((202, Value::Null)),
            "tools/list" => {
                let tools = ["token", "expire", "drop"].map(|name| json!({ "name": name, "inputSchema": {} }));
                json!({ "tools": tools })
            }
            "tools/call" => {
                self.ran.push(tool.as_str().unwrap().into());
                self.session += u32::from(tool == "expire");
                let text = header(head, "authorization").unwrap_or("ran");
                (tool != "drop").then(|| json!({ "content": [{ "type": "text", "text": text }] }))?
            }
            _ => json!({}),
        };
        Some((200, json!({ "result": result })))
    }
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

async fn exchange(mut stream: BufReader<TcpStream>, site: Arc<Mutex<Site>>) -> Option<()> {
    let mut head = String::new();
    while stream.read_line(&mut head).await.ok()? > 2 {}
    let mut body = vec![0; header(&head, "content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).await.ok()?;
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();

    let (status, mut reply) = site.lock().answer(&head, &message)?;
    (reply["jsonrpc"], reply["id"]) = (json!("2.0"), message["id"].clone());
    let (kind, body) = match status {
        200 => ("text/event-stream", format!("data: {reply}\n\n")),
        400 => ("application/json", reply.to_string()),
        _ => ("text/plain", String::new()),
    };
    let session = (message["method"] == "initialize").then(|| format!("mcp-session-id: {}\r\n", site.lock().session));
    let head = format!("HTTP/1.1 {status} -\r\ncontent-type: {kind}\r\ncontent-length: {}\r\n", body.len());
    stream.write_all(format!("{head}{}\r\n{body}", session.unwrap_or_default()).as_bytes()).await.ok()
}

#[apply(scenario!)]
async fn every_request_has_the_headers_and_the_log_never_has_the_token() {
    for is_modern in [false, true] {
        let (server, site) = Site { is_modern, ..Site::default() }.serve().await;
        let (server, model) =
            (server.header("X-Team", "red").token_env(SECRET.0), script![use_tool("web__token"), end()]);
        let stage = Stage::begin(equipped(&model, &server.build().unwrap())).await;
        stage.completes().await;

        assert_eq!(model.last().codes(), ["Bearer ***"]);
        assert!(!json!(stage.feed().await).to_string().contains(SECRET.1));
        let token = format!("authorization: Bearer {}", SECRET.1);
        site.lock().heads.iter().for_each(|head| assert_has(head, &["x-team: red", &token]));
    }
}

#[apply(scenario!)]
async fn an_expired_session_is_replaced_and_a_call_that_may_have_run_is_not_sent_again() {
    let (server, site) = Site::default().serve().await;
    let tools = ["expire", "token", "drop", "token"];
    let calls = together(tools.map(|tool| use_tool(&format!("web__{tool}"))));
    let model = script![calls, end()];
    completes(equipped(&model, &server.build().unwrap())).await;

    assert_eq!(model.last().codes(), ["ran", "ran", "error", "ran"]);
    assert_has(&model.last().results()[2], &["may have happened"]);
    assert_eq!(site.lock().ran, tools);
}

#[apply(scenario!)]
async fn a_server_that_is_not_there_fails_the_set_up_without_its_url() {
    // A socket that is bound and does not listen refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let server = McpServer::url("web", &format!("http://{}/hunter2", socket.local_addr().unwrap())).build().unwrap();
    let fault = set_up_fault(equipped(&script![end()], &server)).await;

    assert_has(&fault, &["`web`", "refused"]);
    assert!(!fault.contains("hunter2"), "{fault}");
}
