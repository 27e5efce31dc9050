//! A reply while it is being read, whichever API it comes through.

use serde_json::Value;
use troupe_actors::Request;
use troupe_rules::{Cost, Finish, Reasoning, Reply, Text, Tokens, ToolCall, size::REPLY_BYTES};

use super::{failure::Failure, rejection::Rejection};

/// Reads one API's events. A field that is missing, null or of an unexpected type counts as absent.
pub(super) trait Reader: Default + Send {
    fn read(&mut self, event: Value, draft: &mut Draft<'_>) -> Result<(), Failure>;

    /// Completes the draft, and gives what the model wants back with it, if anything.
    fn finish(self, draft: &mut Draft<'_>) -> Result<Option<Value>, Failure>;
}

pub(super) struct Draft<'a> {
    request: &'a Request,
    pub(super) text: String,
    pub(super) calls: Vec<ToolCall>,
    /// Whether the model declined to answer.
    pub(super) declined: bool,
    reason: Option<String>,
    tokens: Tokens,
    total_tokens: u64,
    bytes: usize,
}

impl<'a> Draft<'a> {
    pub(super) fn new(request: &'a Request) -> Self {
        let (text, calls, tokens) = Default::default();
        Self { request, text, calls, declined: false, reason: None, tokens, total_tokens: 0, bytes: 0 }
    }

    /// Whether the model has written nothing yet, not even reasoning.
    pub(super) fn is_blank(&self) -> bool {
        self.bytes == 0
    }

    pub(super) fn is_finished(&self) -> bool {
        self.reason.is_some()
    }

    /// Counts output against the limit on a reply's size.
    pub(super) fn count(&mut self, bytes: usize) -> Result<(), Failure> {
        self.bytes += bytes;
        if self.bytes > REPLY_BYTES { Err(Failure::TooLarge) } else { Ok(()) }
    }

    /// Adds to the answer, and shows it to whoever is watching.
    pub(super) fn say(&mut self, text: &str) -> Result<(), Failure> {
        self.count(text.len())?;
        if !text.is_empty() {
            self.text.push_str(text);
            self.request.stream(text);
        }
        Ok(())
    }

    /// Notes a finish reason. Reading goes on, since some servers put one on every event.
    pub(super) fn finished(&mut self, reason: &str) -> Result<(), Failure> {
        match reason.to_ascii_lowercase().as_str() {
            "" => {}
            "error" | "failed" | "cancelled" | "abort" | "network_error" | "insufficient_system_resource" => {
                return Err(Rejection::of_text(&format!("the reply ended with the reason \"{reason}\"")).into());
            }
            // A closing event may say `stop` after the one that told the truth.
            "stop" if self.is_finished() => {}
            reason => self.reason = Some(reason.into()),
        }
        Ok(())
    }

    /// Notes usage. Servers send zeros, running totals and repeats, so the last count above zero is the true one.
    pub(super) fn used(&mut self, usage: &Value) {
        if !usage.is_object() {
            return;
        }
        let update = |count: &mut u64, paths: &[&str]| {
            let mut found = paths.iter().filter_map(|path| usage.pointer(path)?.as_f64());
            *count = found.find(|found| *found >= 1.0).map_or(*count, |found| found as u64);
        };
        update(&mut self.tokens.input, &["/prompt_tokens", "/input_tokens"]);
        update(&mut self.tokens.output, &["/completion_tokens", "/output_tokens"]);
        update(&mut self.total_tokens, &["/total_tokens"]);
        let cached = [
            "/prompt_tokens_details/cached_tokens",
            "/input_tokens_details/cached_tokens",
            "/prompt_cache_hit_tokens",
            "/cache_read_input_tokens",
        ];
        update(&mut self.tokens.cached_input, &cached);
    }

    pub(super) fn into_reply(self, origin: &Text, echo: Option<Value>) -> Result<Reply, Failure> {
        // Some servers count thinking only in the total. No request has no input, so a zero there is no count at all.
        let output = self.tokens.output.max(self.total_tokens.saturating_sub(self.tokens.input));
        // Nor is a reply that says something free.
        let tokens =
            (self.tokens.input > 0 && (output > 0 || self.is_blank())).then_some(Tokens { output, ..self.tokens });
        let finish = match self.reason.as_deref().unwrap_or_default() {
            "length" | "max_tokens" | "max_output_tokens" | "model_length" | "incomplete" => Finish::Length,
            // Some servers call every response complete, even one that the cap cut short.
            "completed" if output >= self.request.max_output_tokens() => Finish::Length,
            "content_filter" | "safety" | "recitation" | "refusal" => Finish::Filtered,
            "tool_calls" | "function_call" | "malformed_function_call" if self.calls.is_empty() => {
                return Err(Failure::LostCall(tokens.map_or(Cost::Unknown, Cost::Counted)));
            }
            _ if self.declined => Finish::Filtered,
            _ => Finish::Stop,
        };
        let mut reply = Reply::say(self.text).finished(finish);
        reply.calls = self.calls;
        reply.tokens = tokens;
        reply.reasoning = echo.map(|data| Reasoning { origin: origin.clone(), data: data.into() });
        if reply.bytes() > REPLY_BYTES { Err(Failure::TooLarge) } else { Ok(reply) }
    }
}

/// A string field, or nothing.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An array field, or nothing.
pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A call's arguments as text, whether they came as text or as JSON.
pub(super) fn arguments(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
