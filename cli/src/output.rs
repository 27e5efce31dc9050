//! The two output streams. Pass what a model, a tool or a file wrote through [`text`] first.

use std::{
    io::{self, ErrorKind, Write},
    ops::ControlFlow,
    time::Duration,
};

use serde::Serialize;

use crate::{exit::Fault, render::text};

/// A wait that is longer than this is explained.
pub(crate) const NOTICEABLE: Duration = Duration::from_millis(200);

/// Prints a result on stdout. A reader that has gone has had all that it wanted.
pub(crate) fn result(text: impl AsRef<str>) -> Result<(), Fault> {
    offer(text.as_ref()).map(drop)
}

/// Prints one of many results, and breaks if the reader has gone.
pub(crate) fn offer(text: &str) -> Result<ControlFlow<()>, Fault> {
    match writeln!(io::stdout().lock(), "{text}") {
        Ok(()) => Ok(ControlFlow::Continue(())),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        Err(error) => Err(Fault::failed("output_failed", format!("can't write the result to stdout: {error}"))),
    }
}

/// The columns that a result has room for. Only a terminal has a limit.
pub(crate) fn width() -> usize {
    console::Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into())
}

/// Prints a result as one line of JSON.
pub(crate) fn json(value: &impl Serialize) -> Result<(), Fault> {
    result(to_json(value)?)
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<String, Fault> {
    let json = serde_json::to_string(value).map_err(|error| Fault::failed("output_failed", error))?;
    Ok(text::json(&json))
}

/// Prints a line on stderr.
pub(crate) fn note(line: impl Into<String>) {
    progress(&(line.into() + "\n"));
}

/// Writes to stderr in one piece. Losing it is no reason to stop.
pub(crate) fn progress(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
