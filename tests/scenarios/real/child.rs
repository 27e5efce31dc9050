//! This binary, run again as a process of its own on one ignored test.

use std::process::Command;

use serde::{Serialize, de::DeserializeOwned};

const ORDERS: &str = "TROUPE_TEST_ORDERS";

/// The command that runs the test with this full name, and gives it `orders`.
pub(crate) fn command(test: &str, orders: &impl Serialize) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "--nocapture", "--quiet", test]);
    command.env(ORDERS, serde_json::to_string(orders).unwrap());
    command
}

/// This process's orders. There are none if somebody just ran every ignored test.
pub(crate) fn orders<T: DeserializeOwned>() -> Option<T> {
    Some(serde_json::from_str(&std::env::var(ORDERS).ok()?).unwrap())
}
