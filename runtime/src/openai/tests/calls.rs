//! Tool calls, however a server numbers and splits them.

use super::*;
use crate::{Cost, Finish, Tokens};

/// A delta of one call. Null stands for a field that is left out.
fn part(index: impl Into<Value>, id: impl Into<Value>, name: impl Into<Value>, arguments: impl Into<Value>) -> String {
    let present = |mut fields: Value| {
        fields.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        fields
    };
    let function = present(json!({ "name": name.into(), "arguments": arguments.into() }));
    call_delta(present(json!({ "index": index.into(), "id": id.into(), "function": function })))
}

async fn assembles(parts: &[String], expected: &[(&str, &str)]) {
    let reply = replay(&[parts.concat(), finish("tool_calls"), DONE.into()]).await.unwrap();
    let calls: Vec<_> = reply.calls.iter().map(|call| (&*call.tool, &*call.arguments)).collect();
    assert_eq!(calls, expected, "{parts:#?}");
}

#[tokio::test]
async fn interleaved_calls_are_told_apart_by_index_or_by_id() {
    let both = [("f", "[1]"), ("g", "[2]")];
    assembles(&[part(0, "a", "f", "[1"), part(1, "b", "g", "[2"), part(0, (), (), "]"), part(1, (), (), "]")], &both)
        .await;
    assembles(
        &[part((), "a", "f", "[1"), part((), "b", "g", "[2"), part((), "a", (), "]"), part((), "b", (), "]")],
        &both,
    )
    .await;
}

#[tokio::test]
async fn without_an_index_a_new_id_opens_a_call_and_no_id_extends_the_latest() {
    let parts = [part((), "a", "f", "{\"x\":"), part((), (), (), "1}"), part((), "b", "f", "{"), part((), (), (), "}")];
    assembles(&parts, &[("f", "{\"x\":1}"), ("f", "{}")]).await;
}

#[tokio::test]
async fn a_different_id_outranks_a_repeated_index() {
    let parts = [part(0, "a", "f", "{\"x\":1}"), part(0, "b", "f", "{\"x\":"), part(0, (), (), "2}")];
    assembles(&parts, &[("f", "{\"x\":1}"), ("f", "{\"x\":2}")]).await;
}

#[tokio::test]
async fn calls_with_empty_ids_stay_apart() {
    for (first, second) in [(None, None), (Some(0), Some(0)), (Some(0), Some(1))] {
        let twice = [("f", "{}"), ("f", "{}")];
        assembles(&[part(first, "", "f", "{}"), part(second, "", "f", "{}")], &twice).await;
        assembles(&[part(first, "", "f", "{}"), part(second, "", "f", ""), part(second, "", (), "{}")], &twice).await;
        assembles(&[part(first, "", "f", "{}"), part(second, "", "g", "")], &[("f", "{}"), ("g", "")]).await;
    }
}

#[tokio::test]
async fn calls_that_share_an_id_stay_apart() {
    assembles(&[part(0, "r:0", "f", "{}"), part(1, "r:0", "f", "{}")], &[("f", "{}"), ("f", "{}")]).await;
    assembles(&[part((), "r:0", "f", "{}"), part((), "r:0", "f", "{\"x\":2}")], &[("f", "{}"), ("f", "{\"x\":2}")])
        .await;
}

#[tokio::test]
async fn a_call_that_is_sent_again_whole_is_one_call() {
    assembles(&[part(0, "a", "f", "{"), part(0, (), (), "}"), part(0, "a", "f", "{}")], &[("f", "{}")]).await;
}

#[tokio::test]
async fn a_name_may_be_blank_late_repeated_or_split() {
    for (first, second) in
        [("read", json!("")), ("read", Value::Null), ("read", json!("read")), ("", json!("read")), ("re", json!("ad"))]
    {
        assembles(&[part(0, "a", first, "{"), part(0, "", second, "}")], &[("read", "{}")]).await;
    }
    assembles(&[part(0, "", "read", "{"), part(0, "a", (), "}"), part(0, "a", "read", "")], &[("read", "{}")]).await;
}

#[tokio::test]
async fn braces_inside_arguments_do_not_open_a_call() {
    let pieces = ["{\"a\":\"\\\"}", "{\",\"b\":", "{}", "}"];
    assembles(&pieces.map(|piece| part(0, "", "f", piece)), &[("f", &pieces.concat())]).await;
}

#[tokio::test]
async fn arguments_are_given_as_the_model_wrote_them() {
    let cases = [
        (json!(""), ""),
        (Value::Null, ""),
        (json!(" "), " "),
        (json!({ "x": 1 }), "{\"x\":1}"),
        (json!("{\"p\":\"/tm"), "{\"p\":\"/tm"),
    ];
    for (sent, expected) in cases {
        assembles(&[part(0, "a", "f", sent), part(1, "", "", "")], &[("f", expected)]).await;
    }
    let cut = replay(&[part(0, "a", "f", ""), finish("length")]).await.unwrap();
    assert_eq!((cut.calls.len(), cut.finish), (1, Finish::Length));
}

#[tokio::test]
async fn the_presence_of_calls_decides_and_not_the_finish_reason() {
    assert_eq!(replay(&[part(0, "a", "f", "{}"), finish("stop")]).await, Ok(Reply::call("f", json!({}))));
    let usage = event(json!({ "choices": [], "usage": { "prompt_tokens": 7, "completion_tokens": 2 } }));
    let error = replay(&[finish("tool_calls"), usage]).await.unwrap_err();
    assert_eq!((error.kind, error.cost), (Kind::Slip, Cost::Counted(Tokens::new(7, 2))));
}

#[tokio::test]
async fn a_call_that_the_server_could_not_parse_is_the_models_slip() {
    let body = json!({ "error": { "message": "No tool x.", "code": "tool_use_failed", "failed_generation": "prompt too long" } });
    let error = error_for(Answer::status(400, body)).await;
    assert_eq!((error.kind, error.cost), (Kind::Slip, Cost::Unknown));
    assert!(error.message.starts_with("Your last tool call") && error.message.ends_with("No tool x"), "{error}");
}

#[tokio::test]
async fn a_call_written_as_text_stays_text_and_is_warned_of() {
    let (markup, traces) = ("<tool_call>{\"name\":\"f\"}</tool_call>", Traces::start());
    assert_eq!(replay(&[say(markup), finish("stop")]).await, Ok(Reply::say(markup)));
    assert!(traces.text().contains("tool parser"));
}
