//! An error from a server, read out of whichever envelope it came in.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode, header};
use serde_json::Value;

/// Fields that quote the request or the model, and so say nothing about the error.
const QUOTING_FIELDS: &[&str] = &["input", "failed_generation", "flagged_input"];

/// What comes just before the size of the window, in the errors that give it.
const BEFORE_WINDOW: &[&str] = &[
    "n_ctx=",
    "maximum context length is ",
    "maximum context length of ",
    "context length of only ",
    "available context size (",
    "tokens > ",
    "maximum number of tokens allowed (",
    "too large for model with ",
    "maximum allowed input length of ",
    "(tpm): limit ",
];

/// What a server said instead of a reply.
#[derive(Clone, Debug, Default)]
pub(super) struct Rejection {
    /// The HTTP status, or the one that an error inside a 200 names.
    pub(super) status: Option<u16>,
    /// Whether the model had begun to write, which is paid for.
    pub(super) after_output: bool,
    /// The server's own words.
    pub(super) message: String,
    /// Every field as `name=value`, in lower case, to match phrases against.
    pub(super) facts: String,
    pub(super) retry_after: Option<Duration>,
}

impl Rejection {
    pub(super) fn of_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let mut rejection = Self { status: Some(status.as_u16()), ..Self::of_text(body) };
        let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
        let span = |text: &str, unit_secs: f64| {
            let count = text.parse::<f64>().ok().filter(|count| count.is_finite() && *count >= 0.0)?;
            Some(Duration::try_from_secs_f64(count * unit_secs).unwrap_or(Duration::MAX))
        };
        let date =
            |text| Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
        rejection.retry_after = text("retry-after-ms")
            .and_then(|millis| span(millis, 0.001))
            .or_else(|| text("retry-after").and_then(|hint| span(hint, 1.0).or_else(|| date(hint))))
            .or(rejection.retry_after);
        if let Some(location) = text(header::LOCATION.as_str()).filter(|_| status.is_redirection()) {
            rejection.message = format!("moved to {}", location.split('?').next().unwrap_or_default());
        }
        rejection
    }

    /// Reads text that is known to be an error, and may be JSON.
    pub(super) fn of_text(text: &str) -> Self {
        Self::of_value(&serde_json::from_str(text).unwrap_or_else(|_| Value::from(page_title(text))))
    }

    /// The error that an event of a reply holds, if any.
    pub(super) fn within(event: &Value) -> Option<Self> {
        let event = event.get(0).unwrap_or(event);
        let has_error = |part: &&Value| match &part["error"] {
            Value::Object(fields) => !fields.is_empty(),
            Value::String(text) => !text.is_empty(),
            _ => part["object"] == "error" || part["type"] == "error",
        };
        [event, &event["choices"][0], &event["response"]].into_iter().find(has_error).map(Self::of_value)
    }

    pub(super) fn of_value(body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| error.is_object()).unwrap_or(body);
        let mut facts = String::new();
        flatten("", error, &mut facts);
        let facts = facts.to_lowercase();
        let said = ["message", "detail", "error"].iter().map(|name| &error[name]).find(|said| !said.is_null());
        let mut message = words(said.unwrap_or(error));
        // A gateway's own message may say only that its upstream failed.
        if let Some(upstream) = error["metadata"].get("raw") {
            message = format!("{message}: {}", words(upstream));
        }
        let status = ["code", "status", "status_code"]
            .iter()
            .find_map(|name| words(&error[name]).parse().ok().filter(|status| (400..600).contains(status)));
        let retry_after = ["retrydelay=", "try again in ", "retry in "].iter().find_map(|phrase| {
            let word = facts.split_once(phrase)?.1.split_whitespace().next()?;
            humantime::parse_duration(word.trim_end_matches(['.', ','])).ok()
        });
        Self { status, after_output: false, message, facts, retry_after }
    }

    /// The size of the window, if the error gives it.
    pub(super) fn window(&self) -> Option<u64> {
        BEFORE_WINDOW.iter().find_map(|phrase| {
            let number = self.facts.split_once(phrase)?.1.split(|c: char| !c.is_ascii_digit() && c != ',').next()?;
            number.replace(',', "").parse().ok().filter(|tokens| *tokens > 0)
        })
    }
}

fn words(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn flatten(name: &str, value: &Value, facts: &mut String) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| {
            // Named once, or a long name over many items would take quadratic space.
            flatten(if at == 0 { name } else { "" }, item, facts);
        }),
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| !QUOTING_FIELDS.contains(&name.as_str()))
            .for_each(|(name, field)| flatten(name, field, facts)),
        other => facts.extend([name, "=", &words(other), "\n"]),
    }
}

/// Names a web page by its title. Other text is left as it is.
pub(super) fn page_title(text: &str) -> String {
    if !text.trim_start().starts_with('<') {
        return text.into();
    }
    let lower = text.to_ascii_lowercase();
    let title = lower.find("<title>").and_then(|at| text[at + "<title>".len()..].split('<').next());
    title.map_or("a web page".into(), |title| format!("a web page titled \"{}\"", title.trim()))
}
