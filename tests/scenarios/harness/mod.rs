//! What every scenario uses: a stage to run a team on, terse replies, and ways to read what a model was sent.

#![allow(dead_code, unused_imports, reason = "this is a prelude")]

mod counts;
mod deadline;
mod probe;
mod replies;
mod stage;
mod transcript;

pub(crate) use std::time::Duration;

pub(crate) use macro_rules_attribute::apply;
pub(crate) use troupe::{testing::*, *};

pub(crate) use self::{counts::*, deadline::*, probe::*, replies::*, stage::*, transcript::*};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MINUTE: Duration = Duration::from_secs(60);
