//! The one way from a command to its store.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use tokio::time::timeout;
use troupe::{Code, Error, Lead, OpenOptions, Runtime, Store, StoreError};

use crate::{
    args::Globals,
    exit::Fault,
    output::{self, NOTICEABLE},
    render::text,
    telemetry,
};

/// A visit that takes longer than this to begin is explained. Opening a large store takes a while by itself.
const SLOW: Duration = Duration::from_secs(1);

/// What a command does where there is no store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfMissing {
    Create,
    Fail,
    /// Reads it as one with no teams.
    Empty,
}

/// Takes the store, which only a command that runs members needs to do. It waits for any other holder.
pub(crate) async fn hold(globals: &Globals, if_missing: IfMissing) -> Result<Store, Fault> {
    let open = |wait| {
        Store::open(
            &globals.store,
            OpenOptions::new().create(if_missing == IfMissing::Create).wait(wait).lease(globals.lease),
        )
    };
    match open(globals.store_wait.min(NOTICEABLE)).await {
        Err(StoreError::Busy { dir, holder }) if globals.store_wait > NOTICEABLE => {
            let wait = humantime::format_duration(globals.store_wait);
            output::note(text::line(&format!("{holder} holds the store at {}; waiting up to {wait}", dir.display())));
            Ok(open(globals.store_wait - NOTICEABLE).await?)
        }
        opened => Ok(opened?),
    }
}

/// A runtime for reads and operator calls. It asks the store's holder, or opens the store for a moment.
///
/// Shut it down before the command ends, since other commands may be calling through it.
pub(crate) async fn visit(globals: &Globals, if_missing: IfMissing) -> Result<Runtime, Fault> {
    let mut connecting = pin!(Runtime::connect_within(&globals.store, globals.store_wait));
    let connected = match timeout(SLOW, &mut connecting).await {
        Ok(connected) => connected,
        Err(_) => {
            let (wait, dir) = (humantime::format_duration(globals.store_wait), globals.store.display());
            output::note(match Store::url(&globals.store) {
                Some(_) => "waiting for the database".into(),
                None => text::line(&format!("waiting up to {wait} for the store at {dir}")),
            });
            connecting.await
        }
    };
    match connected {
        Err(Error::Store(StoreError::Missing(_))) if if_missing == IfMissing::Empty => {
            Ok(without_leads(globals, Store::memory())?)
        }
        Err(Error::Store(StoreError::Missing(_))) if if_missing == IfMissing::Create => {
            Ok(as_user(globals, &Runtime::builder().socket().on(hold(globals, if_missing).await?)?))
        }
        connected => Ok(as_user(globals, &connected?)),
    }
}

/// Makes a call again while its team is `busy`, as that of a dead worker is until its lease has run out.
pub(crate) async fn patiently<T>(globals: &Globals, call: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
    let (began, is_shared) = (Instant::now(), Store::url(&globals.store).is_some());
    loop {
        match call().await {
            Err(Error::Refused(refusal))
                if is_shared && refusal.code == Code::Busy && began.elapsed() < globals.store_wait => {}
            done => return done,
        }
    }
}

/// A runtime that runs one team on a store that is held, and answers other commands for all of them.
pub(crate) fn host(globals: &Globals, store: Store, lead: Lead, team: &str) -> Result<Runtime, Error> {
    Ok(as_user(globals, &telemetry::builder().lead(lead).socket_for(&globals.tenant, team).on(store)?))
}

/// A runtime that only reads a store that is already held.
pub(crate) fn without_leads(globals: &Globals, store: Store) -> Result<Runtime, Error> {
    Ok(as_user(globals, &Runtime::builder().on(store)?))
}

fn as_user(globals: &Globals, runtime: &Runtime) -> Runtime {
    runtime.tenant(&globals.tenant).principal(&user())
}

/// Who this command's calls are logged under.
pub(crate) fn user() -> String {
    // A container's user often has no name.
    whoami::username().unwrap_or_else(|_| format!("uid-{}", rustix::process::getuid().as_raw()))
}
