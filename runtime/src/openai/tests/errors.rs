//! What each refusal means, and what the user is told.

use std::time::{Duration, Instant, SystemTime};

use tokio::net::TcpSocket;
use troupe_rules::Millis;

use super::{server::Then, *};
use crate::{Cost, openai::failure::Contact};

const KEY: &str = "sk-test-0123456789";

#[tokio::test]
async fn a_refusal_is_classed_by_what_would_help() {
    let billing = json!([{ "error": { "code": 429, "message": "Check your quota and billing.", "status": "RESOURCE_EXHAUSTED" } }]);
    let cases = [
        (refuse(429, "insufficient_quota", "Spent."), Kind::QuotaSpent),
        (refuse(400, "budget_exceeded", "Spent."), Kind::QuotaSpent),
        (refuse(429, "budget_exceeded", "Spent."), Kind::QuotaSpent),
        (Answer::status(402, json!({ "error": { "code": 402, "message": "Pay." } })), Kind::QuotaSpent),
        (Answer::status(429, billing), Kind::Passing),
        (refuse(429, "throttled", "Too many tokens: the prompt is too long for now."), Kind::Passing),
        (refuse(401, "", "Who?"), Kind::KeyRefused),
        (refuse(403, "", "Not for this key."), Kind::KeyRefused),
        (refuse(400, "INVALID_ARGUMENT", "API key not valid."), Kind::KeyRefused),
        (refuse(403, "", "Your input was flagged."), Kind::Rejected),
        (refuse(400, "invalid_value", "Bad tools[0]."), Kind::Rejected),
        (Answer::status(408, ""), Kind::Passing),
        (Answer::status(500, "null"), Kind::Passing),
        (Answer::status(529, "[]"), Kind::Passing),
        (Answer::status(200, json!({ "error": { "code": 503, "message": "Loading." } })), Kind::Passing),
        (Answer::ok(event(json!({ "error": { "code": "402", "message": "Pay." } }))), Kind::QuotaSpent),
    ];
    for (answer, kind) in cases {
        let error = error_for(answer).await;
        assert_eq!((error.kind, error.cost), (kind, Cost::Nothing), "{error}");
    }
    assert_eq!(error_for(Answer::status(504, "")).await.cost, Cost::Unknown);
}

