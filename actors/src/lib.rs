//! The supervision tree of a team, and the only user of ractor.
//!
//! ```text
//! keeper task ─ team actor ─ lead's actor ─ its children's actors ─ …
//! ```
//!
//! Invariants:
//! - One actor a team orders its commands and commits their events. It runs no user code.
//! - Commit, then act: nothing is acknowledged, shown or begun before it is on disk.
//! - A member has an actor, linked under its parent's, while it or a descendant has work. The actor holds the
//!   conversation, and its model call dies with it.
//! - A tool's task belongs to the team's cell, which outlives every actor, so no kill loses a tool's result.
//! - On any doubt about the store, memory is dropped and the team is loaded again.

mod afar;
mod capacity;
mod carried;
mod cell;
mod check;
mod clock;
mod context;
mod equipment;
mod errand;
mod error;
mod feed;
mod guardrail;
mod history;
mod host;
mod keeper;
mod lead;
mod limiter;
mod listing;
mod loaded;
mod log;
mod member;
mod meter;
mod model;
mod observer;
mod operator;
mod recent;
pub mod schema;
mod spans;
mod tail;
mod team;
mod team_key;
mod tool;
mod tree;
mod turn;
mod worker;

pub use capacity::{Capacity, Load};
pub use clock::Clock;
pub use context::{Child, Context, Surroundings};
pub use equipment::{Equipment, Equipped};
pub use error::{Error, SetupError, panic_message};
pub use feed::{Cursor, Delta, Item, Page};
pub use guardrail::{AnyGuardrail, Guardrail, Verdict};
pub use history::{Prune, Pruned, as_exported, opens_import, records_of};
pub use host::{Host, Options};
pub use lead::{Kit, Lead};
pub use limiter::Limiter;
pub use listing::Listed;
pub use meter::{MakeMeter, Meter, Slots, error_name};
pub use model::{AnyModel, Model, Provider, Request};
pub use observer::{Injection, Observer};
pub use operator::Founding;
pub use team_key::TeamKey;
pub use tool::{Tool, ToolError};
