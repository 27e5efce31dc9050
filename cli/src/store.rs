//! The one way from a command to its store.

use troupe::{Error, OpenOptions, Runtime, Store, StoreError};

use crate::{
    args::Globals,
    exit::Fault,
    output::{self, NOTICEABLE},
    render::text,
};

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
    if globals.store.to_string_lossy().contains("://") {
        return Err(Fault::bad_input("invalid_request", "--store takes a folder, not a URL"));
    }
    let open = |wait| Store::open(&globals.store, OpenOptions { create: if_missing == IfMissing::Create, wait });
    match open(globals.store_wait.min(NOTICEABLE)).await {
        Err(StoreError::Busy { dir, holder }) if globals.store_wait > NOTICEABLE => {
            let wait = humantime::format_duration(globals.store_wait);
            output::note(text::line(&format!("{holder} holds the store at {}; waiting up to {wait}", dir.display())));
            Ok(open(globals.store_wait - NOTICEABLE).await?)
        }
        Err(StoreError::Missing(_)) if if_missing == IfMissing::Empty => Ok(Store::memory()),
        opened => Ok(opened?),
    }
}

/// A runtime for reads and operator calls. It has no leads, so it runs no member.
pub(crate) async fn visit(globals: &Globals, if_missing: IfMissing) -> Result<Runtime, Fault> {
    Ok(without_leads(globals, hold(globals, if_missing).await?)?)
}

/// A runtime that only reads a store that is already held.
pub(crate) fn without_leads(globals: &Globals, store: Store) -> Result<Runtime, Error> {
    Ok(Runtime::builder().on(store)?.tenant(&globals.tenant))
}