#[tokio::test]
async fn a_full_window_is_known_in_every_wording_with_its_size() {
    let llama = json!({ "error": { "message": "Long.", "type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 8192 } });
    let gemini = "The input token count (9000) exceeds the maximum number of tokens allowed (8192).";
    let flat = |message| Answer::status(400, json!({ "object": "error", "message": message }));
    let cases = [
        (refuse(400, "context_length_exceeded", "Long."), None),
        (flat("'max_tokens' is too large. This model's maximum context length is 8,192 tokens, not 9000."), Some(8192)),
        (Answer::status(400, llama), Some(8192)),
        (refuse(500, "", "request (9000 tokens) exceeds the available context size (8192 tokens)"), Some(8192)),
        (Answer::status(400, json!({ "error": "Loaded with context length of only 4096 tokens." })), Some(4096)),
        (Answer::status(200, json!({ "error": "Context size has been exceeded." })), None),
        (Answer::status(400, "prompt too long"), None),
        (refuse(400, "", "prompt is too long: 210000 tokens > 200000 maximum"), Some(200_000)),
        (Answer::status(400, json!([{ "error": { "code": 400, "message": gemini } }])), Some(8192)),
        (flat("Prompt contains 40000 tokens, too large for model with 32768 maximum context length"), Some(32_768)),
        (refuse(400, "", "It exceeds the maximum allowed input length of 131072 tokens."), Some(131_072)),
        (
            refuse(
                413,
                "rate_limit_exceeded",
                "Request too large on tokens per minute (TPM): Limit 6000, Requested 9000",
            ),
            Some(6000),
        ),
        (refuse(429, "rate_limit_exceeded", "Request too large for this model."), None),
    ];
    for (answer, context_tokens) in cases {
        let error = error_for(answer).await;
        assert_eq!(error.kind, Kind::Overflow { context_tokens }, "{error}");
    }
}

#[tokio::test]
async fn a_user_can_add_a_wording_for_a_full_window() {
    let server = Server::start([refuse(400, "", "Way too WORDY.")]).await;
    assert_eq!(ask(&server.model()).await.unwrap_err().kind, Kind::Rejected);
    let model = server.builder().overflow_pattern("Too Wordy").build().unwrap();
    assert_eq!(ask(&model).await.unwrap_err().kind, Kind::Overflow { context_tokens: None });
}

#[tokio::test]
async fn retry_hints_are_read_in_each_form() {
    let with = |name, value| refuse(429, "", "Slow.").header(name, value);
    let details = json!({ "error": { "details": [{ "@type": "google.rpc.RetryInfo", "retryDelay": "36s" }] } });
    let cases = [
        (with("retry-after", "86400"), Some(86_400_000)),
        (with("retry-after", "1.5"), Some(1500)),
        (with("retry-after-ms", "250").header("retry-after", "1"), Some(250)),
        (with("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), Some(0)),
        (with("retry-after", "1e300"), Some(u64::MAX)),
        (with("retry-after", "soon"), None),
        (with("retry-after", "-1"), None),
        (with("retry-after", "NaN"), None),
        (Answer::status(429, details), Some(36_000)),
        (refuse(429, "", "Please try again in 1m2.5s. Or upgrade."), Some(62_500)),
        (refuse(503, "", "Try again in a while."), None),
    ];
    for (answer, millis) in cases {
        assert_eq!(error_for(answer).await.retry_after_ms, millis.map(Millis));
    }
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_hours(1));
    let hint = error_for(with("retry-after", &date)).await.retry_after_ms.unwrap();
    assert!((3_000_000..=3_600_000).contains(&hint.0), "{hint:?}");
}

#[tokio::test]
async fn a_wrong_url_is_named_with_its_fix_and_not_retried() {
    let page = "<!DOCTYPE html>\n<html><head><TITLE>Welcome</TITLE></head><body>…</body></html>";
    let cases = [
        (Answer::status(404, page), "404: a web page titled \"Welcome\""),
        (Answer::status(200, page), "a web page titled \"Welcome\""),
        (Answer::status(200, "Ollama is running"), "Ollama is running"),
        (Answer::status(200, json!({ "status": "ok" })), "{\"status\":\"ok\"}"),
        (Answer::status(200, json!({ "error": "Unexpected endpoint or method." })), "Unexpected endpoint"),
    ];
    for (answer, words) in cases {
        let error = error_for(answer).await;
        assert_eq!(error.kind, Kind::Rejected, "{error}");
        assert!(
            [words, "/v1/chat/completions", "`base_url`"].iter().all(|part| error.message.contains(part)),
            "{error}"
        );
    }
}

#[tokio::test]
async fn an_errors_text_is_one_short_line_however_much_the_server_sends() {
    let error = error_for(Answer::status(502, "\u{1b}[2J\r\nBad").then(Then::Forever("界".repeat(1000)))).await;
    assert_eq!(error.kind, Kind::Passing);
    assert!(error.message.len() < 1000 && !error.message.contains(char::is_control), "{error}");
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Server::start([hello()]).await;
    let error = error_for(Answer::status(307, "").header("location", &elsewhere.url)).await;
    assert_eq!((error.kind, elsewhere.requests().len()), (Kind::Rejected, 0));
    assert!(error.message.contains(&elsewhere.url), "{error}");
}

#[tokio::test]
async fn no_secret_shows_in_an_error_a_trace_or_debug_output() {
    let quoted = format!("{KEY}, header-secret and query-secret");
    let answers = [
        refuse(401, "", &quoted),
        Answer::status(500, "x".repeat(590) + &quoted),
        Answer::status(200, &quoted),
        Answer::status(200, format!("{{{quoted}")),
        Answer::ok(format!("data: {quoted}\n\n")),
        Answer::ok(format!("data: {{\ndata: \"{quoted}\"\n\n")),
        Answer::ok(event(json!({ "error": quoted }))),
        Answer::ok("").then(Then::Disconnect),
    ];
    let (server, traces) = (Server::start(answers.clone()).await, Traces::start());
    let builder = server.builder().base_url(format!("{}?key=query-secret", server.url));
    let builder = builder.api_key(KEY).header("x-token", "header-secret");
    let model = builder.clone().build().unwrap();
    let mut shown = format!("{builder:?} {model:?} {}", model.0.origin);
    for _ in answers {
        shown += &format!("{:?}", ask(&model).await.unwrap_err());
    }
    shown += &traces.text();
    assert!(server.last().head.contains(&format!("authorization: Bearer {KEY}\r")));
    assert!(!shown.contains("sk-t") && !shown.contains("-secret"), "{shown}");
}

#[tokio::test]
async fn a_server_that_was_never_reached_is_soon_given_up_on_unless_there_is_a_fallback() {
    // Bound but not listening, so it refuses connections and nothing else can take its port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    let alone = OpenAi::builder("m").base_url(&url);
    let backed = alone.clone().fallback(alone.clone().build().unwrap());
    for (builder, kind) in [(alone, Kind::Rejected), (backed, Kind::Passing)] {
        let model = builder.build().unwrap();
        let earlier = Instant::now() - Duration::from_secs(2);
        assert!(!model.0.contact.missed(earlier, earlier));
        let error = ask(&model).await.unwrap_err();
        assert_eq!((error.kind, error.cost), (kind, Cost::Nothing));
        assert!(error.message.contains(&url) && error.message.contains("Start the server"), "{error}");
    }
}

#[tokio::test]
async fn a_server_that_has_answered_is_never_given_up_on() {
    let (now, later) = (Instant::now(), Instant::now() + Duration::from_hours(1));
    assert!(Contact::default().missed(now, later));
    for answer in [hello(), Answer::status(503, "Loading")] {
        let server = Server::start([answer]).await;
        let model = server.model();
        let _ = ask(&model).await;
        assert!(!model.0.contact.missed(now, later));
    }
}
