//! Stands in for the jail on systems other than Linux.

use std::io;

use super::reach::Reach;

/// Confines nothing, and so fails if it is `strict`.
pub(super) fn enter(_: &Reach, strict: bool) -> io::Result<()> {
    if strict { Err(io::Error::other("only Linux can confine a command")) } else { Ok(()) }
}

/// Nothing is refused here.
pub(super) fn refuses_chmod() -> bool {
    false
}
