//! A runtime's caps across all teams, and its load under them.

/// Caps across all teams. Tenants take turns under each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Capacity {
    /// Model calls at once. The default is 256.
    pub model_calls: usize,
    /// Tool calls at once. The default is 256.
    pub tool_calls: usize,
    /// Teams that run at once. Others' calls are recorded, and their work waits. The default is 10,000.
    pub loaded_teams: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { model_calls: 256, tool_calls: 256, loaded_teams: 10_000 }
    }
}

impl Capacity {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many model calls run at once.
    pub fn model_calls(self, model_calls: usize) -> Self {
        Self { model_calls, ..self }
    }

    /// Sets how many tool calls run at once.
    pub fn tool_calls(self, tool_calls: usize) -> Self {
        Self { tool_calls, ..self }
    }

    /// Sets how many teams run at once.
    pub fn loaded_teams(self, loaded_teams: usize) -> Self {
        Self { loaded_teams, ..self }
    }
}

/// How much is going on now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Load {
    /// Model calls in flight.
    pub model_calls: usize,
    /// Tool calls and chores in flight.
    pub tool_calls: usize,
    /// Teams that are loaded.
    pub loaded_teams: usize,
}
