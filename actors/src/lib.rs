//! The supervision tree of a team.

mod context;
mod model;
pub mod schema;
mod tool;

pub use context::{Context, Surroundings};
pub use model::{AnyModel, Model, Request};
pub use tool::{Tool, ToolError};
