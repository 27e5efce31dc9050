//! Each span's fields, named as OpenTelemetry's GenAI conventions name them.
//!
//! `tracing-opentelemetry` reads the `otel.` fields as a span's name, kind and status. It exports a `u64` as text, so
//! counts are `i64`.

use std::fmt::Display;

use tracing::{
    Span,
    field::{Empty, display},
    info_span,
};
use troupe_rules::{
    CallId, Duty, DutyKind, Failure, Finish, Member, MemberId, Purpose, Reply, RunId, State, Text, Usage,
};

use super::content;
use crate::{AnyModel, Model, TeamKey};

const TARGET: &str = "troupe";

pub(super) fn run(key: &TeamKey, state: &State, run: RunId) -> Span {
    let lead = state[MemberId::LEAD].name();
    info_span!(
        target: TARGET,
        parent: None,
        "run",
        otel.name = %format_args!("invoke_workflow {lead}"),
        gen_ai.operation.name = "invoke_workflow",
        gen_ai.workflow.name = &**lead,
        troupe.tenant = &**key.tenant(),
        troupe.team = &**key.team(),
        troupe.run = i64::from(run.0),
        troupe.status = Empty,
        gen_ai.input.messages = Empty,
        gen_ai.output.messages = Empty,
        "error.type" = Empty,
        otel.status_code = Empty,
        otel.status_description = Empty,
    )
}

pub(super) fn member(parent: &Span, key: &TeamKey, member: &Member) -> Span {
    info_span!(
        target: TARGET,
        parent: parent,
        "member",
        otel.name = %format_args!("invoke_agent {}", member.agent()),
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = &**member.agent(),
        gen_ai.conversation.id = conversation(key, member),
        troupe.member = &**member.name(),
        troupe.status = Empty,
        "error.type" = Empty,
        otel.status_code = Empty,
        otel.status_description = Empty,
    )
}

pub(super) fn turn(parent: &Span, key: &TeamKey, member: &Member, duty: &Duty, model: &AnyModel) -> Span {
    let DutyKind::Turn { purpose, max_output_tokens, .. } = duty.kind else { unreachable!("only a turn has a model") };
    let (name, provider) = (model.info().name, model.provider());
    info_span!(
        target: TARGET,
        parent: parent,
        "turn",
        otel.name = %format_args!("chat {name}"),
        otel.kind = "client",
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = provider.name,
        gen_ai.request.model = &*name,
        gen_ai.request.max_tokens = count(max_output_tokens),
        gen_ai.agent.name = &**member.agent(),
        gen_ai.conversation.id = conversation(key, member),
        server.address = provider.server.map(|(host, _)| host),
        server.port = provider.server.map(|(_, port)| i64::from(port)),
        troupe.member = &**member.name(),
        troupe.attempt = count(duty.id.0),
        troupe.purpose = if purpose == Purpose::Summary { "summary" } else { "work" },
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        troupe.usage.usd = Empty,
        troupe.usage.estimated = Empty,
        gen_ai.system_instructions = Empty,
        gen_ai.input.messages = Empty,
        gen_ai.output.messages = Empty,
        "error.type" = Empty,
        otel.status_code = Empty,
        otel.status_description = Empty,
    )
}

pub(super) fn tool(parent: &Span, member: &Member, call: CallId, tool: &str) -> Span {
    info_span!(
        target: TARGET,
        parent: parent,
        "tool",
        otel.name = %format_args!("execute_tool {tool}"),
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = tool,
        gen_ai.tool.call.id = %call,
        "gen_ai.tool.type" = "function",
        gen_ai.agent.name = &**member.agent(),
        troupe.member = &**member.name(),
        gen_ai.tool.call.arguments = Empty,
        gen_ai.tool.call.result = Empty,
        "error.type" = Empty,
        otel.status_code = Empty,
        otel.status_description = Empty,
    )
}

pub(super) fn chore(parent: &Span, member: &Member, chore: &str) -> Span {
    info_span!(
        target: TARGET,
        parent: parent,
        "chore",
        otel.name = chore,
        troupe.member = &**member.name(),
        "error.type" = Empty,
        otel.status_code = Empty,
        otel.status_description = Empty,
    )
}

pub(super) fn answered(span: &Span, reply: &Reply, usage: &Usage, shows_content: bool) {
    let reason = match reply.finish {
        Finish::Stop if reply.calls.is_empty() => "stop",
        Finish::Stop => "tool_call",
        Finish::Length => "length",
        Finish::Filtered => "content_filter",
    };
    // `tracing` has no arrays.
    span.record("gen_ai.response.finish_reasons", display(format_args!("[\"{reason}\"]")));
    charged(span, usage);
    if shows_content {
        content::reply(span, reply, reason);
    }
}

pub(super) fn charged(span: &Span, usage: &Usage) {
    span.record("gen_ai.usage.input_tokens", count(usage.input_tokens))
        .record("gen_ai.usage.cache_read.input_tokens", count(usage.cached_input_tokens))
        .record("gen_ai.usage.output_tokens", count(usage.output_tokens))
        .record("troupe.usage.usd", usage.usd.dollars())
        .record("troupe.usage.estimated", usage.estimated);
}

pub(super) fn ended(span: &Span, status: impl Display, error: Option<&Failure>, shows_content: bool) {
    span.record("troupe.status", display(status));
    if let Some(Failure { code, message }) = error {
        failed(span, code, shows_content.then_some(message));
    }
}

/// An error's message counts as content, since servers, tools and guardrails quote what they were given.
pub(super) fn failed(span: &Span, kind: &str, message: Option<&Text>) {
    span.record("error.type", kind).record("otel.status_code", "error");
    if let Some(message) = message {
        span.record("otel.status_description", &*content::cut(message));
    }
}

fn conversation(key: &TeamKey, member: &Member) -> String {
    format!("{}/{}", key.log(), member.name())
}

fn count(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
