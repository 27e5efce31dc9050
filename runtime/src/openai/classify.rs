//! The one table that says what a server's error means.

use std::ops::RangeInclusive;

use super::{CapField, quirks::Quirk, rejection::Rejection};

/// What an error means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    RateLimited,
    QuotaSpent,
    KeyRefused,
    Overflow,
    BadToolCall,
    /// The server can't take this way of asking.
    Dislikes(Quirk),
    CapTooHigh,
    Moved,
    NotFound,
    Passing,
    Rejected,
}

enum Sign {
    Status(RangeInclusive<u16>),
    /// The error has one of these phrases.
    Says(&'static [&'static str]),
    /// It has one of the phrases that the user gave for a full window.
    SaysUsersPattern,
    /// It has none of these.
    Omits(&'static [&'static str]),
    /// It came inside a 200 and names no status.
    NoStatus,
}

use Meaning::*;
use Sign::*;

const UNKNOWN_FIELD: Sign = Says(&[
    "unsupported",
    "not supported",
    "unknown",
    "unrecognized",
    "unexpected",
    "not permitted",
    "not allowed",
    "extra_forbidden",
    "wrong_api_format",
]);

const FULL_WINDOW: Sign = Says(&[
    "context_length_exceeded",
    "exceed_context_size_error",
    "maximum context length",
    "available context size",
    "context length of only",
    "context size has been exceeded",
    "exceeds the context window",
    "exceed context limit",
    "prompt too long",
    "prompt is too long",
    "input is too long",
    "too large for model with",
    "maximum allowed input length",
    "maximum prompt length",
]);

/// The first row whose signs all show decides. Rate limits come before overflows, because both speak of tokens.
const TABLE: &[(&[Sign], Meaning)] = &[
    (&[Status(300..=399)], Moved),
    // A request that is over the limit for a whole minute will never pass as it is.
    (&[Status(429..=429), Says(&["request too large"])], Overflow),
    (&[Status(413..=413)], Overflow),
    (&[Status(402..=402)], QuotaSpent),
    (
        &[Says(&["insufficient_quota", "budget_exceeded", "billing_hard_limit", "credit balance is too low"])],
        QuotaSpent,
    ),
    (&[Status(429..=429)], RateLimited),
    (&[Says(&["rate_limit_exceeded", "rate_limit_error", "resource_exhausted"])], RateLimited),
    (&[Status(401..=401)], KeyRefused),
    (&[Status(403..=403), Omits(&["moderation", "flagged"])], KeyRefused),
    (&[Says(&["invalid_api_key", "api_key_invalid", "api key not valid", "incorrect api key"])], KeyRefused),
    (&[FULL_WINDOW], Overflow),
    (&[Says(&["input token count"]), Says(&["exceeds the maximum"])], Overflow),
    (&[SaysUsersPattern], Overflow),
    (&[Says(&["tool_use_failed", "error parsing tool call", "failed to parse tool call"])], BadToolCall),
    (
        &[Says(&["roles must alternate", "unexpected role", "must be at the beginning", "no user query"])],
        Dislikes(Quirk::RoleOrder),
    ),
    (&[UNKNOWN_FIELD, Says(&["stream_options", "include_usage"])], Dislikes(Quirk::StreamOptions)),
    (
        &[Says(&["max_tokens", "max_completion_tokens", "max_output_tokens"]), Says(&["too large", "less than"])],
        CapTooHigh,
    ),
    (&[UNKNOWN_FIELD, Says(&["max_tokens"])], Dislikes(Quirk::Cap(CapField::MaxTokens))),
    (&[UNKNOWN_FIELD, Says(&["max_completion_tokens"])], Dislikes(Quirk::Cap(CapField::MaxCompletionTokens))),
    (&[Says(&["invalid_encrypted_content"])], Dislikes(Quirk::Reasoning)),
    (
        &[UNKNOWN_FIELD, Says(&["reasoning", "thinking", "extra_content", "encrypted content"]), Omits(&["effort"])],
        Dislikes(Quirk::Reasoning),
    ),
    (&[Status(404..=405)], NotFound),
    (&[Says(&["unexpected endpoint", "model_not_found"])], NotFound),
    (&[Status(408..=408)], Passing),
    (&[Status(500..=599)], Passing),
    (&[NoStatus, Omits(&["invalid_request", "invalid_prompt"])], Passing),
];

/// Every meaning that fits, best first. There are several when an error names more than one field.
pub(super) fn meanings<'a>(rejection: &'a Rejection, overflow_patterns: &'a [String]) -> impl Iterator<Item = Meaning> {
    let says = |phrase: &&str| rejection.facts.contains(phrase);
    let shows = move |sign: &Sign| match sign {
        Status(range) => rejection.status.is_some_and(|status| range.contains(&status)),
        Says(phrases) => phrases.iter().any(says),
        SaysUsersPattern => overflow_patterns.iter().any(|pattern| rejection.facts.contains(&pattern.to_lowercase())),
        Omits(phrases) => !phrases.iter().any(says),
        NoStatus => rejection.status.is_none(),
    };
    TABLE.iter().filter(move |(signs, _)| signs.iter().all(shows)).map(|(_, meaning)| *meaning)
}
