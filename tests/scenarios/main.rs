//! Whole teams, run through the public API on scripted models and a manual clock. One module for each concern.
//!
//! To add one, start with `use crate::harness::*;` and mark each test `#[apply(scenario!)]`.

#![allow(clippy::unwrap_used, reason = "a scenario fails by panicking")]

mod harness;

mod cancelling;
mod definitions;
mod failure;
mod hosting;
mod limits;
mod mail;
mod process_death;
mod reports;
mod runs;
mod simulation;
mod slots;
mod spans;
mod supervision;
mod sweeps;
mod tools;
