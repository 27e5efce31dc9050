//! Teams as text for people. Nothing here writes, and all that it returns is safe to print.

pub(crate) mod feed;
pub(crate) mod outcome;
pub(crate) mod table;
pub(crate) mod text;
pub(crate) mod tree;
