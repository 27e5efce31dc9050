//! Whole teams, run through the public API on scripted models and a manual clock. One module for each concern.
//!
//! To add one, start with `use crate::harness::*;` and mark each test `#[apply(scenario!)]`.

#![allow(clippy::unwrap_used, reason = "a scenario fails by panicking")]

mod harness;

mod approvals;
mod asks;
mod board;
mod budgets;
mod cancelling;
mod closing;
mod compaction;
mod costs;
mod deadlocks;
mod definitions;
mod failure;
mod fan_out;
mod feed;
mod fixtures;
mod forks;
mod fuzzing;
mod guardrails;
mod history;
mod hosting;
mod junk;
mod limits;
mod mail;
mod mcp;
mod metrics;
mod offers;
mod operator;
mod postgres;
mod process_death;
mod random_bills;
mod real;
mod reports;
mod runs;
mod server;
mod simulation;
mod slots;
mod spans;
mod specialists;
mod sub_agents;
mod supervision;
mod sweeps;
mod tools;
mod typed_output;
mod unfinished_work;
mod unreachable;
mod usage;
mod waits;
mod wire;
mod worktrees;
