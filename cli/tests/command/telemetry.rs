//! Traces as a collector gets them, metrics as Prometheus does, and a server's log.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
};

use opentelemetry_proto::tonic::trace::v1::{Span, span::SpanKind, status::StatusCode};
use rustix::process::Signal;
use serde_json::json;

use crate::{
    collector::{Collector, attributes},
    model::{Reply, call, delegate, say},
    stage::{Process, RUN, Stage},
};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

fn spawn(stage: &Stage, words: &[&str], variables: &[(&str, &str)]) -> Process {
    Process::of(stage.command(words).envs(variables.iter().copied()))
}

fn answering(text: &str) -> Stage {
    let stage = Stage::new();
    stage.model.script("lead", [say(text)]);
    stage
}

/// Each span's name, indented under its parent's. A span whose parent never came is left out.
fn outline(spans: &[Span], parent: &[u8], depth: usize) -> Vec<String> {
    let children = spans.iter().filter(|span| span.parent_span_id == parent);
    let lines = |span: &Span| {
        [vec![format!("{}{}", "  ".repeat(depth), span.name)], outline(spans, &span.span_id, depth + 1)].concat()
    };
    children.flat_map(lines).collect()
}

fn first<'a>(spans: &'a [Span], name: &str) -> &'a Span {
    spans.iter().find(|span| span.name == name).unwrap()
}

#[test]
fn a_run_is_one_trace_that_nests_as_its_members_do_and_follows_the_genai_conventions() {
    let (stage, collector) = (Stage::new(), Collector::start());
    stage.model.script("lead", [delegate(&["quick"]), say("SECRET")]);
    stage.model.script("quick", [call("charge"), Reply::Refuse(400, "SECRET")]);
    let variables = [(ENDPOINT, &*collector.url), ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=abc")];
    let done = spawn(&stage, &RUN, &variables).wait().exits(0);
    assert!(!done.err.contains("warning"), "{done:#?}");

    let ((headers, resource), spans) = (collector.sender(), collector.take());
    assert_eq!((headers["x-key"].to_str().unwrap(), &resource["service.name"]), ("abc", &json!("troupe")));
    let expected = [
        "invoke_workflow lead",
        "  invoke_agent lead",
        "    chat m",
        "    invoke_agent quick",
        "      chat m",
        "      execute_tool charge",
        "      chat m",
        "    execute_tool start",
        "    execute_tool wait",
        "    chat m",
    ];
    assert_eq!((outline(&spans, &[], 0), spans.len()), (expected.map(String::from).to_vec(), expected.len()));
    assert!(spans.iter().all(|span| span.trace_id == spans[0].trace_id));
    let (wait, tool) = (first(&spans, "execute_tool wait"), first(&spans, "execute_tool charge"));
    assert!(wait.start_time_unix_nano < tool.start_time_unix_nano && tool.end_time_unix_nano < wait.end_time_unix_nano);

    let chat = first(&spans, "chat m");
    let mut seen = attributes(&chat.attributes);
    let (port, attempt) = (seen["server.port"].take(), seen["troupe.attempt"].take());
    assert!(stage.model.url.contains(&format!(":{port}/")) && attempt.is_u64() && chat.kind() == SpanKind::Client);
    let expected = json!({
        "gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "m",
        "gen_ai.request.max_tokens": 8192, "gen_ai.agent.name": "lead", "gen_ai.conversation.id": "local/t/lead",
        "gen_ai.response.finish_reasons": ["tool_call"], "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.cache_read.input_tokens": 0, "gen_ai.usage.output_tokens": 10,
        "server.address": "127.0.0.1", "server.port": null, "troupe.member": "lead", "troupe.attempt": null,
        "troupe.purpose": "work", "troupe.usage.usd": 0.0003, "troupe.usage.estimated": false,
    });
    assert_eq!(seen, expected);
    let seen = attributes(&tool.attributes);
    assert_eq!([&seen["gen_ai.operation.name"], &seen["gen_ai.tool.name"]], ["execute_tool", "charge"]);
    assert_eq!(seen["gen_ai.tool.call.id"], stage.model.requests("quick")[1].last().unwrap()["tool_call_id"]);

    let failed = spans.iter().filter(|span| span.status.as_ref().is_some_and(|it| it.code() == StatusCode::Error));
    let errors: Vec<_> = failed.map(|span| attributes(&span.attributes)["error.type"].take()).collect();
    assert_eq!(errors, ["model_error", "rejected"]);
    assert!(["SECRET", "ROLE:", "Go.", "sk-test"].iter().all(|said| !format!("{spans:?}").contains(said)));
}

#[test]
fn the_standard_variables_turn_content_on_name_the_service_and_turn_the_export_off() {
    let (stage, collector) = (answering("SECRET"), Collector::start());
    let traces = format!("{}/v1/traces", collector.url);
    let variables = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*traces),
        ("OTEL_SERVICE_NAME", "billing"),
        ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY"),
    ];
    spawn(&stage, &RUN, &variables).wait().exits(0);
    assert_eq!(collector.sender().1["service.name"], "billing");
    let chat = attributes(&first(&collector.take(), "chat m").attributes);
    for (field, said) in
        [("system_instructions", "ROLE:lead"), ("input.messages", "Go."), ("output.messages", "SECRET")]
    {
        assert!(chat[format!("gen_ai.{field}")].as_str().unwrap().contains(said), "{chat}");
    }

    for off in [("OTEL_SDK_DISABLED", "true"), ("OTEL_TRACES_EXPORTER", "none"), ("OTEL_TRACES_SAMPLER", "always_off")]
    {
        spawn(&stage, &RUN, &[(ENDPOINT, &collector.url), off]).wait().exits(0);
        assert_eq!(collector.take(), [], "{off:?}");
    }
}

