//! The Responses API.

use super::*;
use crate::{Finish, Tokens, openai::Api};

fn responses(builder: Builder) -> Builder {
    builder.api(Api::Responses)
}

fn named(kind: &str, mut fields: Value) -> String {
    fields["type"] = kind.into();
    format!("event: {kind}\n{}", event(fields))
}

fn thought(secret: &str) -> Value {
    json!({ "type": "reasoning", "id": secret, "summary": [], "encrypted_content": secret })
}

fn output() -> Value {
    let call =
        |name| json!({ "type": "function_call", "id": "fc", "call_id": "theirs", "name": name, "arguments": "{}" });
    let message =
        json!({ "type": "message", "phase": "commentary", "content": [{ "type": "output_text", "text": "On it" }] });
    let pointer = json!({ "type": "reasoning", "id": "stored-nowhere", "summary": [] });
    json!([thought("one"), message, call("f"), pointer, thought("two"), call("g")])
}

fn completed(output: Value) -> Value {
    let usage = json!({ "input_tokens": 9, "input_tokens_details": { "cached_tokens": 4 }, "output_tokens": 3 });
    json!({ "object": "response", "status": "completed", "error": null, "output": output, "usage": usage })
}

#[tokio::test]
async fn a_reply_is_read_from_its_last_event_from_its_items_or_whole() {
    let opening = named("response.created", json!({ "response": { "status": "in_progress", "output": [] } }))
        + &named("response.output_text.delta", json!({ "delta": "On it" }));
    let items = output()
        .as_array()
        .unwrap()
        .iter()
        .map(|item| named("response.output_item.done", json!({ "item": item })))
        .collect();
    let streams = [
        vec![opening.clone(), named("response.completed", json!({ "response": completed(output()) }))],
        vec![opening, items, named("response.completed", json!({ "response": completed(json!([])) }))],
        vec![completed(output()).to_string()],
    ];
    let expected = Reply::say("On it").and_call("f", json!({})).and_call("g", json!({}));
    let expected = expected.using(Tokens { input: 9, cached_input: 4, output: 3 });
    for frames in streams {
        let mut reply = replay_with(&frames, responses).await.unwrap();
        assert!(reply.reasoning.take().is_some());
        assert_eq!(reply, expected);
    }
}

#[tokio::test]
async fn the_next_request_is_stateless_and_carries_the_reasoning_in_place() {
    let server = Server::start([Answer::status(200, completed(output()))]).await;
    let build = || responses(server.builder()).reasoning_effort("high").build().unwrap();
    let messages = after(ask(&build()).await.unwrap());
    let next = Request::new("Be brief.", messages, vec![tool("f", json!({}))], 50);
    build().call(next.clone()).await.unwrap();

    let call = |id, name| json!({ "type": "function_call", "call_id": id, "name": name, "arguments": "{}" });
    let result = |id| json!({ "type": "function_call_output", "call_id": id, "output": "ok" });
    let parameters = json!({ "type": "object", "properties": {} });
    let expected = json!({
        "model": "m", "stream": true, "store": false, "reasoning": { "effort": "high" }, "max_output_tokens": 50,
        "include": ["reasoning.encrypted_content"],
        "tools": [{ "type": "function", "name": "f", "description": "A tool.", "parameters": parameters, "strict": false }],
        "input": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": "Hi" },
            thought("one"),
            { "role": "assistant", "content": "On it", "phase": "commentary" },
            call("c00000001", "f"),
            thought("two"),
            call("c00000002", "g"),
            result("c00000001"),
            result("c00000002"),
        ],
    });
    assert_eq!(server.last().body, expected);
    assert!(server.last().head.starts_with("POST /v1/responses HTTP"));

    let _ = server.model().call(next).await;
    assert!(!server.last().text.contains("encrypted"), "the same model's other API gets none of it");
}

#[tokio::test]
async fn an_incomplete_response_says_why() {
    for (reason, finish) in [("max_output_tokens", Finish::Length), ("content_filter", Finish::Filtered)] {
        let response = json!({ "status": "incomplete", "incomplete_details": { "reason": reason }, "output": [] });
        let frames = [
            named("response.output_text.delta", json!({ "delta": "The" })),
            named("response.incomplete", json!({ "response": response })),
        ];
        assert_eq!(replay_with(&frames, responses).await, Ok(Reply::say("The").finished(finish)));
    }
}

#[tokio::test]
async fn a_failed_or_cut_off_response_is_a_failure() {
    let failed =
        |code| named("response.failed", json!({ "response": { "error": { "code": code, "message": "No." } } }));
    let cases = [
        (failed("server_error"), Kind::Passing),
        (failed("context_length_exceeded"), Kind::Overflow { context_tokens: None }),
        (named("error", json!({ "code": "insufficient_quota", "message": "Spent." })), Kind::QuotaSpent),
        (named("response.output_item.done", json!({ "item": output()[2] })), Kind::Passing),
        (named("response.completed", json!({ "response": 7 })) + &failed("server_error"), Kind::Passing),
    ];
    for (frame, kind) in cases {
        assert_eq!(replay_with(&[frame], responses).await.unwrap_err().kind, kind);
    }
}

#[tokio::test]
async fn a_model_that_does_not_reason_is_not_asked_for_its_reasoning_again() {
    let server = Server::start([refuse(400, "", "Encrypted content is not supported with this model.")]).await;
    let model = responses(server.builder()).build().unwrap();
    assert_eq!(ask(&model).await.unwrap_err().kind, Kind::Learnt);
    assert_eq!(ask(&model).await.unwrap_err().kind, Kind::Rejected);
    assert_eq!(server.last().body.get("include"), None);
}

#[tokio::test]
async fn a_response_that_used_its_whole_cap_was_cut_short_whatever_its_status() {
    let server = Server::start([Answer::status(200, completed(output()))]).await;
    let model = responses(server.builder()).build().unwrap();
    for (cap, finish) in [(3, Finish::Length), (4, Finish::Stop)] {
        let reply = model.call(Request::new("", vec![Message::user("Hi")], Vec::new(), cap)).await;
        assert_eq!(reply.unwrap().finish, finish);
    }
}
