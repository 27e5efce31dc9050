//! Quoting a team file in an error, without the secrets that people paste into one.
//!
//! A secret can look like anything and the file may not parse, so values are hidden unless their key is known to hold
//! names or numbers. What is left, and every message, still loses any word that looks like an API key.

use std::{fmt, ops::Range};

use toml_parser::lexer::TokenKind;

use crate::size;

const HIDDEN: &str = "…";
/// Characters shown on each side of the fault.
const SIDE_CHARS: usize = 60;
const MESSAGE_BYTES: usize = 1000;
/// Letters and digits in a row that no name has, and most API keys do.
const RANDOM_RUN: usize = 16;

/// One line of a file, parted where the fault starts.
#[derive(Clone, Debug)]
pub(super) struct Excerpt {
    pub(super) line: usize,
    before: Box<str>,
    after: Box<str>,
}

impl Excerpt {
    /// The line of `text` that has the byte at `offset`.
    pub(super) fn new(text: &str, offset: usize) -> Self {
        let head = size::prefix(text, offset.min(text.trim_end_matches('\n').len()));
        let (offset, start) = (head.len(), head.rfind('\n').map_or(0, |end| end + 1));
        let end = text[offset..].find('\n').map_or(text.len(), |length| offset + length);

        let (mut before, mut after) = (String::new(), String::new());
        for (span, shown) in pieces(text).skip_while(|(span, _)| span.end <= start) {
            if span.start >= end {
                break;
            }
            let side = if span.end <= offset { &mut before } else { &mut after };
            side.push_str(if shown { &text[span.start.max(start)..span.end.min(end)] } else { HIDDEN });
        }
        let (before, after) = (printable(&before), printable(&after));
        Self {
            line: head.matches('\n').count() + 1,
            before: before.chars().skip(before.chars().count().saturating_sub(SIDE_CHARS)).collect(),
            after: after.trim_end().chars().take(SIDE_CHARS).collect(),
        }
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, before, after } = self;
        let (gutter, indent) = (line.to_string().len(), before.chars().count());
        write!(f, "  {line} | {before}{after}\n  {:gutter$} | {:indent$}^", "", "")
    }
}

/// Each token but the comments, with whether it may be shown.
fn pieces(text: &str) -> impl Iterator<Item = (Range<usize>, bool)> {
    // The key whose value this is, and the brackets that are open. With no key, a key or a header comes next.
    let (mut key, mut open) = (None, Vec::new());
    toml_parser::Source::new(text).lex().filter(|token| token.kind() != TokenKind::Comment).map(move |token| {
        let (span, kind) = (token.span().start()..token.span().end(), token.kind());
        let mut shown = true;
        match kind {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => open.push(kind),
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => drop(open.pop()),
            _ if kind == TokenKind::Atom || kind.encoding().is_some() => {
                let (word, next) = (&text[span.clone()], text[span.end..].trim_start_matches([' ', '\t']));
                let is_key = key.is_none() && next.starts_with(['=', '.', ']']);
                // Even out of place, as after a list that was left open, this begins a value that may be secret.
                if next.starts_with('=') {
                    key = Some(word);
                }
                shown = (is_key || key.is_some_and(holds_no_secret)) && !words(word).any(looks_like_api_key);
            }
            _ => {}
        }
        if let (TokenKind::Newline, None)
        | (TokenKind::LeftCurlyBracket | TokenKind::Comma, Some(TokenKind::LeftCurlyBracket)) = (kind, open.last())
        {
            key = None;
        }
        (span, shown)
    })
}

fn holds_no_secret(key: &str) -> bool {
    const KEYS: &str = "allow api approve board cached_input deny dir dynamic fallback input lead mailbox model \
        models name on_failure output protect repeatable retries starts subagents talk temperature time tokens tools \
        turns usd worker workspace worktree worktrees network read write";
    KEYS.split(' ').any(|known| known == key)
        || key.starts_with("max_")
        || ["timeout", "_tools", "context_tokens"].iter().any(|end| key.ends_with(end))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|char: char| !char.is_ascii_alphanumeric() && !"_-".contains(char))
}

pub(super) fn looks_like_api_key(word: &str) -> bool {
    let is_random = |run: &str| run.len() >= RANDOM_RUN && run.bytes().any(|byte| byte.is_ascii_digit());
    word.starts_with("sk-") || word.split(['_', '-']).any(is_random)
}

/// A message that may quote the file, made short, printable and free of API keys.
pub(super) fn harmless(message: &str) -> String {
    let start = size::prefix(message, MESSAGE_BYTES);
    let keys = words(start).filter(|word| looks_like_api_key(word));
    let cleaned = printable(&keys.fold(start.to_owned(), |text, key| text.replacen(key, HIDDEN, 1)));
    if start.len() < message.len() { cleaned + HIDDEN } else { cleaned }
}

/// `text` with a space for each character that a terminal would act on.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
