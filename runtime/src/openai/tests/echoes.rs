//! Reasoning and signatures, which go back only to the model that made them.

use super::*;

/// The assistant message that is sent back after a reply made of `frames`, by a model that is built anew.
async fn sent_back(frames: &[String]) -> Value {
    let frames = [frames.concat(), finish("stop")];
    assert!(replay(&frames[1..]).await.unwrap().reasoning.is_none());
    let bodies = [frames.concat(), frames.concat().replace('\n', "\r\n")];
    let server = Server::start([Answer::ok(&*bodies[0]), Answer::ok(&*bodies[1]).bytewise(true), hello()]).await;
    let reply = ask(&server.model()).await.unwrap();
    assert_eq!(ask(&server.model()).await.unwrap(), reply);
    let stored = serde_json::from_str(&serde_json::to_string(&reply).unwrap()).unwrap();
    server.model().call(request(after(stored))).await.unwrap();
    server.last().body["messages"][2].take()
}

fn call(id: &str) -> String {
    call_delta(json!({ "id": id, "function": { "name": "f", "arguments": "{}" } }))
}

fn thinking_answer() -> Answer {
    Answer::ok(delta(json!({ "reasoning_content": "Hmm" })) + &call("a") + DONE)
}

#[tokio::test]
async fn reasoning_text_goes_back_in_the_field_that_it_came_in() {
    for field in ["reasoning_content", "reasoning"] {
        let frames =
            [delta(json!({ field: "Hm" })), delta(json!({ field: "m" })), delta(json!({ field: null })), call("a")];
        let sent = json!([{ "id": "c00000001", "type": "function", "function": { "name": "f", "arguments": "{}" } }]);
        assert_eq!(
            sent_back(&frames).await,
            json!({ "role": "assistant", "content": null, "tool_calls": sent, field: "Hmm" })
        );
    }
}

#[tokio::test]
async fn a_signature_goes_back_on_its_own_call() {
    let signature = json!({ "google": { "thought_signature": "c2ln" } });
    let message = sent_back(&[call("a"), call("b"), call_delta(json!({ "extra_content": signature }))]).await;
    assert_eq!(message["tool_calls"][0].get("extra_content"), None);
    assert_eq!(message["tool_calls"][1]["extra_content"], signature);
}

#[tokio::test]
async fn reasoning_blocks_go_back_whole_and_in_order() {
    let sealed = |data| json!({ "type": "reasoning.encrypted", "index": 0, "data": data });
    let pieces = [
        json!({ "type": "reasoning.text", "index": 0, "text": "H" }),
        json!({ "type": "reasoning.text", "index": 0, "text": "mm", "signature": null }),
        json!({ "type": "reasoning.text", "index": 0, "signature": "c2ln" }),
        sealed("x"),
        sealed("y"),
    ];
    let frames = pieces.map(|piece| delta(json!({ "reasoning_details": [piece] })));
    let whole = json!({ "type": "reasoning.text", "index": 0, "text": "Hmm", "signature": "c2ln" });
    assert_eq!(
        sent_back(&[frames.concat(), call("a")]).await["reasoning_details"],
        json!([whole, sealed("x"), sealed("y")])
    );
}

#[tokio::test]
async fn thinking_parts_stay_out_of_the_answer_and_go_back_as_parts() {
    let thought = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "r" }] });
    let frames = [delta(json!({ "content": [thought, { "type": "text", "text": "a" }] })), say("b"), finish("stop")];
    assert_eq!(&*replay(&frames).await.unwrap().text, "ab");
    assert_eq!(sent_back(&frames).await["content"], json!([thought, { "type": "text", "text": "ab" }]));
}

#[tokio::test]
async fn no_other_model_or_server_gets_it_even_in_the_same_conversation() {
    let (server, elsewhere) = (Server::start([thinking_answer()]).await, Server::start([hello()]).await);
    let next = request(after(ask(&server.model()).await.unwrap()));
    let others = [
        (OpenAi::builder("other").base_url(&server.url), &server),
        (elsewhere.builder(), &elsewhere),
        (server.builder().send_reasoning(false), &server),
    ];
    for (other, at) in others {
        server.model().call(next.clone()).await.unwrap();
        assert!(server.last().text.contains("Hmm"));
        other.build().unwrap().call(next.clone()).await.unwrap();
        assert!(!at.last().text.contains("Hmm"));
    }
}

#[tokio::test]
async fn a_server_that_refuses_it_is_not_sent_it_again() {
    let refusal = json!({ "message": "property 'messages.2.assistant.reasoning_content' is unsupported", "code": "wrong_api_format" });
    let server = Server::start([thinking_answer(), Answer::status(400, refusal), hello()]).await;
    let model = server.model();
    let next = request(after(ask(&model).await.unwrap()));
    assert_eq!(model.call(next.clone()).await.unwrap_err().kind, Kind::Learnt);
    model.call(next).await.unwrap();
    assert!(!server.last().text.contains("Hmm"));
}

#[tokio::test]
async fn an_error_that_asks_for_it_or_is_about_effort_teaches_nothing() {
    for message in ["The reasoning_content must be passed back.", "Unsupported parameter: 'reasoning_effort'"] {
        assert_eq!(error_for(refuse(400, "invalid_request_error", message)).await.kind, Kind::Rejected, "{message}");
    }
}
