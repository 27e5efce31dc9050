//! Has `cargo test` compile the Rust in the README.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
