//! How a stream is framed and ended, and what is counted in it.

use std::time::Duration;

use tokio::sync::Semaphore;

use super::{server::Then, *};
use crate::{Cost, Finish, Tokens};

fn usage(input: u64, output: u64) -> Value {
    json!({ "prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output })
}

#[tokio::test]
async fn text_is_joined_across_comments_blank_events_and_unknown_values() {
    let frames = [
        "\u{feff}: PROCESSING\n\n".into(),
        event(json!({ "choices": [], "prompt_filter_results": [], "error": null })),
        event(
            json!({ "service_tier": "on_demand", "choices": [{ "delta": { "content": "Hé" }, "finish_reason": "" }] }),
        ),
        "data:\n\n: ping\n\nevent: ping\ndata: {\"type\":\"ping\"}\n\nid: 7\nretry: 5\n".into(),
        "data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"llo 世界\",\"tool_calls\":null}}]}\n\n".into(),
        finish("eos_token"),
    ];
    assert_eq!(replay(&frames).await, Ok(Reply::say("Héllo 世界")));
}

#[tokio::test]
async fn a_byte_that_is_not_utf8_spoils_only_itself() {
    let body = [&b"data: {\"choices\":[{\"delta\":{\"content\":\"a\xffb\"}}]}\n\n"[..], DONE.as_bytes()].concat();
    let server = Server::start([Answer::ok(body)]).await;
    assert_eq!(ask(&server.model()).await, Ok(Reply::say("a\u{fffd}b")));
}

#[tokio::test]
async fn either_a_finish_reason_or_the_done_mark_ends_a_reply() {
    for end in [&finish("stop"), finish("stop").trim_end(), DONE, "data: [DONE]", "data:[DONE]\n"] {
        assert_eq!(replay(&[say("Hello"), end.into()]).await, Ok(Reply::say("Hello")), "{end}");
    }
}

#[tokio::test]
async fn a_stream_with_neither_is_cut_off_unless_the_server_is_excused() {
    for frames in [vec![say("Half")], vec![], vec![say("Half"), "data: {\"choi".into()]] {
        let error = replay(&frames).await.unwrap_err();
        assert_eq!((error.kind, error.cost), (Kind::Passing, Cost::Unknown), "{error}");
    }
    assert_eq!(replay_with(&[say("All")], |model| model.require_finish(false)).await, Ok(Reply::say("All")));
}

#[tokio::test]
async fn reading_goes_on_after_a_finish_reason() {
    let frames = [say("a"), finish("stop"), say("b"), finish("stop"), DONE.into()];
    assert_eq!(replay(&frames).await, Ok(Reply::say("ab")));
}

#[tokio::test]
async fn a_cut_or_filtered_answer_says_so() {
    let cases = [("length", Finish::Length), ("MAX_TOKENS", Finish::Length), ("content_filter", Finish::Filtered)];
    for (reason, expected) in cases {
        let reply = replay(&[say("The"), finish(reason), finish("stop")]).await;
        assert_eq!(reply, Ok(Reply::say("The").finished(expected)));
    }
    let declined = replay(&[delta(json!({ "refusal": "No." })), finish("stop")]).await;
    assert_eq!(declined, Ok(Reply::say("No.").finished(Finish::Filtered)));
}

#[tokio::test]
async fn an_error_inside_a_200_is_a_failure_whatever_came_before() {
    let upstream = json!({ "code": 502, "message": "Upstream." });
    let bad = json!({ "code": 400, "message": "Bad.", "type": "invalid_request_error" });
    let cases = [
        (event(json!({ "choices": [], "error": upstream })), Kind::Passing, "Upstream"),
        (event(json!({ "choices": [{ "finish_reason": "error", "error": upstream }] })), Kind::Passing, "Upstream"),
        (event(json!({ "error": { "code": "server_error", "message": "Lost." } })), Kind::Passing, "Lost"),
        (finish("error"), Kind::Passing, "reason \"error\""),
        (format!("error: {bad}\n\n"), Kind::Rejected, "Bad"),
        (format!("event: error\ndata: {bad}\n\n"), Kind::Rejected, "Bad"),
        (format!("{}\n", json!({ "error": bad })), Kind::Rejected, "Bad"),
        ("data: Out of memory\n\n".into(), Kind::Passing, "Out of memory"),
    ];
    for (frame, kind, words) in cases {
        let error = replay(&[say("Half"), frame, DONE.into()]).await.unwrap_err();
        assert_eq!((error.kind, error.cost), (kind, Cost::Unknown), "{error}");
        assert!(error.message.contains(words), "{error}");
    }
}

#[tokio::test]
async fn the_last_usage_above_zero_counts_once() {
    let alone = |usage| event(json!({ "choices": [], "usage": usage }));
    let beside = |usage| event(json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }], "usage": usage }));
    let cases = [
        vec![finish("stop"), alone(usage(10, 5))],
        vec![beside(usage(10, 5))],
        vec![beside(usage(10, 5)), alone(usage(10, 5))],
        vec![alone(usage(0, 0)), beside(usage(10, 1)), beside(usage(10, 5)), alone(usage(0, 0)), alone(Value::Null)],
        vec![beside(json!({ "prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 15 }))],
        vec![finish("stop"), event(json!({ "x_groq": { "usage": usage(10, 5) } }))],
    ];
    for frames in cases {
        assert_eq!(replay(&frames).await.unwrap().tokens, Some(Tokens::new(10, 5)), "{frames:?}");
    }
    assert_eq!(replay(&[beside(usage(0, 0))]).await.unwrap().tokens, None);
    let cached =
        json!({ "prompt_tokens": 10, "completion_tokens": 5, "prompt_tokens_details": { "cached_tokens": 8 } });
    assert_eq!(replay(&[beside(cached)]).await.unwrap().tokens, Some(Tokens { input: 10, cached_input: 8, output: 5 }));
}

#[tokio::test]
async fn a_whole_completion_is_read_whether_or_not_a_stream_was_asked_for() {
    let call = json!({ "id": "a", "index": 0, "function": { "name": "f", "arguments": "{}" } });
    let message = json!({ "content": "Hi", "tool_calls": [call, call] });
    let body = format!("\n \n{:#}", json!({ "choices": [{ "message": message }], "usage": usage(3, 4) }));
    let expected = Reply::say("Hi").and_call("f", json!({})).and_call("f", json!({})).using(Tokens::new(3, 4));
    let frames = [body];
    assert_eq!(replay(&frames).await.unwrap(), expected);
    assert_eq!(replay_with(&frames, |model| model.stream(false)).await.unwrap(), expected);
}

#[tokio::test]
async fn each_time_limit_ends_its_own_kind_of_stall() {
    const SOON: Duration = Duration::from_millis(50);
    let keep_alive = || Then::Forever(": ping\n\n".into());
    let cases: [(_, Set, _); 4] = [
        (hello().behind(&Semaphore::new(0).into()), |model| model.idle_timeout(SOON), "`idle_timeout`"),
        (Answer::ok(say("a")).then(Then::Silence), |model| model.idle_timeout(SOON), "`idle_timeout`"),
        (Answer::ok(say("")).then(keep_alive()), |model| model.first_output_timeout(SOON), "`first_output_timeout`"),
        (Answer::ok(say("a")).then(keep_alive()), |model| model.timeout(SOON), "`timeout`"),
    ];
    for (answer, set, setting) in cases {
        let server = Server::start([answer]).await;
        let error = ask(&set(server.builder()).build().unwrap()).await.unwrap_err();
        assert_eq!((error.kind, error.cost), (Kind::Passing, Cost::Unknown));
        assert!(error.message.contains(setting), "{error}");
    }
}

#[tokio::test]
async fn an_endless_reply_is_refused_at_its_size_limit() {
    let filler = " ".repeat(1 << 16);
    let endless = [("", say(&filler)), ("", format!(":{filler}\n")), ("data: ", filler.clone()), ("{\n", filler)];
    for (start, again) in endless {
        let server = Server::start([Answer::ok(start).then(Then::Forever(again))]).await;
        let error = ask(&server.model()).await.unwrap_err();
        assert!(error.message.contains("too large"), "{error}");
        server.until(|ledger| ledger.closed == 1).await;
    }
}

#[tokio::test]
async fn a_broken_connection_is_a_passing_fault() {
    let server = Server::start([Answer::ok(say("Half") + &finish("stop")).then(Then::Disconnect)]).await;
    let error = ask(&server.model()).await.unwrap_err();
    assert_eq!((error.kind, error.cost), (Kind::Passing, Cost::Unknown));
}

#[tokio::test]
async fn the_done_mark_ends_a_reply_on_a_stream_that_stays_open() {
    let server = Server::start([hello().then(Then::Silence)]).await;
    assert_eq!(ask(&server.model()).await, Ok(Reply::say("Hello")));
}

#[tokio::test]
async fn dropping_a_call_closes_its_connection() {
    let server = Server::start([Answer::ok(say("a")).then(Then::Silence)]).await;
    let model = server.model();
    tokio::select! {
        reply = ask(&model) => panic!("{reply:?}"),
        _ = server.until(|ledger| ledger.requests.len() == 1) => {}
    }
    server.until(|ledger| ledger.closed == 1).await;
}

#[tokio::test]
async fn a_server_that_drops_each_connection_after_a_reply_loses_no_request() {
    // The body ends properly. The connection then stays open until the next request reaches it.
    let server = Server::start([Answer::ok(say("Hello") + &finish("stop")).then(Then::EndAndDropNext)]).await;
    let model = server.model();
    for _ in 0..5 {
        assert_eq!(ask(&model).await, Ok(Reply::say("Hello")));
    }
}

#[tokio::test]
async fn connections_are_kept_for_later_requests() {
    let server = Server::start([hello()]).await;
    let model = server.model();
    for _ in 0..50 {
        ask(&model).await.unwrap();
    }
    // A request may begin just before the last one's connection is free.
    assert!(server.connections() < 10, "{} connections", server.connections());
}

#[tokio::test]
async fn a_request_that_a_new_connection_loses_is_not_sent_again() {
    let error = error_for(Answer::hang_up()).await;
    assert_eq!((error.kind, error.cost), (Kind::Passing, Cost::Unknown));
}

#[tokio::test]
async fn a_server_that_counts_far_less_input_than_it_got_is_warned_of_once() {
    let counting = |input| Answer::ok(say("a") + &event(json!({ "choices": [], "usage": usage(input, 1) })) + DONE);
    let server = Server::start([counting(12_000), counting(2051)]).await;
    let (model, traces) = (server.model(), Traces::start());
    for warnings in [0, 1, 1] {
        model.call(request(vec![Message::user("word ".repeat(12_000))])).await.unwrap();
        assert_eq!(traces.text().matches("cut prompts short").count(), warnings);
    }
}
