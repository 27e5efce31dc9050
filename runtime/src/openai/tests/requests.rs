//! What is sent, and how that changes when a server refuses it.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::*;
use crate::openai::{
    CapField,
    body::{Body, Memo, Style},
};

fn roles(body: &Value) -> Vec<&str> {
    body["messages"].as_array().unwrap().iter().map(|message| message["role"].as_str().unwrap()).collect()
}

fn mail_after_a_result() -> Request {
    request([after(Reply::call("f", json!({}))), vec![Message::user("Mail")]].concat())
}

fn unsupported(name: &str) -> Answer {
    refuse(400, "unsupported_parameter", &format!("Unsupported parameter: '{name}'."))
}

#[tokio::test]
async fn a_plain_request_has_nothing_that_a_strict_server_would_refuse() {
    let server = Server::start([hello()]).await;
    server.model().call(Request::new("", vec![Message::user("Hi")], Vec::new(), 9)).await.unwrap();
    let expected = json!({
        "model": "m", "stream": true, "stream_options": { "include_usage": true },
        "messages": [{ "role": "user", "content": "Hi" }], "max_tokens": 9,
    });
    assert_eq!(server.last().body, expected);
    assert!(server.last().head.starts_with("POST /v1/chat/completions HTTP"));
}

#[tokio::test]
async fn calls_and_results_share_an_id_and_no_message_is_empty() {
    let server = Server::start([hello()]).await;
    let mut messages = after(Reply::say("\n").and_call("f", json!({ "x": 1 })));
    messages.extend([Message::assistant(""), Message::user("Go on")]);
    let tools = vec![tool("f", json!({ "type": "object" }))];
    server.model().call(Request::new("Be brief.", messages, tools, 9)).await.unwrap();
    let call = json!({ "id": "c00000001", "type": "function", "function": { "name": "f", "arguments": "{\"x\":1}" } });
    let expected = json!([
        { "role": "system", "content": "Be brief." },
        { "role": "user", "content": "Hi" },
        { "role": "assistant", "content": null, "tool_calls": [call] },
        { "role": "tool", "tool_call_id": "c00000001", "content": "ok" },
        { "role": "assistant", "content": "Noted." },
        { "role": "user", "content": "Go on" },
    ]);
    assert_eq!(server.last().body["messages"], expected);
    let function =
        json!({ "name": "f", "description": "A tool.", "parameters": { "type": "object", "properties": {} } });
    assert_eq!(server.last().body["tools"], json!([{ "type": "function", "function": function }]));
}

#[tokio::test]
async fn settings_reach_the_request() {
    let server = Server::start([hello()]).await;
    let model = OpenAi::builder("m").base_url(format!("{}/?api-version=1", server.url)).temperature(0.5).stream(false);
    let model = model.reasoning_effort("low").body_field("top_k", 4).header("X-Title", "Team");
    ask(&model.api_key(" k-1\n").api_key_header("api-key").build().unwrap()).await.unwrap();
    let mut seen = server.last();
    seen.body.as_object_mut().unwrap().remove("messages");
    let expected = json!({ "model": "m", "stream": false, "temperature": 0.5, "reasoning_effort": "low", "top_k": 4, "max_tokens": 100 });
    assert_eq!(seen.body, expected);
    for line in ["POST /v1/chat/completions?api-version=1 HTTP", "x-title: Team\r", "api-key: k-1\r"] {
        assert!(seen.head.contains(line), "{}", seen.head);
    }
    assert!(!seen.head.contains("authorization"));
}

#[tokio::test]
async fn cache_hints_mark_the_instructions_and_the_last_message() {
    let server = Server::start([hello()]).await;
    server.builder().cache_hints(true).build().unwrap().call(mail_after_a_result()).await.unwrap();
    let body = server.last().body;
    let marked = (0..5).map(|at| body["messages"][at]["content"][0]["cache_control"]["type"] == "ephemeral");
    assert_eq!(marked.collect::<Vec<_>>(), [true, false, false, false, true]);
}

/// Writes each request of a conversation with the memo that the one before it left.
fn write_in_turn(model: &OpenAi, conversations: &[&[Message]]) -> Vec<String> {
    let (model, mut memo) = (&model.0, None);
    let swap = |request: &Request, held: &mut Memo| request.memo(|memo| std::mem::swap(memo, held));
    let write = |messages: &&[Message]| {
        let request = Request::new("Be brief.", messages.to_vec(), vec![tool("f", json!({}))], 100);
        swap(&request, &mut memo);
        let style = Style::new(&model.settings, &model.origin, model.learner.quirks());
        let text = serde_json::to_string(&Body::new(&request, &model.fields, style)).unwrap();
        swap(&request, &mut memo);
        text
    };
    conversations.iter().map(write).collect()
}

