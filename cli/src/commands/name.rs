//! Names for new teams.

use troupe::{Error, Runtime};

const QUALITIES: [&str; 24] = [
    "amber", "bold", "brisk", "calm", "clever", "deft", "eager", "fair", "gentle", "glad", "golden", "keen", "kind",
    "lively", "lucky", "merry", "nimble", "proud", "quick", "quiet", "steady", "sunny", "swift", "witty",
];
const ANIMALS: [&str; 24] = [
    "badger", "beaver", "crane", "dingo", "falcon", "ferret", "finch", "gecko", "hare", "heron", "ibis", "koala",
    "lemur", "lynx", "marten", "newt", "otter", "owl", "panda", "puffin", "raven", "seal", "tapir", "wren",
];

/// A name such as `brisk-otter-42` that no team has. Its number grows longer as the store fills.
pub(super) async fn fresh(runtime: &Runtime) -> Result<String, Error> {
    let pick = |words: &[&'static str]| words[fastrand::usize(..words.len())];
    let mut below = 100u64;
    loop {
        let name = format!("{}-{}-{}", pick(&QUALITIES), pick(&ANIMALS), fastrand::u64(1..below));
        if is_free(runtime, &name).await? {
            return Ok(name);
        }
        below = below.saturating_mul(10);
    }
}

pub(super) async fn is_free(runtime: &Runtime, name: &str) -> Result<bool, Error> {
    match runtime.existing(name).view().await {
        Err(Error::UnknownTeam(_)) => Ok(true),
        found => found.map(|_| false),
    }
}
