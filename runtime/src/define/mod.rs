//! Defining agents and leads. Team files are built on these too, so both are checked by the same code.

mod agent;
mod check;
mod lead;
mod merging;

pub use self::{
    agent::{Agent, AgentRef, FanOut},
    lead::Lead,
};
pub(crate) use self::{
    check::{at, hint, repeated},
    lead::CHAIN,
};
