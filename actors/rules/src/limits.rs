//! The limits of a whole tree.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Millis;

/// Who may send mail to whom.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Talk {
    /// Any member to any other.
    #[default]
    Team,
    /// Only parent and child.
    Tree,
}

/// The limits of a whole tree. Each is positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limits {
    /// How deep the tree may go. The lead is at depth 0, and the default is 3.
    pub max_depth: u32,
    /// How many members one run may start, counting the lead. The default is 12.
    pub max_instances: u32,
    /// How many members may be in a model or tool call. Others queue. The default is 4.
    pub max_concurrent: u32,
    /// A start is refused while this many members other than the lead have work left.
    pub max_active: Option<u32>,
    /// How many messages and asks a mailbox holds. The default is 100.
    pub mailbox: u32,
    /// When an ask that sets no timeout gives up. The default is 120 seconds.
    pub ask_timeout_ms: Millis,
    /// When a wait that sets no timeout gives up. By default it never does.
    pub wait_timeout_ms: Option<Millis>,
    /// Who may send mail to whom.
    pub talk: Talk,
    /// How often a member's actor may crash with no progress between. The default is 3.
    pub max_crashes: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_depth: 3,
            max_instances: 12,
            max_concurrent: 4,
            max_active: None,
            mailbox: 100,
            ask_timeout_ms: Millis(120_000),
            wait_timeout_ms: None,
            talk: Talk::Team,
            max_crashes: 3,
        }
    }
}

impl Limits {
    /// The default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets [`max_depth`](#structfield.max_depth).
    pub fn max_depth(self, max_depth: u32) -> Self {
        Self { max_depth, ..self }
    }

    /// Sets [`max_instances`](#structfield.max_instances).
    pub fn max_instances(self, max_instances: u32) -> Self {
        Self { max_instances, ..self }
    }

    /// Sets [`max_concurrent`](#structfield.max_concurrent).
    pub fn max_concurrent(self, max_concurrent: u32) -> Self {
        Self { max_concurrent, ..self }
    }

    /// Sets [`max_active`](#structfield.max_active).
    pub fn max_active(self, max_active: u32) -> Self {
        Self { max_active: Some(max_active), ..self }
    }

    /// Sets [`mailbox`](#structfield.mailbox).
    pub fn mailbox(self, mailbox: u32) -> Self {
        Self { mailbox, ..self }
    }

    /// Sets when an ask gives up.
    pub fn ask_timeout(self, timeout: Duration) -> Self {
        Self { ask_timeout_ms: timeout.into(), ..self }
    }

    /// Sets when a wait gives up.
    pub fn wait_timeout(self, timeout: Duration) -> Self {
        Self { wait_timeout_ms: Some(timeout.into()), ..self }
    }

    /// Sets who may send mail to whom.
    pub fn talk(self, talk: Talk) -> Self {
        Self { talk, ..self }
    }

    /// Sets [`max_crashes`](#structfield.max_crashes).
    pub fn max_crashes(self, max_crashes: u32) -> Self {
        Self { max_crashes, ..self }
    }

    /// The name of a limit that is zero, which none may be.
    #[doc(hidden)]
    pub fn zero_limit(&self) -> Option<&'static str> {
        let zeros = [
            ("max_depth", self.max_depth == 0),
            ("max_instances", self.max_instances == 0),
            ("max_concurrent", self.max_concurrent == 0),
            ("max_active", self.max_active == Some(0)),
            ("mailbox", self.mailbox == 0),
            ("ask_timeout", self.ask_timeout_ms == Millis(0)),
            ("wait_timeout", self.wait_timeout_ms == Some(Millis(0))),
            ("max_crashes", self.max_crashes == 0),
        ];
        zeros.into_iter().find_map(|(name, zero)| zero.then_some(name))
    }
}
