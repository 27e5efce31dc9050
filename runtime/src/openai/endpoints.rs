//! Cool-downs after a rate limit, and caps on concurrent requests.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use troupe_actors::{Limiter, TeamKey};

use super::{Settings, SettingsError, target::Target};

/// A longer hint stops the run, so nobody is made to wait for it.
const LONGEST_HINT: Duration = Duration::from_mins(5);
/// A request is handed back sooner than wait longer, since its member holds a slot that another endpoint could use.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// The cool-down when the server names none. It doubles while the refusals go on.
const FIRST_GUESS: Duration = Duration::from_millis(500);
const LONGEST_GUESS: Duration = Duration::from_secs(16);
/// The space between requests after a cool-down. Each request that is accepted narrows it.
const FIRST_GAP: Duration = Duration::from_millis(250);
const LEAST_GAP: Duration = Duration::from_millis(5);

/// What separately built models share about the servers that they use.
///
/// Among models that are given the same `Endpoints`, a rate limit cools all with that base URL, key and name, and
/// `max_concurrent` counts all with that base URL. Clones of one model always share both.
#[derive(Clone, Default)]
pub struct Endpoints(Arc<Mutex<HashMap<String, Endpoint>>>);

#[derive(Default)]
struct Endpoint {
    cap: Arc<OnceLock<(u32, Semaphore)>>,
    /// By key and model.
    lanes: HashMap<(String, String), Arc<Lane>>,
}

struct Lane {
    pace: Mutex<Pace>,
    /// Held by the request that goes next. Tenants take turns at it, so that one's backlog can't starve another.
    queue: Arc<Limiter>,
}

impl Default for Lane {
    fn default() -> Self {
        Self { pace: Mutex::default(), queue: Limiter::new(1) }
    }
}

impl Endpoints {
    /// Endpoints that no model uses yet.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn gate(&self, target: &Target, settings: &Settings) -> Result<Gate, SettingsError> {
        let mut endpoints = self.0.lock();
        let endpoint = endpoints.entry(target.base.clone()).or_default();
        if let Some(wanted) = settings.max_concurrent {
            let permits = (wanted as usize).min(Semaphore::MAX_PERMITS);
            let (set, _) = endpoint.cap.get_or_init(|| (wanted, Semaphore::new(permits)));
            if *set != wanted {
                let base = &target.base;
                let message =
                    format!("`max_concurrent` is both {set} and {wanted} for {base}: set it on one model only");
                return Err(SettingsError::new("max_concurrent", message));
            }
        }
        let lane = endpoint.lanes.entry((target.key().into(), settings.name.clone())).or_default().clone();
        Ok(Gate { cap: endpoint.cap.clone(), lane })
    }
}

impl fmt::Debug for Endpoints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.lock().keys()).finish()
    }
}

/// What one model's requests pass through.
pub(super) struct Gate {
    cap: Arc<OnceLock<(u32, Semaphore)>>,
    lane: Arc<Lane>,
}

impl Gate {
    /// Waits until a request may go, and gives its place under the cap, if there is one.
    ///
    /// The error is what is left of a cool-down that is too long to wait for here.
    pub(super) async fn enter(&self, team: &TeamKey) -> Result<Option<SemaphorePermit<'_>>, Duration> {
        let _first = self.lane.queue.acquire(team).await;
        loop {
            let place = match self.cap.get() {
                Some((_, places)) => places.acquire().await.ok(),
                None => None,
            };
            // Asked last, because a cool-down may have started during the wait for a place.
            let Err(until) = self.lane.pace.lock().admit(Instant::now()) else { return Ok(place) };
            drop(place);
            let left = until.saturating_duration_since(Instant::now());
            if left > LONGEST_WAIT {
                return Err(left);
            }
            tokio::time::sleep_until(until.into()).await;
        }
    }

    pub(super) fn limited(&self, hint: Option<Duration>) {
        self.lane.pace.lock().limited(Instant::now(), hint);
    }

    pub(super) fn accepted(&self) {
        self.lane.pace.lock().accepted(Instant::now());
    }
}

/// When the next request may go.
#[derive(Default)]
struct Pace {
    cool_until: Option<Instant>,
    next: Option<Instant>,
    gap: Duration,
    guess: Duration,
}

impl Pace {
    /// Lets a request go, or says when to ask again.
    fn admit(&mut self, now: Instant) -> Result<(), Instant> {
        if let Some(until) = self.cool_until.max(self.next).filter(|until| *until > now) {
            return Err(until);
        }
        self.next = Some(now + self.gap);
        Ok(())
    }

    fn limited(&mut self, now: Instant, hint: Option<Duration>) {
        // Requests that were refused together count as one refusal.
        if !self.is_cooling(now) {
            self.guess = (self.guess * 2).clamp(FIRST_GUESS, LONGEST_GUESS);
        }
        let span = hint.filter(|hint| *hint <= LONGEST_HINT).unwrap_or(self.guess);
        self.cool_until = self.cool_until.max(Some(now + span));
        self.gap = FIRST_GAP;
    }

    fn accepted(&mut self, now: Instant) {
        // A request that was sent before the refusal says nothing about the limit.
        if !self.is_cooling(now) {
            self.guess = Duration::ZERO;
            self.gap = if self.gap > LEAST_GAP { self.gap * 3 / 4 } else { Duration::ZERO };
        }
    }

    fn is_cooling(&self, now: Instant) -> bool {
        self.cool_until.is_some_and(|until| until > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn nothing_goes_until_the_longest_hint_has_passed() {
        let (mut pace, now) = (Pace::default(), Instant::now());
        assert_eq!((pace.admit(now), pace.admit(now)), (Ok(()), Ok(())));
        pace.limited(now, Some(5 * SECOND));
        pace.limited(now, Some(SECOND));
        pace.accepted(now);
        assert_eq!(pace.admit(now + 4 * SECOND), Err(now + 5 * SECOND));
        assert_eq!(pace.admit(now + 5 * SECOND), Ok(()));
    }

    #[test]
    fn requests_are_spaced_after_a_cool_down_until_enough_are_accepted() {
        let (mut pace, mut now) = (Pace::default(), Instant::now());
        pace.limited(now, Some(SECOND));
        let mut waits = Vec::new();
        for _ in 0..30 {
            if let Err(until) = pace.admit(now) {
                waits.push(until - now);
                now = until;
                assert_eq!(pace.admit(now), Ok(()));
            }
            pace.accepted(now);
        }
        assert_eq!(waits[..2], [SECOND, FIRST_GAP]);
        assert!(waits.is_sorted_by(|earlier, later| earlier > later) && waits.len() < 20, "{waits:?}");
    }

    #[test]
    fn without_a_usable_hint_the_cool_down_doubles_once_for_each_wave() {
        let (mut pace, mut now) = (Pace::default(), Instant::now());
        for millis in [500, 1000, 2000, 4000, 8000, 16_000, 16_000] {
            pace.limited(now, None);
            pace.limited(now, Some(Duration::MAX));
            let until = now + Duration::from_millis(millis);
            assert_eq!(pace.admit(now), Err(until));
            now = until;
        }
        pace.accepted(now);
        pace.limited(now, None);
        assert_eq!(pace.admit(now), Err(now + FIRST_GUESS));
    }
}
