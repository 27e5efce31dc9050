//! Runs a scenario under a deadline, and prints its team's feed if it fails.

use std::{cell::RefCell, panic, time::Duration};

use futures_util::{FutureExt, StreamExt};
use tokio::time::timeout;
use troupe::{Event, Team, json};

/// Far above what any scenario takes on a busy machine.
const DEADLINE: Duration = Duration::from_secs(30);

thread_local! {
    /// The team of the scenario's latest stage.
    pub(super) static SHOWN: RefCell<Option<Team>> = const { RefCell::new(None) };
}

/// `#[apply(scenario!)]` makes an async function a test that fails if it hangs.
macro_rules! scenario {
    ($(#[$attribute:meta])* async fn $name:ident() $body:block) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            $crate::harness::perform(Box::pin(async $body));
        }
    };
}
pub(crate) use scenario;

pub(crate) fn perform(scenario: std::pin::Pin<Box<dyn Future<Output = ()>>>) {
    let threads = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let timed = async { timeout(DEADLINE, scenario).await.expect("the scenario hung") };
    let outcome = threads.block_on(panic::AssertUnwindSafe(timed).catch_unwind());
    if let (Some(team), Err(_)) = (SHOWN.take(), &outcome) {
        let _ = threads.block_on(async { timeout(DEADLINE, print_feed(team)).await });
    }
    threads.shutdown_background();
    outcome.unwrap_or_else(|failure| panic::resume_unwind(failure));
}

async fn print_feed(team: Team) {
    let items: Vec<_> = team.events(None).filter_map(async |item| item.ok()).collect().await;
    for item in &items[items.len().saturating_sub(60)..] {
        if !matches!(item.event, Event::Defined { .. }) {
            println!("{} {} {:.200}", item.cursor, item.member, json!(item.event).to_string());
        }
    }
}
