//! Budgets, and their parts.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Millis, Usage, Usd};

/// The run's budget where nothing sets one.
const DEFAULT_TURNS: u64 = 100;

/// A ceiling on what a run, or a member with its subtree, may use. Each part is optional.
///
/// A request's worst case is reserved before it is sent, so no turn passes the ceiling.
///
/// ```
/// # use troupe_rules as troupe;
/// use std::time::Duration;
/// use troupe::{Budget, Prompt};
///
/// let budget = Budget::new().usd(2.0).time(Duration::from_mins(10));
/// // `Lead::budget` sets each run's, `Agent::budget` each member's, and a prompt its own run's.
/// let prompt = Prompt::new("Review the repository.").budget(budget);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Budget {
    /// Model calls.
    pub turns: Option<u64>,
    /// Input and output tokens together.
    pub tokens: Option<u64>,
    /// Money.
    pub usd: Option<Usd>,
    /// Time at work, without parking and downtime.
    pub time_ms: Option<Millis>,
}

impl Budget {
    /// A budget that sets nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Bounds model calls.
    pub fn turns(self, turns: u64) -> Self {
        Self { turns: Some(turns), ..self }
    }

    /// Bounds input and output tokens together.
    pub fn tokens(self, tokens: u64) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Bounds money. Every model under the budget needs a price.
    pub fn usd(self, dollars: f64) -> Self {
        Self { usd: Some(Usd::from_dollars(dollars)), ..self }
    }

    /// Bounds time at work.
    pub fn time(self, time: Duration) -> Self {
        Self { time_ms: Some(time.into()), ..self }
    }

    /// Whether it sets nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// This budget, with the parts that it leaves open taken from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            turns: self.turns.or(other.turns),
            tokens: self.tokens.or(other.tokens),
            usd: self.usd.or(other.usd),
            time_ms: self.time_ms.or(other.time_ms),
        }
    }

    /// This as a run's budget, which is never empty.
    #[doc(hidden)]
    pub fn or_default_turns(self) -> Self {
        if self.is_empty() { self.turns(DEFAULT_TURNS) } else { self }
    }

    /// The name of a part that `other` sets above this one's.
    #[doc(hidden)]
    pub fn raised_by(self, other: Self) -> Option<&'static str> {
        let parts = |budget: Self| budget.parts(Usage::default(), Millis(0));
        let is_raised = |most: &Part| parts(other).any(|part| part.name == most.name && part.limit > most.limit);
        parts(self).find(is_raised).map(|part| part.name)
    }

    /// Each part that is set, with its name and how much of it `usage` and `time` take.
    pub(crate) fn parts(&self, usage: Usage, time: Millis) -> impl Iterator<Item = Part> + use<> {
        [
            ("turns", self.turns, usage.turns),
            ("tokens", self.tokens, usage.tokens()),
            ("usd", self.usd.map(|usd| usd.0), usage.usd.0),
            ("time", self.time_ms.map(|time| time.0), time.0),
        ]
        .into_iter()
        .filter_map(|(name, limit, used)| Some(Part { name, limit: limit?, used }))
    }

    /// Whether `usage` is within the turns, tokens and money.
    pub fn covers(&self, usage: Usage) -> bool {
        self.parts(usage, Millis(0)).all(|part| part.used <= part.limit)
    }

    /// The name of a part that is set to zero, which no budget may have.
    pub fn zero_part(&self) -> Option<&'static str> {
        self.parts(Usage::default(), Millis(0)).find(|part| part.limit == 0).map(|part| part.name)
    }
}

/// One part of a budget, in that part's own unit.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub(crate) name: &'static str,
    pub(crate) limit: u64,
    pub(crate) used: u64,
}

impl Part {
    /// An amount in this part's unit, as people write it.
    pub(crate) fn show(&self, amount: u64) -> String {
        match self.name {
            "usd" => Usd(amount).to_string(),
            "time" => format!("{:?}", Duration::from_millis(amount)),
            unit if amount == 1 => format!("1 {}", unit.trim_end_matches('s')),
            unit => format!("{amount} {unit}"),
        }
    }
}
