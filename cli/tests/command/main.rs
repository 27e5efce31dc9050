//! The real binary, run in a scratch folder against a model server on loopback.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod bad_input;
mod checking;
mod collector;
mod database;
mod demo;
mod history;
mod model;
mod operating;
mod output;
mod postgres;
mod reading;
mod recovery;
mod running;
mod serving;
mod stage;
mod telemetry;
