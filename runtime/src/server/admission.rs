//! How much may be asked at once, by one tenant and by all of them.

use std::{collections::HashMap, sync::Arc};

use axum::http::StatusCode;
use parking_lot::Mutex;

use super::problem::Problem;
use crate::Text;

/// A request counts once more for each this many bytes of its body, and then of its answer.
pub(super) const BYTES_A_REQUEST: usize = 64 << 10;

fn weight(bytes: usize) -> usize {
    1 + bytes / BYTES_A_REQUEST
}

/// What a server takes at once. Past a tenant's limit the answer is 429, and past the server's it is 503.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct RequestLimits {
    body_bytes: usize,
    requests: Shares,
    streams: Shares,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Shares {
    tenant: usize,
    all: usize,
}

impl Default for RequestLimits {
    fn default() -> Self {
        let (requests, streams) = (Shares { tenant: 1024, all: 4096 }, Shares { tenant: 2048, all: 8192 });
        Self { body_bytes: 8 << 20, requests, streams }
    }
}

impl RequestLimits {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the largest body. The default is 8 MiB.
    pub fn body_bytes(self, body_bytes: usize) -> Self {
        Self { body_bytes, ..self }
    }

    /// Sets how many requests a tenant, and all tenants, may have in hand. The defaults are 1,024 and 4,096.
    ///
    /// A request counts once more for each 64 KiB of its body, or of an answer that is yet to be sent, so this bounds memory too.
    pub fn requests(self, tenant: usize, all: usize) -> Self {
        Self { requests: Shares { tenant, all }, ..self }
    }

    /// Sets how many event streams and waits a tenant, and all tenants, may have open. The defaults are 2,048 and 8,192.
    pub fn streams(self, tenant: usize, all: usize) -> Self {
        Self { streams: Shares { tenant, all }, ..self }
    }
}

pub(super) struct Admission {
    pub(super) body_bytes: usize,
    requests: Arc<Pool>,
    streams: Arc<Pool>,
}

struct Pool {
    what: &'static str,
    most: Shares,
    /// In all, and by tenant.
    held: Mutex<(usize, HashMap<Text, usize>)>,
}

/// Room that is given back when this is dropped.
pub(super) struct Place {
    pool: Arc<Pool>,
    tenant: Text,
    weight: usize,
}

impl Admission {
    pub(super) fn new(RequestLimits { body_bytes, requests, streams }: RequestLimits) -> Self {
        let pool = |what, most| Arc::new(Pool { what, most, held: Mutex::default() });
        Self {
            body_bytes,
            requests: pool("requests in hand", requests),
            streams: pool("streams and waits open", streams),
        }
    }

    pub(super) fn request(&self, tenant: &Text, body_bytes: usize) -> Result<Place, Problem> {
        let most = self.requests.most.tenant.min(self.requests.most.all);
        self.requests.take(tenant, weight(body_bytes).min(most.max(1)))
    }

    pub(super) fn stream(&self, tenant: &Text) -> Result<Place, Problem> {
        self.streams.take(tenant, 1)
    }
}

impl Pool {
    fn take(self: &Arc<Self>, tenant: &Text, weight: usize) -> Result<Place, Problem> {
        let (Self { what, most, .. }, (all, tenants)) = (&**self, &mut *self.held.lock());
        if tenants.get(tenant).unwrap_or(&0) + weight > most.tenant {
            let message = format!("your tenant has its limit of {} {what}; try again shortly", most.tenant);
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "too_many_requests", message));
        } else if *all + weight > most.all {
            let message = format!("the server has its fill of {what}; try again shortly");
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", message));
        }
        *all += weight;
        *tenants.entry(tenant.clone()).or_default() += weight;
        Ok(Place { pool: self.clone(), tenant: tenant.clone(), weight })
    }
}

impl Place {
    /// Gives back what a body of no stated length turned out not to need.
    pub(super) fn shrink_to(&mut self, body_bytes: usize) {
        self.resize(self.weight.min(weight(body_bytes)));
    }

    /// Gives back a request's own room, and keeps that of its body.
    pub(super) fn keep_body(&mut self) {
        self.resize(self.weight.saturating_sub(1));
    }

    /// Holds room for an answer. That is in memory already, so it is not refused, but later requests may be.
    pub(super) fn keep_answer(&mut self, bytes: usize) {
        self.resize(weight(bytes));
    }

    pub(super) fn give_back(&mut self) {
        self.resize(0);
    }

    fn resize(&mut self, weight: usize) {
        let (all, tenants) = &mut *self.pool.held.lock();
        let before = tenants.remove(&self.tenant).unwrap_or(0);
        let after = before - std::mem::replace(&mut self.weight, weight) + weight;
        if after > 0 {
            tenants.insert(self.tenant.clone(), after);
        }
        // Answers can take a tenant past its limit, which must not be at the others' cost.
        let share = self.pool.most.tenant;
        *all = *all - before.min(share) + after.min(share);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.give_back();
    }
}