#[test]
fn a_setting_that_cannot_be_followed_is_named_and_the_run_goes_on() {
    let (stage, collector) = (answering("Done."), Collector::start());
    for bad in [
        (ENDPOINT, "localhost:4318"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "5s"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
    ] {
        spawn(&stage, &RUN, &[(ENDPOINT, &collector.url), bad])
            .wait()
            .exits(0)
            .says(&["no traces are exported", bad.0]);
    }
    assert_eq!(collector.take(), []);
}

#[test]
fn a_collector_that_refuses_or_never_answers_costs_a_warning_and_holds_nothing_up() {
    let (stage, silent) = (answering("Done."), TcpListener::bind("127.0.0.1:0").unwrap());
    let (wrong, silent) =
        (format!("{}/wrong", Collector::start().url), format!("http://{}", silent.local_addr().unwrap()));
    for (url, cause) in [(&wrong, "404"), (&silent, "did not take them in 2s")] {
        // The request's own limit is beyond the test's patience.
        let done = spawn(&stage, &RUN, &[(ENDPOINT, url), ("OTEL_EXPORTER_OTLP_TIMEOUT", "600000")]).wait();
        assert_eq!(done.exits(0).says(&["warning: spans are being lost", cause]).out, "Done.\n");
    }
}

#[test]
fn a_run_that_is_cancelled_in_the_middle_of_a_call_still_exports_its_whole_trace() {
    let (stage, collector) = (Stage::new(), Collector::start());
    stage.model.script("lead", [Reply::Hang]);
    let run = spawn(&stage, &RUN, &[(ENDPOINT, &collector.url)]);
    stage.model.await_requests("lead", 1);
    stage.troupe(&["cancel", "t"]).exits(0);
    run.wait().exits(5);
    let spans = collector.take();
    assert_eq!(outline(&spans, &[], 0), ["invoke_workflow lead", "  invoke_agent lead", "    chat m"]);
    assert_eq!(attributes(&spans[0].attributes)["troupe.status"], "cancelled");
}

/// The whole answer to a request with no body.
fn get(address: &str, path: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_server_logs_warnings_as_they_happen_serves_metrics_apart_and_flushes_its_traces_when_it_is_stopped() {
    let (stage, collector) = (Stage::new(), Collector::start());
    stage.model.script("lead", [say("Ready."), say("<tool_call>{}")]);
    stage.run(&[]).exits(0);
    let words = ["serve", "team.toml", "--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0"];
    let mut server = spawn(&stage, &words, &[(ENDPOINT, &collector.url)]);
    let note = server.await_note("Metrics:");
    let address = note.split('/').nth(2).unwrap();
    stage.troupe(&["send", "t", "lead", "More."]).exits(0);
    server.await_note("Z warning: model m: a tool call came as plain text");

    let counted = || get(address, "/metrics").contains("\ntroupe_cost_usd_total{agent=\"lead\"} 0.0003\n");
    assert!((0..10_000).any(|_| counted()), "{}", get(address, "/metrics"));
    assert!(get(address, "/metrics").contains("content-type: application/openmetrics-text"));
    assert!(get(address, "/v1/teams").starts_with("HTTP/1.1 404"));
    let taken = ["serve", "team.toml", "--store", "other", "--listen", "127.0.0.1:0", "--metrics", address];
    stage.troupe(&taken).exits(1).says(&["can't listen", "--metrics"]);

    server.signal(Signal::TERM);
    server.wait().exits(143);
    assert_eq!(outline(&collector.take(), &[], 0), ["invoke_workflow lead", "  invoke_agent lead", "    chat m"]);
}
