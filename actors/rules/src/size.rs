//! The largest inputs that Troupe takes. Each is far above real use.

/// Bytes in the name of a tenant, team, principal, member or tool.
pub const NAME_BYTES: usize = 64;
/// Bytes in an agent's name, which leaves room for `spawn_` before it and a number after it.
pub const AGENT_NAME_BYTES: usize = 48;
/// Bytes in an idempotency key, a label or a task's subject.
pub const KEY_BYTES: usize = 256;
/// Bytes in a prompt, a run's data, a task, a message or instructions.
pub const TEXT_BYTES: usize = 4 << 20;
/// Bytes in one reply of a model, with its tool calls and reasoning.
pub const REPLY_BYTES: usize = 16 << 20;
/// Bytes in one tool result.
pub const RESULT_BYTES: usize = 16 << 20;

/// Whether `name` has 1 to `most` letters, digits, `_` and `-`, as the names of agents, members and tools must.
#[doc(hidden)]
pub fn is_name(name: &str, most: usize) -> bool {
    (1..=most).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// The longest start of `text` that has at most `bytes` bytes and ends between characters.
#[doc(hidden)]
pub fn prefix(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
