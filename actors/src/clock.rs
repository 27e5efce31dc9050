//! The time that timeouts, backoff and time budgets go by.

use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;
use troupe_rules::Millis;

/// The system's clock, or one that only a test moves. Clones share it.
#[derive(Clone, Debug)]
pub struct Clock(Source);

#[derive(Clone, Debug)]
enum Source {
    /// The wall time at an instant, so that it never jumps.
    System(Millis, Instant),
    Manual(watch::Sender<Millis>),
}

impl Default for Clock {
    fn default() -> Self {
        Self(Source::System(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().into(), Instant::now()))
    }
}

impl Clock {
    /// A clock that stands still until [`Clock::advance`] moves it.
    pub fn manual() -> Self {
        Self(Source::Manual(watch::Sender::new(Millis(1_000_000_000_000))))
    }

    /// Moves a manual clock on, which fires all that falls due.
    ///
    /// # Panics
    /// If this is the system's clock.
    pub fn advance(&self, by: Duration) {
        let Source::Manual(time) = &self.0 else { panic!("only a manual clock can be advanced") };
        time.send_modify(|now| *now = *now + by.into());
    }

    /// The time since 1970.
    pub fn now(&self) -> Millis {
        match &self.0 {
            Source::System(wall, instant) => *wall + instant.elapsed().into(),
            Source::Manual(time) => *time.borrow(),
        }
    }

    /// Returns once it is `deadline` or later.
    pub async fn until(&self, deadline: Millis) {
        match &self.0 {
            Source::System(..) => {
                while self.now() < deadline {
                    tokio::time::sleep(deadline.since(self.now()).into()).await;
                }
            }
            Source::Manual(time) => drop(time.subscribe().wait_for(|now| *now >= deadline).await),
        }
    }

    /// The output of `future`, unless `limit` passes first. The limit runs from this call.
    pub(crate) fn timeout<F: Future>(&self, limit: Duration, future: F) -> impl Future<Output = Option<F::Output>> {
        let deadline = self.now() + limit.into();
        async move {
            tokio::select! {
                biased;
                output = future => Some(output),
                // Boxed and lazy, so that a future that is ready at once pays nothing for its timer.
                () = async { Box::pin(self.until(deadline)).await } => None,
            }
        }
    }
}
