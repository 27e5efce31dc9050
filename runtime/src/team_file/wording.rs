//! Putting the messages of toml and serde in a team file's terms, with a fix, and without the values that they quote.

use crate::define::hint;

/// Keys that only the top of the file has. Below a table's header they land in that table.
const TOP_KEYS: &[&str] = &["lead", "workspace", "board", "approve", "deny", "allow", "protect"];

/// For text that is not TOML. `at` is the file from the fault on.
pub(super) fn syntax(message: &str, at: &str) -> String {
    if message.starts_with("duplicate key") {
        "this is set twice; keep one of the two".into()
    } else if at.starts_with(['“', '”', '‘', '’']) {
        "these are curly quotes; write straight ones, like \"this\"".into()
    } else if at.lines().next().is_some_and(|line| line.contains('\u{a0}')) {
        "this line has a no-break space, as text from a web page may; type its spaces again".into()
    } else if message.contains("escape") {
        "a backslash starts an escape here; write two, or put the text in 'single quotes'".into()
    } else {
        format!("this is not valid TOML: {message}")
    }
}

/// For TOML whose keys or types are not those of a team file.
pub(super) fn shape(message: &str) -> String {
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
        (Some(key), _) => format!("unknown key `{key}`; {}", hint(key, choices)),
        (_, Some(value)) => format!("unknown value; {}", hint(value, choices)),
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
        "f64" => "a number, with no quotes",
        "a boolean" => "true or false, with no quotes",
        "a string" | "path string" => "text in quotes",
        "a sequence" => "a list, like [\"one\", \"two\"]",
        _ if expected == "a map" || expected.starts_with("struct ") => "a table, like { key = value }",
        _ => expected,
    }
}
