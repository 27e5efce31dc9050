//! Assembles tool calls from deltas whose index, id and name may each be missing, blank, late or repeated.

use std::collections::HashMap;

use serde_json::{Map, Value};
use troupe_rules::ToolCall;

use crate::openai::draft::{arguments, text};

/// The fields of a call that its model wants back.
const EXTRA_FIELDS: &[&str] = &["extra_content", "provider_specific_fields"];
/// What a call counts for against a reply's size, so that endless empty calls are bounded too.
const CALL_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<Call>,
    /// The latest call under each of the server's indexes and ids.
    by_index: HashMap<u64, usize>,
    by_id: HashMap<String, usize>,
}

#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    nesting: Nesting,
    /// Whether its name came again after its arguments were complete, as a second call's would.
    named_again: bool,
    extras: Map<String, Value>,
}

struct Delta<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    arguments: String,
}

impl Calls {
    /// Adds a delta, or a call that is known to be `whole`, and gives its size.
    pub(super) fn add(&mut self, part: &Value, whole: bool) -> usize {
        let function = &part["function"];
        let mut delta = Delta {
            index: part["index"].as_u64(),
            id: text(&part["id"]),
            name: text(&function["name"]),
            arguments: arguments(&function["arguments"]),
        };
        let mut bytes = delta.arguments.len();
        let found = self.find(&delta).filter(|_| !whole);
        if found.is_some_and(|at| self.calls[at].is_repeated_by(&delta)) {
            delta.arguments.clear();
        }
        let at = found.filter(|at| !self.calls[*at].is_followed_by(&delta)).unwrap_or_else(|| {
            let name =
                found.filter(|_| delta.name.is_empty()).map(|at| self.calls[at].name.clone()).unwrap_or_default();
            bytes += CALL_BYTES + delta.id.len() + name.len();
            self.calls.push(Call { name, ..Call::default() });
            self.calls.len() - 1
        });

        let call = &mut self.calls[at];
        if let Some(index) = delta.index {
            call.index = Some(index);
            self.by_index.insert(index, at);
        }
        if call.id.is_empty() && !delta.id.is_empty() {
            call.id = delta.id.into();
            self.by_id.insert(delta.id.into(), at);
        }
        if delta.name == call.name {
            call.named_again |= !delta.name.is_empty() && call.nesting.is_closed();
        } else {
            bytes += delta.name.len();
            call.name.push_str(delta.name);
        }
        call.nesting.scan(&delta.arguments);
        call.arguments.push_str(&delta.arguments);
        for name in EXTRA_FIELDS.iter().filter(|name| !part[name].is_null()) {
            bytes += part[name].to_string().len();
            call.extras.insert((*name).into(), part[name].clone());
        }
        bytes
    }

    /// The call that a delta's index and id point at.
    fn find(&self, delta: &Delta<'_>) -> Option<usize> {
        let by_place = match delta.index {
            Some(index) => self.by_index.get(&index).copied(),
            None => self.calls.len().checked_sub(1),
        };
        let same_id = |at: &usize| {
            let call = &self.calls[*at];
            delta.id.is_empty() || delta.id == call.id || (call.id.is_empty() && !call.is_followed_by(delta))
        };
        // A different id outranks a repeated index, and a new index outranks a repeated id.
        let same_index = |at: &usize| self.calls[*at].index.zip(delta.index).is_none_or(|(own, given)| own == given);
        by_place.filter(same_id).or_else(|| self.by_id.get(delta.id).copied().filter(same_index))
    }

    /// The calls, and the extra fields of each.
    pub(super) fn finish(self) -> (Vec<ToolCall>, Vec<Map<String, Value>>) {
        // Some servers pad a reply with deltas that hold nothing.
        let real = self.calls.into_iter().filter(|call| !call.name.is_empty() || !call.arguments.is_empty());
        real.map(|call| (ToolCall::new(call.name, call.arguments), call.extras)).unzip()
    }
}

impl Call {
    /// Whether a delta only says again what this call has said, so that taking it as new would run a tool twice.
    fn is_repeated_by(&self, delta: &Delta<'_>) -> bool {
        self.nesting.is_closed() && !self.id.is_empty() && delta.id == self.id && delta.arguments == self.arguments
    }

    /// Whether a delta that points at this call starts another, from a server that does not tell its calls apart.
    fn is_followed_by(&self, delta: &Delta<'_>) -> bool {
        let named = !delta.name.is_empty() && !self.name.is_empty();
        let opens_arguments = delta.arguments.trim_start().starts_with('{');
        self.nesting.is_closed()
            && ((named && delta.name != self.name) || (opens_arguments && (named || self.named_again)))
    }
}

/// Follows JSON text as it comes, far enough to know when its outermost value has closed.
#[derive(Default)]
struct Nesting {
    opened: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    fn scan(&mut self, text: &str) {
        for byte in text.bytes() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = self.in_string,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => (self.opened, self.depth) = (true, self.depth + 1),
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    fn is_closed(&self) -> bool {
        self.opened && self.depth == 0
    }
}
