//! Reading what a model was sent, and how a team stands.

use troupe::{testing::Scripted, *};

/// The requests that a scripted model got.
pub(crate) trait Requests {
    /// How many there were.
    fn calls(&self) -> usize;
    /// The last.
    fn last(&self) -> Request;
    /// Those of one member.
    fn requests_of(&self, member: &str) -> Vec<Request>;
    /// The last of one member.
    fn last_of(&self, member: &str) -> Request;
}

impl Requests for Scripted {
    fn calls(&self) -> usize {
        self.requests().len()
    }

    #[track_caller]
    fn last(&self) -> Request {
        self.requests().pop().expect("the model was never called")
    }

    fn requests_of(&self, member: &str) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.member() == member).collect()
    }

    #[track_caller]
    fn last_of(&self, member: &str) -> Request {
        self.requests_of(member).pop().expect("the member never called its model")
    }
}

/// What one request holds.
pub(crate) trait Transcript {
    /// Every user message and tool result, one after another.
    fn heard(&self) -> String;
    /// Every tool result. One that is not JSON is a string.
    fn results(&self) -> Vec<Value>;
    /// The names of the tools on offer.
    fn tool_names(&self) -> Vec<&str>;

    /// How often `text` occurs in what it heard.
    fn times(&self, text: &str) -> usize {
        self.heard().matches(text).count()
    }

    /// The last tool result.
    #[track_caller]
    fn result(&self) -> Value {
        self.results().pop().expect("there is no tool result")
    }

    /// For each tool result, its refusal code, or else its status, or else its text.
    fn codes(&self) -> Vec<String> {
        let code = |result: &Value| [&result["code"], &result["status"], result].into_iter().find_map(text);
        self.results().iter().map(|result| code(result).unwrap_or_else(|| result.to_string())).collect()
    }

    /// The id of each question that it was asked.
    fn ask_ids(&self) -> Vec<String> {
        let heard = self.heard();
        heard.split("ask_id=\"").skip(1).filter_map(|rest| Some(rest.split_once('"')?.0.into())).collect()
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}

impl Transcript for Request {
    fn heard(&self) -> String {
        let heard = self.messages().iter().filter(|message| !matches!(message, Message::Assistant(_)));
        heard.map(Message::text).collect::<Vec<_>>().join("\n")
    }

    fn results(&self) -> Vec<Value> {
        let results = self.messages().iter().filter(|message| matches!(message, Message::Tool { .. }));
        results.map(|result| serde_json::from_str(result.text()).unwrap_or_else(|_| result.text().into())).collect()
    }

    fn tool_names(&self) -> Vec<&str> {
        self.tools().iter().map(|tool| &*tool.name).collect()
    }
}

/// A team's tree.
pub(crate) trait Tree {
    /// Every member's name, in order of starting.
    fn names(&self) -> Vec<&str>;
    /// How each of these members stands.
    fn statuses<const N: usize>(&self, members: [&str; N]) -> [Status; N];
    /// The code that a member ended badly with.
    fn failure(&self, member: &str) -> &str;
}

impl Tree for TeamView {
    fn names(&self) -> Vec<&str> {
        self.members.iter().map(|member| &*member.name).collect()
    }

    fn statuses<const N: usize>(&self, members: [&str; N]) -> [Status; N] {
        members.map(|name| self.member(name).unwrap_or_else(|| panic!("there is no {name}")).status)
    }

    #[track_caller]
    fn failure(&self, member: &str) -> &str {
        &self.member(member).unwrap().error.as_ref().expect("the member did not end badly").code
    }
}

/// What an operator's call gave.
pub(crate) trait Decision<T> {
    /// Its result.
    fn accepted(self) -> T;
    /// Its refusal's code.
    fn refused(self) -> Code;
}

impl<T: std::fmt::Debug> Decision<T> for Decided<T> {
    #[track_caller]
    fn accepted(self) -> T {
        self.unwrap().unwrap()
    }

    #[track_caller]
    fn refused(self) -> Code {
        self.unwrap().unwrap_err().code
    }
}

/// Asserts that a text holds each of these parts.
#[track_caller]
pub(crate) fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:.2000}");
    }
}