#[tokio::test]
async fn each_request_starts_with_the_one_before_and_equals_one_written_afresh() {
    let model = Server::start([hello()]).await.builder().strict_roles(true).build().unwrap();
    let all = [mail_after_a_result().messages(), &[Message::assistant("Bye"), Message::user("Wait")]].concat();
    let turns = [&all[..1], &all[..3], &all[..4], &all[..4], &all[..]];
    let written = write_in_turn(&model, &turns);
    for (at, text) in written.iter().enumerate().skip(1) {
        assert!(text.starts_with(written[at - 1].strip_suffix("],\"max_tokens\":100}").unwrap()), "{text}");
        assert_eq!(*text, write_in_turn(&model, &turns[at..=at])[0]);
    }
}

#[tokio::test]
async fn only_the_last_message_is_ever_encoded_again() {
    let model = Server::start([hello()]).await.model();
    let conversation = |first, last| [Message::user(first), Message::assistant("So"), Message::user(last)];
    let written = write_in_turn(&model, &[&conversation("kept", "replaced"), &conversation("unread", "new")]);
    assert_eq!(written[1], write_in_turn(&model, &[&conversation("kept", "new")])[0]);
}

#[tokio::test]
async fn the_caps_name_is_switched_once_and_the_cap_is_never_dropped() {
    let both = refuse(400, "unsupported_parameter", "'max_tokens' is not supported. Use 'max_completion_tokens'.");
    let server = Server::start([both.clone(), hello(), both, unsupported("max_completion_tokens")]).await;
    let model = server.model();
    assert_eq!(ask(&model).await.unwrap_err().kind, Kind::Learnt);
    ask(&model.clone()).await.unwrap();
    assert_eq!(ask(&model).await.unwrap_err().kind, Kind::Rejected);
    assert_eq!(ask(&model).await.unwrap_err().kind, Kind::Rejected);
    for seen in &server.requests()[1..] {
        assert_eq!((seen.body.get("max_tokens"), &seen.body["max_completion_tokens"]), (None, &json!(100)));
    }
}

#[tokio::test]
async fn stream_options_are_left_out_once_refused() {
    let detail =
        json!({ "detail": [{ "type": "extra_forbidden", "loc": ["body", "stream_options"], "input": "max_tokens" }] });
    for refusal in [json!({ "object": "error", "message": detail, "type": "invalid_request_error" }), detail] {
        let server = Server::start([Answer::status(422, refusal)]).await;
        let model = server.model();
        assert_eq!(ask(&model).await.unwrap_err().kind, Kind::Learnt);
        assert_eq!(ask(&model).await.unwrap_err().kind, Kind::Rejected);
        assert_eq!(server.last().body.get("stream_options"), None);
    }
}

#[tokio::test]
async fn an_error_that_names_two_fields_teaches_both() {
    let server = Server::start([unsupported("stream_options', 'max_tokens")]).await;
    let model = server.model();
    for kind in [Kind::Learnt, Kind::Learnt, Kind::Rejected] {
        assert_eq!(ask(&model).await.unwrap_err().kind, kind);
    }
}

#[tokio::test]
async fn strict_role_order_is_learnt_and_a_templates_500_is_never_retried() {
    for (status, message) in
        [(400, "Unexpected role 'user' after role 'tool'"), (500, "Conversation roles must alternate")]
    {
        let server = Server::start([refuse(status, "server_error", message)]).await;
        let (model, request) = (server.model(), mail_after_a_result());
        assert_eq!(model.call(request.clone()).await.unwrap_err().kind, Kind::Learnt);
        assert_eq!(roles(&server.last().body), ["system", "user", "assistant", "tool", "user"]);
        assert_eq!(model.call(request).await.unwrap_err().kind, Kind::Rejected);
        assert_eq!(roles(&server.last().body), ["system", "user", "assistant", "tool", "assistant", "user"]);
    }
}

#[tokio::test]
async fn requests_that_are_refused_together_all_get_another_try() {
    let gate = Arc::new(Semaphore::new(0));
    let server = Server::start([unsupported("max_tokens").behind(&gate)]).await;
    let model = server.model();
    let (first, second, ()) = tokio::join!(ask(&model), ask(&model), async {
        server.until(|ledger| ledger.requests.len() == 2).await;
        gate.add_permits(2);
    });
    assert_eq!([first, second].map(|reply| reply.unwrap_err().kind), [Kind::Learnt; 2]);
}

#[tokio::test]
async fn a_quirk_that_is_set_is_used_and_never_unlearnt() {
    let server = Server::start([unsupported("max_tokens")]).await;
    assert_eq!(
        ask(&server.builder().cap_field(CapField::MaxTokens).build().unwrap()).await.unwrap_err().kind,
        Kind::Rejected
    );
    let model = server.builder().cap_field(CapField::MaxCompletionTokens).stream_usage(false).build().unwrap();
    ask(&model).await.unwrap_err();
    let body = server.last().body;
    assert_eq!((&body["max_completion_tokens"], body.get("stream_options")), (&json!(100), None));
}
