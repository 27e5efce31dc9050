//! Tokens, money, and what a turn costs.

use std::{
    fmt,
    ops::{Add, AddAssign, SubAssign},
};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An amount of US dollars, held as a whole number of trillionths. In JSON it is a number of dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usd(pub(crate) u64);

impl Usd {
    /// The nearest amount. What is negative or not a number becomes zero.
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * 1e12).round() as u64)
    }

    /// The amount in dollars.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e12
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${:.4}", self.dollars())
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { self.dollars().serialize(serializer) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            f64::deserialize(deserializer).map(Self::from_dollars)
        } else {
            u64::deserialize(deserializer).map(Self)
        }
    }
}

/// What a model charges for one token of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Price {
    input: Usd,
    cached_input: Usd,
    output: Usd,
}

impl Price {
    /// A price in dollars for a million tokens. Cached input costs as much as other input until it is set.
    pub fn per_million(input: f64, output: f64) -> Self {
        let input = Usd::from_dollars(input / 1e6);
        Self { input, cached_input: input, output: Usd::from_dollars(output / 1e6) }
    }

    /// Sets the price of a million cached input tokens.
    pub fn cached_input(self, dollars: f64) -> Self {
        Self { cached_input: Usd::from_dollars(dollars / 1e6), ..self }
    }

    /// One turn that used `tokens`.
    pub(crate) fn charge(self, tokens: Tokens) -> Usage {
        let cached = tokens.cached_input.min(tokens.input);
        let parts = [(tokens.input - cached, self.input), (cached, self.cached_input), (tokens.output, self.output)];
        let usd = parts.iter().fold(0u64, |sum, (count, each)| sum.saturating_add(count.saturating_mul(each.0)));
        Usage {
            turns: 1,
            input_tokens: tokens.input,
            cached_input_tokens: cached,
            output_tokens: tokens.output,
            usd: Usd(usd),
            estimated: false,
        }
    }

    /// The most that a turn of this size can cost.
    pub(crate) fn worst(self, input: u64, output: u64) -> Usage {
        Self { input: self.input.max(self.cached_input), ..self }.charge(Tokens::new(input, output))
    }
}

/// The tokens that a provider counted for one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// All input, cached or not.
    pub input: u64,
    /// The part of `input` that came from the provider's cache.
    pub cached_input: u64,
    /// All output, reasoning included.
    pub output: u64,
}

impl Tokens {
    /// Tokens with no cached input.
    pub fn new(input: u64, output: u64) -> Self {
        Self { input, cached_input: 0, output }
    }
}

/// What a member, a subtree, a run or a team has used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Usage {
    /// Model calls, without their retries.
    pub turns: u64,
    /// All input tokens, cached or not.
    pub input_tokens: u64,
    /// The part of `input_tokens` that was cached.
    pub cached_input_tokens: u64,
    /// Output tokens.
    pub output_tokens: u64,
    /// The cost, as far as the models have prices.
    pub usd: Usd,
    /// Whether some of this is an estimate, because a call was lost or its provider reported nothing.
    pub estimated: bool,
}

impl Usage {
    /// Input and output tokens together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    fn combine(&mut self, other: Self, with: fn(u64, u64) -> u64) {
        self.turns = with(self.turns, other.turns);
        self.input_tokens = with(self.input_tokens, other.input_tokens);
        self.cached_input_tokens = with(self.cached_input_tokens, other.cached_input_tokens);
        self.output_tokens = with(self.output_tokens, other.output_tokens);
        self.usd.0 = with(self.usd.0, other.usd.0);
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.combine(other, u64::saturating_add);
        self.estimated = self.estimated || other.estimated;
    }
}

impl SubAssign for Usage {
    fn sub_assign(&mut self, other: Self) {
        self.combine(other, u64::saturating_sub);
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self += other;
        self
    }
}
