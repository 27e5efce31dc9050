//! Putting the messages of toml and serde in a team file's terms, with a fix, and without the values that they quote.

use crate::define::hint;

/// Keys that only the top of the file has. Below a table's header they land in that table.
const TOP_KEYS: &[&str] = &["lead", "workspace", "board", "approve", "deny", "allow", "protect"];

/// What other tools call a key, and its name here.
const OTHER_NAMES: &[(&str, &[&str])] = &[
    ("instructions", &["prompt", "system", "system_prompt"]),
    ("name", &["model", "model_name", "id"]),
    ("base_url", &["url", "api_base", "endpoint"]),
    ("usd", &["cost", "dollars", "max_cost"]),
];

/// The line of a file that has a fault.
#[derive(Default)]
pub(super) struct Line<'a> {
    whole: &'a str,
    /// The part before the fault.
    before: &'a str,
}

impl<'a> Line<'a> {
    pub(super) fn at(text: &'a str, offset: usize) -> Option<Self> {
        let head = text.get(..offset)?;
        let start = head.rfind('\n').map_or(0, |end| end + 1);
        Some(Self { whole: text[start..].split('\n').next()?, before: &head[start..] })
    }

    fn starts_with(&self, start: &str) -> bool {
        self.whole.trim_start().starts_with(start)
    }

    /// The key whose value has the fault, if that value starts as an amount does.
    fn key_of_amount(&self) -> Option<&'a str> {
        let (left, read) = self.before.rsplit_once('=')?;
        let value = self.whole[left.len() + 1..].trim_start();
        let is_amount = value.starts_with(|char: char| char.is_ascii_digit() || "$.".contains(char));
        left.trim_end().rsplit([' ', '\t', '.', '{', ',']).next().filter(|_| is_amount && !read.contains(", "))
    }
}

/// For text that is not TOML.
pub(super) fn syntax(message: &str, line: &Line<'_>) -> String {
    let (at, key) = (&line.whole[line.before.len()..], line.key_of_amount().unwrap_or_default());
    if message.starts_with("duplicate key") {
        "this is set twice; keep one of the two".into()
    } else if at.starts_with(['“', '”', '‘', '’']) {
        "these are curly quotes; write straight ones, like \"this\"".into()
    } else if at.contains('\u{a0}') {
        "this line has a no-break space, as text from a web page may; type its spaces again".into()
    } else if message.contains("escape") || message.contains("unicode") && line.before.contains('\\') {
        "a backslash starts an escape here; write two, or put the text in 'single quotes'".into()
    } else if line.whole.contains('\r') {
        "a line here ends in a lone carriage return; save the file with LF or CRLF line ends".into()
    } else if line.starts_with("```") {
        "this is a Markdown fence; remove it, and the one at the other end".into()
    } else if line.starts_with("//") || line.starts_with(";") {
        "a comment starts with `#`".into()
    } else if key == "time" || key.ends_with("timeout") {
        "write a duration in quotes, like \"30s\" or \"5m\"".into()
    } else if holds_number(key) {
        "write a plain number, like 10_000 or 0.50, with no comma, unit or currency sign".into()
    } else {
        format!("this is not valid TOML: {message}")
    }
}

fn holds_number(key: &str) -> bool {
    ["turns", "usd", "output", "mailbox", "retries", "temperature"].contains(&key)
        || key.starts_with("max_")
        || key.ends_with("tokens")
        || key.ends_with("input")
}

/// For TOML whose keys or types are not those of a team file.
pub(super) fn shape(message: &str, line: &Line<'_>) -> String {
    if let Some(key) = message.strip_prefix("missing field ") {
        return format!("{key} is missing; add it to this table");
    }
    let Some((found, expected)) = message.rsplit_once(", expected ") else {
        return message.into();
    };
    let choices = expected.split('`').skip(1).step_by(2);
    let quoted = |start| found.strip_prefix(start).map(|rest: &str| rest.trim_matches('`'));
    match (quoted("unknown field "), quoted("unknown variant ")) {
        (Some(key), _) if is_for_api_key(key) => {
            format!("unknown key `{key}`; put the API key in a variable, and name that in the model's `api_key_env`")
        }
        (Some(key), _) if TOP_KEYS.contains(&key) => {
            format!("`{key}` is not a key here; move it above the first table")
        }
        (Some("token"), _) if choices.clone().any(|choice| choice == "token_env") => {
            "unknown key `token`; put the token in a variable, and name that in `token_env`".into()
        }
        (Some(key), _) => {
            let is_meant =
                |(ours, others): &&(&str, &[&str])| others.contains(&key) && choices.clone().any(|it| it == *ours);
            let meant = OTHER_NAMES.iter().find(is_meant).map_or(key, |(ours, _)| ours);
            format!("unknown key `{key}`; {}", hint(meant, choices))
        }
        (_, Some(value)) => format!("unknown value; {}", hint(value, choices)),
        _ if line.starts_with("[access") => "head each caller's entry with [[access]], in two brackets".into(),
        _ if line.starts_with("[[") && !line.starts_with("[[access]]") => {
            "only [[access]] has two brackets; write a header like [budget] or [agents.NAME]".into()
        }
        _ => format!("wrong type of value; write {}", kind(expected)),
    }
}

fn is_for_api_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase().replace(['_', '-'], "");
    key == "key" || key.ends_with("apikey")
}

fn kind(expected: &str) -> &str {
    match expected {
        "u32" => "a positive whole number below 4 billion, with no quotes",
        "u64" => "a positive whole number, with no quotes",
        "f64" => "a number, with no quotes or currency sign",
        "a boolean" => "true or false, with no quotes",
        "a string" | "path string" => "text in quotes",
        "a sequence" => "a list, like [\"one\", \"two\"]",
        _ if expected == "a map" || expected.starts_with("struct ") => "a table, like { key = value }",
        _ => expected,
    }
}
