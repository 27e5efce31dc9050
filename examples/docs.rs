//! Has `cargo test` compile the Rust in the README and in every page of the docs, and run the whole programs among it.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
