//! Untrusted text made safe for a terminal, and amounts as people read them.

use std::time::Duration;

use troupe::{Usage, Usd};

/// Whether a terminal would act on it, or reorder the text around it.
fn is_code(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes each control code that is not `kept` as a JSON escape.
fn escape(text: &str, kept: &[char]) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_code(c) && !kept.contains(&c) {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Text with its lines and tabs.
pub(crate) fn block(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

/// Text on one line, whole.
pub(crate) fn line(text: &str) -> String {
    escape(text, &[])
}

/// Compact JSON with the same meaning. JSON itself escapes only the codes below U+0020.
pub(crate) fn json(json: &str) -> String {
    line(json)
}

/// The start of a text on one line, with each run of white space as one space.
pub(crate) fn excerpt(text: &str, chars: usize) -> String {
    let mut rest = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let start: String = rest.by_ref().take(chars).collect();
    line(&start) + if rest.next().is_some() { "…" } else { "" }
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Input and output tokens together. `~` marks an estimate.
pub(crate) fn tokens(usage: Usage) -> String {
    let mark = if usage.estimated { "~" } else { "" };
    match usage.tokens() {
        count @ ..10_000 => format!("{mark}{count}"),
        count @ ..999_950 => format!("{mark}{:.1}k", count as f64 / 1e3),
        count => format!("{mark}{:.2}M", count as f64 / 1e6),
    }
}

/// The cost, or nothing where the models have no price.
pub(crate) fn cost(usage: Usage) -> String {
    match usage.usd {
        usd if usd == Usd::default() => String::new(),
        usd if usd.dollars() < 0.00005 => "<$0.0001".into(),
        usd if usage.estimated => format!("~{usd}"),
        usd => usd.to_string(),
    }
}

pub(crate) fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{}ms", time.as_millis()),
        1..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_layout_and_no_other_code() {
        assert_eq!(block("a\r\n\tb\x1b[2J\r\u{9b}\u{202e}é"), "a\n\tb\\u001b[2J\\u000d\\u009b\\u202eé");
    }

    #[test]
    fn an_excerpt_is_one_line_and_marks_its_cut() {
        assert_eq!(excerpt("  one\n\n two\x07 ", 8), "one two\\u0007");
        assert_eq!(excerpt("日本語 text", 2), "日本…");
    }
}
